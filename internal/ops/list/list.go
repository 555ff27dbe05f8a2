// Package list holds TensorList, TensorArray, Stack and Optional.
package list

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
