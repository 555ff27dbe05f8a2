// Package ragged holds the ops on ragged tensors.
package ragged

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
