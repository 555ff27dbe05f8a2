// Package quantized holds the ops on quantized tensors.
package quantized

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
