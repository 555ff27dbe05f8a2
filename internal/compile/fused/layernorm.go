package fused

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// LayerNorm normalises along the last axis. Its Finish has only a scale and a bias.
type LayerNorm struct {
	Plain
	Finish
	Channels int
	Epsilon  float32
}

// Shape implements ir.Fused.
func (l *LayerNorm) Shape(s *kernel.Shapes) {
	if dims, ok := s.MinRank(0, 1); ok {
		s.Merge("the channels", dims[len(dims)-1], l.Channels)
	}
	kernel.Unchanged(s)
}

// Prepare implements ir.Fused.
func (l *LayerNorm) Prepare() (kernel.Impl, error) {
	return kernel.Impl{Run: func(c *kernel.Context) error {
		in, out, cols := kernel.In[float32](c, 0), kernel.Out[float32](c, 0), l.Channels
		c.Team.For(len(in)/cols, cols, func(lo, hi int) {
			cpu.LayerNorm(out[lo*cols:hi*cols], in[lo*cols:hi*cols], nil, cols, l.Scale, l.Bias, l.Epsilon)
		})
		return nil
	}}, nil
}

func (l *LayerNorm) String() string { return tensor.Shape{l.Channels}.String() + l.Finish.String() }
