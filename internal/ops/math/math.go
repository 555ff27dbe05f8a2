// Package math holds element-wise arithmetic, reductions, segments and matrix products.
package math

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
