package fused

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Block is a depthwise convolution with a pointwise one before it, after it or both, run
// in bands that stay in cache. Only the last may have a residual. Its outputs are the last's.
type Block struct {
	Expand, Depthwise, Project *Conv
}

func (b *Block) stages() []*Conv {
	var stages []*Conv
	for _, stage := range []*Conv{b.Expand, b.Depthwise, b.Project} {
		if stage != nil {
			stages = append(stages, stage)
		}
	}
	return stages
}

// Shape implements ir.Fused.
func (b *Block) Shape(s *kernel.Shapes) {
	stages := b.stages()
	shape := s.Want(0, tensor.Unknown, tensor.Unknown, tensor.Unknown, stages[0].Channels)
	for _, stage := range stages {
		shape = stage.outShape(s, shape)
	}
	last := stages[len(stages)-1]
	last.checkResidual(s, shape)
	last.meansShape(s, shape)
	s.Set(0, shape...)
}

// Prepare implements ir.Fused.
func (b *Block) Prepare() (impl kernel.Impl, err error) {
	var packed cpu.Block
	if packed.Depthwise, err = b.Depthwise.packDepthwise(); err == nil && b.Expand != nil {
		packed.Expand, err = b.Expand.packForward()
	}
	if err == nil && b.Project != nil {
		packed.Project, err = b.Project.packForward()
	}
	return kernel.Impl{Run: func(c *kernel.Context) error { return b.run(c, packed) }}, err
}

func (b *Block) run(c *kernel.Context, packed cpu.Block) error {
	in, out, g := kernel.In[float32](c, 0), kernel.Out[float32](c, 0), b.Depthwise.geometry(c.In(0).Shape())
	if len(out) > 0 {
		if err := c.AdmitScratch(packed.Scratch(c.Team, g)); err != nil {
			return err
		}
	}
	var sums []float32
	if len(c.Outputs) > 1 {
		if means := kernel.Zeros[float32](c, 1); b.Depthwise.Means {
			sums = means
		}
	}
	packed.DepthwiseEp = b.Depthwise.epilogue(c)
	if b.Expand != nil {
		packed.ExpandEp = b.Expand.epilogue(c)
	}
	if b.Project != nil {
		packed.ProjectEp = b.Project.epilogue(c)
	}
	switch {
	case len(out) == 0:
	case b.Expand == nil && b.Project == nil:
		cpu.Depthwise(c.Team, packed.Depthwise, in, g, out, &packed.DepthwiseEp, sums)
	default:
		cpu.ConvBlock(c.Team, &packed, in, g, out, sums)
	}
	if sums != nil {
		cpu.BinaryScalar(cpu.OpDiv, sums, sums, float32(c.OutShape(0)[1:3].Len()))
	}
	return nil
}

// Flops implements ir.Fused.
func (b *Block) Flops(in, out []tensor.Shape) (total float64) {
	for _, stage := range b.stages() {
		if stage == b.Expand {
			total += stage.flopsOver(in[0])
		} else {
			total += stage.flopsOver(out[0])
		}
	}
	return total
}

func (b *Block) String() string {
	var parts []string
	for _, stage := range b.stages() {
		parts = append(parts, stage.String())
	}
	return strings.Join(parts, ", ")
}
