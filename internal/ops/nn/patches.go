package nn

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func patchOps() []kernel.Op {
	return []kernel.Op{patchOp("ExtractImagePatches", 2), patchOp("ExtractVolumePatches", 3)}
}

func patchOp(name string, rank int) kernel.Op {
	return kernel.Op{Name: name, Run: extractPatches, Shape: func(s *kernel.Shapes) {
		f, err := window.PlaceSized(s.Node, s.Rank(0, rank+2), "ksizes")
		depth := tensor.MulDims(f.Axes[0].Size, f.Axes[1].Size, f.Axes[2].Size, f.Channels)
		if s.Check(err) && depth < 0 && f.Channels >= 0 {
			s.Fail("patches of size %v are too large", s.Attr.Ints("ksizes"))
		}
		if !s.Failed() {
			s.Set(0, f.OutShape(depth)...)
		}
	}}
}

func extractPatches(c *kernel.Context) error {
	f, err := window.PlaceSized(c.Node, c.In(0).Shape(), "ksizes")
	out := c.Out(0).Bytes()
	if err != nil || len(out) == 0 {
		return err
	}
	depth := f.Channels * c.In(0).DType().Size()
	patch := f.Taps() * depth
	c.Team.For(len(out)/patch, patch/4, func(lo, hi int) {
		window.Patches(&f, out[lo*patch:], c.In(0).Bytes(), lo, hi, depth, depth)
	})
	return nil
}
