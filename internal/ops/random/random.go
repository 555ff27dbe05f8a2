// Package random holds random ops on TensorFlow's Philox streams.
package random

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
