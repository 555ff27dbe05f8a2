// Package files holds the ops that read and write files: checkpoints, summaries and plain files.
package files

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
