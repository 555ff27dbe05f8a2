package nn

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func isotonicOps[T tensor.Float]() []kernel.Op {
	return []kernel.Op{{Name: "IsotonicRegression", By: "output_dtype", Run: isotonic[T], Shape: func(s *kernel.Shapes) {
		s.SetPartial(0, s.Partial(0))
		s.SetPartial(1, s.Partial(0))
	}}}
}

// isotonic fits a sequence that never rises to each row, by pooling adjacent violators.
func isotonic[T tensor.Float](c *kernel.Context) error {
	fit, segments, cols := kernel.Out[T](c, 0), kernel.Out[int32](c, 1), 1
	switch x := tensor.Widen(c.In(0)); x.DType() {
	case tensor.Float32:
		convert(fit, tensor.Data[float32](x))
	case tensor.Float64:
		convert(fit, tensor.Data[float64](x))
	default:
		for i, value := range c.Ints(0) {
			fit[i] = T(value)
		}
	}
	if c.In(0).Rank() > 0 {
		cols = c.In(0).Dim(-1)
	}
	type block struct {
		sum   T
		count int
	}
	mean := func(b block) T { return b.sum / T(b.count) }
	var blocks []block
	for at := 0; at < len(fit); {
		blocks = blocks[:0]
		for _, x := range fit[at : at+cols] {
			next := block{x, 1}
			for last := len(blocks) - 1; last >= 0 && mean(blocks[last]) < mean(next); last-- {
				next, blocks = block{next.sum + blocks[last].sum, next.count + blocks[last].count}, blocks[:last]
			}
			blocks = append(blocks, next)
		}
		for id, b := range blocks {
			fill(fit[at:at+b.count], mean(b))
			fill(segments[at:at+b.count], int32(id))
			at += b.count
		}
	}
	return nil
}
