package quantized

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// These ops quantize in mode SCALED and dequantize again.
func roundTripOps[T tensor.Float](T) []kernel.Op {
	ops := []kernel.Op{{Name: "QuantizeAndDequantizeV4Grad", Shape: roundTripGradShape, Run: roundTripGrad[T]}}
	for _, version := range []string{"", "V2", "V3", "V4"} {
		ops = append(ops, kernel.Op{Name: "QuantizeAndDequantize" + version, Shape: roundTripShape, Run: roundTrip[T]})
	}
	return ops
}

func axisOf(n *kernel.Node) int {
	if n.Attr.Has("axis") {
		return n.Attr.Int("axis")
	}
	return -1
}

func roundTripShape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	if bounds := sliceShape(s, axisOf(s.Node)); s.NumInputs() > 1 && s.Attr.Bool("range_given") {
		s.Want(2, s.Want(1, bounds...)...)
	}
	if s.NumInputs() > 3 {
		s.Scalars(3)
	}
}

// codeRange returns the least and greatest codes of a node's number of bits.
func codeRange(c *kernel.Context) (lowest, highest int64, err error) {
	bits, signBits := c.Attr.Int("num_bits"), 0
	if len(c.Inputs) > 3 {
		bits = c.Int(3)
	}
	if c.Attr.Bool("signed_input") {
		signBits = 1
	}
	if bits < 1 || bits > 62-signBits {
		return 0, 0, status.Invalidf("num_bits must lie in [1, %d], but is %d", 62-signBits, bits)
	}
	highest = 1<<(bits-signBits) - 1
	switch {
	case signBits == 0:
		return 0, highest, nil
	case c.Attr.Bool("narrow_range"):
		return -highest, highest, nil
	}
	return -highest - 1, highest, nil
}

// scaling is the range of a slice, and the distance between its levels.
type scaling[T tensor.Float] struct{ min, max, step, density T }

// fit sets the levels so that the codes cover the range, and widens the range to theirs.
func (s *scaling[T]) fit(lowest, highest T) {
	if below, above := stretch(lowest, s.min), stretch(highest, s.max); below < above {
		s.density, s.step = below, s.min/lowest
		s.max = highest * s.step
	} else {
		s.density, s.step = above, s.max/highest
		s.min = lowest * s.step
	}
}

// rangesOf returns the range of each slice: the one that is given, or else that of its elements.
func rangesOf[T tensor.Float](c *kernel.Context, axis int, given bool) []scaling[T] {
	ranges := make([]scaling[T], 1)
	if axis >= 0 {
		ranges = make([]scaling[T], c.In(0).Dim(axis))
	}
	for i := range ranges {
		switch r := &ranges[i]; {
		case !given:
			r.min, r.max = T(math.Inf(1)), T(math.Inf(-1))
		case len(c.Inputs) == 1:
			r.min, r.max = T(c.Attr.Float("input_min")), T(c.Attr.Float("input_max"))
		default:
			r.min, r.max = kernel.In[T](c, 1)[i], kernel.In[T](c, 2)[i]
		}
	}
	if x := kernel.In[T](c, 0); !given {
		eachSlice(c.In(0), axis, func(slice, lo, hi int) {
			r := &ranges[slice]
			for _, value := range x[lo:hi] {
				r.min, r.max = min(r.min, value), max(r.max, value)
			}
		})
	}
	return ranges
}

func roundTrip[T tensor.Float](c *kernel.Context) error {
	x, out, axis, given := kernel.In[T](c, 0), kernel.Out[T](c, 0), axisOf(c.Node), c.Attr.Bool("range_given")
	lowest, highest, err := codeRange(c)
	if err != nil || len(x) == 0 {
		return err
	}
	if axis >= 0 {
		if err := c.AdmitScratch(c.In(0).Dim(axis) * floatsPerRange); err != nil {
			return err
		}
	}
	ranges, halfUp := rangesOf[T](c, axis, given), c.Attr.String("round_mode") == "HALF_UP"
	for i, r := range ranges {
		if given && axis < 0 && r.min > r.max {
			return status.Invalidf("input_min %v is above input_max %v", r.min, r.max)
		}
		ranges[i].fit(T(lowest), T(highest))
	}
	eachSlice(c.In(0), axis, func(slice, lo, hi int) {
		r := ranges[slice]
		for i, value := range x[lo:hi] {
			if given {
				value = max(min(value, r.max), r.min)
			}
			if halfUp {
				out[lo+i] = T(math.Floor(float64(T(float64(value*r.density)+0.5)))) * r.step
			} else {
				out[lo+i] = T(math.RoundToEven(float64(value*r.density))) * r.step
			}
		}
	})
	return nil
}

func roundTripGradShape(s *kernel.Shapes) {
	s.SetPartial(0, s.Same(0, 1))
	bounds := s.Want(3, s.Want(2, sliceShape(s, axisOf(s.Node))...)...)
	s.Set(1, bounds...)
	s.Set(2, bounds...)
}

func roundTripGrad[T tensor.Float](c *kernel.Context) error {
	grads, x, mins, maxes, dx := kernel.In[T](c, 0), kernel.In[T](c, 1), kernel.In[T](c, 2), kernel.In[T](c, 3), kernel.Zeros[T](c, 0)
	eachSlice(c.In(0), axisOf(c.Node), func(slice, lo, hi int) {
		for i := lo; i < hi; i++ {
			if mins[slice] <= x[i] && x[i] <= maxes[slice] {
				dx[i] = grads[i]
			}
		}
	})
	c.Zeros(1)
	c.Zeros(2)
	return nil
}
