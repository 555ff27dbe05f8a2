// Package sparse holds the ops on sparse tensors and sets.
package sparse

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
