// Package lookup holds hash tables.
package lookup

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
