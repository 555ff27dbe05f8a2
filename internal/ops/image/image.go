// Package image holds the ops that decode, encode, resize and transform images, and those on boxes.
package image

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(*kernel.Registry) {}
