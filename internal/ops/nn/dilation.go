package nn

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Morphological dilation is a depthwise convolution with max for the sum and plus for the product.
func dilationOps[T tensor.Real]() []kernel.Op {
	op := func(name string, result convPart) kernel.Op {
		return kernel.Op{Name: name, Shape: dilationShape(result), Run: func(c *kernel.Context) error { return dilate[T](c, result) }}
	}
	return []kernel.Op{op("Dilation2D", convOutput), op("Dilation2DBackpropInput", convInput), op("Dilation2DBackpropFilter", convFilter)}
}

func dilationShape(result convPart) kernel.Rule {
	return func(s *kernel.Shapes) {
		input, filter := s.Rank(0, 4), s.Rank(1, 3)
		f, err := window.Place(s.Node, input, filter)
		if !s.Check(err) {
			return
		}
		output := f.OutShape(s.Merge("the channels of the input and the filter", input[3], filter[2]))
		if result != convOutput {
			s.Want(int(convOutput), output...)
		}
		s.Set(0, [...]tensor.Shape{input, filter, output}[result]...)
	}
}

// fallbackSource returns where the gradient of an output element goes if nothing in its window counts:
// to the first tap, or to the input element nearest the window's corner.
func fallbackSource(f *window.Frame, out int, result convPart) int {
	if result != convInput {
		return out % f.Channels
	}
	h, w, pixel := &f.Axes[1], &f.Axes[2], out/f.Channels
	y, x := max(pixel/w.Out%h.Out*h.Stride-h.Before, 0), max(pixel%w.Out*w.Stride-w.Before, 0)
	return ((pixel/w.Out/h.Out*h.In+y)*w.In+x)*f.Channels + out%f.Channels
}

func dilate[T tensor.Real](c *kernel.Context, result convPart) error {
	f, err := window.Place(c.Node, c.In(0).Shape(), c.In(1).Shape())
	x, filter, out := kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.Zeros[T](c, 0)
	if err != nil || len(x) == 0 || len(out) == 0 {
		return err
	}
	// For each element of an output row: the best sum, and where in the gradient's tensor it came from.
	depth, rowLen := f.Channels, f.Axes[2].Out*f.Channels
	best, err := kernel.Make[T](c, rowLen)
	if err != nil {
		return err
	}
	sources, err := kernel.Make[int](c, rowLen)
	if err != nil {
		return err
	}
	for row := 0; row < f.Rows() && !c.Team.Cancelled(); row++ {
		fill(best, lowest[T]())
		for i := range sources {
			sources[i] = fallbackSource(&f, row*rowLen+i, result)
		}
		f.Runs(row, row+1, func(r window.Run) {
			if c.Team.Cancelled() {
				return
			}
			for i := range r.Len {
				to, from, tap := (r.Out+i)*depth-row*rowLen, (r.In+i*r.Stride)*depth, r.Tap*depth
				for channel := range depth {
					if value := x[from+channel] + filter[tap+channel]; value > best[to+channel] {
						best[to+channel], sources[to+channel] = value, [2]int{from, tap}[bit(result == convFilter)]+channel
					}
				}
			}
		})
		if result == convOutput {
			copy(out[row*rowLen:], best)
			continue
		}
		for i, grad := range kernel.In[T](c, 2)[row*rowLen:][:rowLen] {
			out[sources[i]] += grad
		}
	}
	return c.Interrupted()
}
