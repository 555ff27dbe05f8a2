// Package signal holds Fourier transforms and audio ops.
package signal

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
