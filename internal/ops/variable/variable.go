// Package variable holds variables and the optimisers that update them.
package variable

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
