// Package parsing holds the ops that parse examples, CSV and raw bytes.
package parsing

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
