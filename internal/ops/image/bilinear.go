package image

import (
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func newBilinear(*kernel.Node) (kernel.Kernel, error) {
	resize := newResize(grid.linear, (*resizePlan).bilinearRows)
	return func(c *kernel.Context) error {
		in, out := layoutOf(c.In(0).Shape()), layoutOf(c.OutShape(0))
		if err := c.AdmitScratch((2*out.row() + in.row()) * min(out.batch*out.height, c.Team.Threads())); err != nil {
			return err
		}
		return resize(c)
	}, nil
}

// rowBuffers lends working rows to the threads of a resize.
var rowBuffers = sync.Pool{New: func() any { return new([]float32) }}

// bilinearRows stretches each source row that it needs once, and then blends pairs of those.
func (p *resizePlan) bilinearRows(dst, src *tensor.Tensor, lo, hi int) {
	out, length := tensor.Data[float32](dst), p.out.row()
	if p.in == p.out {
		readFloats(out[lo*length:hi*length], src, lo*length)
		return
	}
	buffer := rowBuffers.Get().(*[]float32)
	defer rowBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], 2*length+p.in.row())
	top, bottom, converted := (*buffer)[:length], (*buffer)[length:2*length], (*buffer)[2*length:2*length+p.in.row()]
	stretch := func(line []float32, offset int) {
		if src.DType() == tensor.Float32 {
			p.stretch(line, tensor.Data[float32](src)[offset:])
			return
		}
		readFloats(converted, src, offset)
		p.stretch(line, converted)
	}
	topAt, bottomAt := -1, -1
	for row := lo; row < hi; row++ {
		image, y := row/p.out.height, p.rows[row%p.out.height]
		low, high := p.in.at(image, y.low, 0), p.in.at(image, y.high, 0)
		if low != topAt && low == bottomAt {
			top, bottom, topAt, bottomAt = bottom, top, bottomAt, topAt
		}
		if low != topAt {
			topAt = low
			stretch(top, low)
		}
		if high == low {
			blend(out[row*length:][:length], top, top, y.fraction)
			continue
		}
		if high != bottomAt {
			bottomAt = high
			stretch(bottom, high)
		}
		blend(out[row*length:][:length], top, bottom, y.fraction)
	}
}

// stretch resizes one row.
func (p *resizePlan) stretch(dst, src []float32) {
	switch depth := p.in.depth; depth {
	case 1:
		for x, column := range p.columns {
			dst[x] = lerp(src[column.low], src[column.high], column.fraction)
		}
	case 3:
		for x, column := range p.columns {
			out, left, right := (*[3]float32)(dst[3*x:]), (*[3]float32)(src[3*column.low:]), (*[3]float32)(src[3*column.high:])
			out[0] = lerp(left[0], right[0], column.fraction)
			out[1] = lerp(left[1], right[1], column.fraction)
			out[2] = lerp(left[2], right[2], column.fraction)
		}
	default:
		for x, column := range p.columns {
			blend(dst[x*depth:][:depth], src[column.low*depth:], src[column.high*depth:], column.fraction)
		}
	}
}

// blend fills dst with the values a fraction of the way from a to b.
func blend(dst, a, b []float32, fraction float32) {
	const shortestVector = 48 // below which three calls cost more than a plain loop
	a, b = a[:len(dst)], b[:len(dst)]
	if len(dst) >= shortestVector {
		cpu.Binary(cpu.OpSub, dst, b, a)
		cpu.BinaryScalar(cpu.OpMul, dst, dst, fraction)
		cpu.Add(dst, dst, a)
		return
	}
	for i := range dst {
		dst[i] = lerp(a[i], b[i], fraction)
	}
}
