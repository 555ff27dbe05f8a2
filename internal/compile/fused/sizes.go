package fused

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Sizes stands for a chain of shape arithmetic. Each element of its output is a product of its inputs' dimensions.
type Sizes struct {
	Plain
	Dims     tensor.Shape // of the output
	Elements []SizeTerm
	// Symbolic is the elements in the compiler's symbols.
	Symbolic []int
}

// SizeTerm is a factor times some dimensions.
type SizeTerm struct {
	Factor int
	Dims   []InputDim
}

// InputDim names one dimension of one input.
type InputDim struct{ Input, Axis int }

// Shape implements ir.Fused.
func (z *Sizes) Shape(s *kernel.Shapes) { s.Set(0, z.Dims...) }

// Prepare implements ir.Fused.
func (z *Sizes) Prepare() (kernel.Impl, error) { return kernel.Impl{Run: z.run}, nil }

func (z *Sizes) run(c *kernel.Context) error {
	sizes := make([]int, 0, 8)
	for _, element := range z.Elements {
		size := element.Factor
		for _, dim := range element.Dims {
			size = tensor.MulDims(size, c.In(dim.Input).Dim(dim.Axis))
		}
		sizes = append(sizes, size)
	}
	if !tensor.Shape(sizes).Known() || !StoreSizes(c.Out(0), sizes) {
		return status.Invalidf("a size is too large for %v", c.OutTypes[0])
	}
	return nil
}

// StoreSizes fills an Int32 or Int64 tensor, and reports whether the values fit.
func StoreSizes(dst *tensor.Tensor, sizes []int) bool {
	for i, size := range sizes {
		switch {
		case dst.DType() == tensor.Int64:
			tensor.Data[int64](dst)[i] = int64(size)
		case size < math.MinInt32 || size > math.MaxInt32:
			return false
		default:
			tensor.Data[int32](dst)[i] = int32(size)
		}
	}
	return true
}
