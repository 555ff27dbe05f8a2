// Package nn holds convolution, pooling, normalisation, activation and loss ops.
package nn

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
