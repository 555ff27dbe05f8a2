// Package linalg holds matrix factorisations and solvers.
package linalg

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
