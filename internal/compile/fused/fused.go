// Package fused holds the ops that only the compiler makes: several of a graph's ops in
// one step, with weights packed beforehand. Each implements ir.Fused.
//
// The compiler fuses on shapes that may be partly unknown, so the rules here
// check the shapes of each run as carefully as those of ordinary ops.
package fused

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Plain is an op with nothing to pack and no arithmetic worth counting.
type Plain struct {
	impl kernel.Impl
}

func plain(rule kernel.Rule, run kernel.Kernel) Plain {
	return Plain{kernel.Impl{Shape: rule, Run: run}}
}

// Shape implements ir.Fused.
func (p Plain) Shape(s *kernel.Shapes) { p.impl.Shape(s) }

// Prepare implements ir.Fused.
func (p Plain) Prepare() (kernel.Impl, error) { return p.impl, nil }

// Flops implements ir.Fused.
func (Plain) Flops(_, _ []tensor.Shape) float64 { return 0 }

func (Plain) String() string { return "" }
