// Package array holds the ops that reshape, slice, join, gather and scatter tensors.
package array

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
