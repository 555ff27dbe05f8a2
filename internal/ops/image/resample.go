package image

import (
	"cmp"
	"math"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// tap is the weight of one original pixel in a resized one.
type tap struct {
	index  int
	weight float32
}

// filter appends the taps of a resized pixel along one axis.
type filter func(taps []tap, i int) []tap

// filterMaker returns a node's filter for its rows (axis 0) or columns (axis 1).
type filterMaker func(c *kernel.Context, axis int, g grid) (filter, error)

// weights is the taps of every resized pixel along one axis.
type weights struct {
	taps   []tap
	splits []int
}

func (w *weights) of(i int) []tap { return w.taps[w.splits[i]:w.splits[i+1]] }

// stopped looks at the run's context before a pixel that takes long.
func (w *weights) stopped(c *kernel.Context, i, depth int) bool {
	const quick = 1024
	return (w.splits[i+1]-w.splits[i])*depth > quick && c.Team.Cancelled()
}

// weigh returns the weights of rows and of columns.
func weigh(c *kernel.Context, newFilter filterMaker, original, resized tensor.Shape) (all [2]weights, err error) {
	const tapBytes = 16
	for axis := range all {
		g, w := gridOf(c.Node, original[axis+1], resized[axis+1]), &all[axis]
		appendTaps, err := newFilter(c, axis, g)
		if err != nil {
			return all, err
		}
		if w.splits, err = kernel.Make[int](c, g.resized+1); err != nil {
			return all, err
		}
		reserved := 0
		for i := range g.resized {
			if c.Team.Cancelled() {
				return all, c.Interrupted()
			}
			if len(w.taps) > reserved/2 { // before the slice grows again
				reserved = 4 * len(w.taps)
				if err := limits.Reserve(reserved * tapBytes); err != nil {
					return all, err
				}
			}
			w.taps = appendTaps(w.taps, i)
			if w.splits[i+1] = len(w.taps); len(w.taps) > c.MaxBytes()/tapBytes {
				return all, status.Errorf(status.ResourceExhausted, "the filter is above the memory limit of %d bytes", c.MaxBytes())
			}
		}
	}
	return all, nil
}

// resample returns the kernel of a separable filter.
func resample(newFilter filterMaker) kernel.Kernel {
	return func(c *kernel.Context) error {
		out := kernel.Zeros[float32](c, 0)
		if len(out) == 0 {
			return nil
		}
		w, err := weigh(c, newFilter, c.In(0).Shape(), c.OutShape(0))
		if err != nil {
			return err
		}
		pixels, err := floats(c, 0)
		if err != nil {
			return err
		}
		original, resized := layoutOf(c.In(0).Shape()), layoutOf(c.OutShape(0))
		c.Team.For(resized.batch*resized.height, 4*(original.row()+resized.row()), func(lo, hi int) {
			line := make([]float32, original.row())
			for row := lo; row < hi && !c.Team.Cancelled(); row++ {
				clear(line)
				for _, t := range w[0].of(row % resized.height) {
					addScaled(line, pixels[original.at(row/resized.height, t.index, 0):], t.weight)
				}
				for x := range resized.width {
					if w[1].stopped(c, x, resized.depth) {
						return
					}
					pixel := out[resized.at(0, row, x):][:resized.depth]
					for _, t := range w[1].of(x) {
						addScaled(pixel, line[t.index*resized.depth:], t.weight)
					}
				}
			}
		})
		return nil
	}
}

// resampleGrad returns the kernel of a separable filter's transpose.
func resampleGrad(newFilter filterMaker) kernel.Kernel {
	return func(c *kernel.Context) error {
		return floatOutput(c, func(out []float32) error {
			grads := kernel.In[float32](c, 0)
			if len(out) == 0 || len(grads) == 0 {
				return nil
			}
			w, err := weigh(c, newFilter, c.OutShape(0), c.In(0).Shape())
			if err != nil {
				return err
			}
			original, resized := layoutOf(c.OutShape(0)), layoutOf(c.In(0).Shape())
			line, err := kernel.Make[float32](c, original.row())
			if err != nil {
				return err
			}
			for row := 0; row < resized.batch*resized.height && !c.Team.Cancelled(); row++ {
				clear(line)
				for x := 0; x < resized.width && !w[1].stopped(c, x, resized.depth); x++ {
					for _, t := range w[1].of(x) {
						addScaled(line[t.index*resized.depth:][:resized.depth], grads[resized.at(0, row, x):], t.weight)
					}
				}
				for _, t := range w[0].of(row % resized.height) {
					addScaled(out[original.at(row/resized.height, t.index, 0):][:len(line)], line, t.weight)
				}
			}
			return nil
		})
	}
}

func addScaled(sums, values []float32, weight float32) {
	for i, value := range values[:len(sums)] {
		sums[i] += value * weight
	}
}

// normalize makes the weights sum to one, or zeroes them if their sum is all but zero.
func normalize(taps []tap) {
	const smallestSum = 1000 * 0x1p-126
	var sum, scale float32
	for _, t := range taps {
		sum += t.weight
	}
	if max(sum, -sum) >= smallestSum {
		scale = 1 / sum
	}
	for i := range taps {
		taps[i].weight *= scale
	}
}

func bilinearFilter(_ *kernel.Context, _ int, g grid) (filter, error) {
	return func(taps []tap, i int) []tap {
		at := g.linear(i)
		return append(taps, tap{at.low, 1 - at.fraction}, tap{at.high, at.fraction})
	}, nil
}

// keysCubic is Keys's cubic convolution kernel with the parameter a, at a distance of at most 2.
func keysCubic(a, x float64) float64 {
	if x <= 1 {
		return ((a+2)*x-(a+3))*x*x + 1
	}
	return a * (((x-5)*x+8)*x - 4)
}

func bicubicFilter(_ *kernel.Context, _ int, g grid) (filter, error) {
	const steps = 1024 // TensorFlow tabulates the kernel at so many points between pixels
	return func(taps []tap, i int) []tap {
		position, first := g.source(i), len(taps)
		base, fraction := int(floor(position)), float64(roundEven((position-floor(position))*steps))/steps
		for offset := -1; offset <= 2; offset++ {
			index, distance := min(max(base+offset, 0), g.size-1), math.Abs(float64(offset)-fraction)
			if !g.halfPixel {
				taps = append(taps, tap{index, float32(keysCubic(-0.75, distance))})
			} else if index == base+offset {
				taps = append(taps, tap{index, float32(keysCubic(-0.5, distance))})
			}
		}
		if g.halfPixel {
			normalize(taps[first:])
		}
		return taps
	}, nil
}

func areaFilter(_ *kernel.Context, _ int, g grid) (filter, error) {
	return func(taps []tap, i int) []tap {
		start, end := g.source(i), g.source(i+1)
		for index := int(start); index < int(ceil(end)); index++ {
			covered := min(float32(index+1), end) - max(float32(index), start)
			taps = append(taps, tap{min(index, g.size-1), covered / g.scale})
		}
		return taps
	}, nil
}

// samplingKernel returns a kernel of ScaleAndTranslate, which is zero beyond its radius, or nil.
func samplingKernel(name string) (weight func(distance float64) float64, radius float32) {
	switch name = strings.ToLower(name); name {
	case "lanczos1", "lanczos3", "lanczos5":
		lobes := float64(name[len(name)-1] - '0')
		return func(x float64) float64 {
			if x <= 1e-3 {
				return 1
			}
			angle := float32(math.Pi) * float32(x)
			return lobes * math.Sin(float64(angle)) * math.Sin(float64(angle/float32(lobes))) / float64(angle*angle)
		}, float32(lobes)
	case "gaussian":
		return func(x float64) float64 {
			if x >= 1.5 {
				return 0
			}
			return math.Exp(-2 * x * x)
		}, 1.5
	case "box":
		return func(x float64) float64 { return float64(cmp.Compare(0.5, x)+1) / 2 }, 1
	case "triangle":
		return func(x float64) float64 { return 1 - x }, 1
	case "keyscubic":
		return func(x float64) float64 { return keysCubic(-0.5, x) }, 2
	case "mitchellcubic":
		return func(x float64) float64 {
			if x < 1 {
				return ((21*x-36)*x*x + 16) / 18
			}
			return (((36-7*x)*x-60)*x + 32) / 18
		}, 2
	}
	return nil, 0
}

func withScaling(rule kernel.Rule) kernel.Rule {
	return func(s *kernel.Shapes) {
		if weight, _ := samplingKernel(s.Attr.String("kernel_type")); weight == nil {
			s.Fail("kernel_type %q is unknown", s.Attr.String("kernel_type"))
		}
		s.Want(2, 2)
		s.Want(3, 2)
		rule(s)
	}
}

func scalingFilter(c *kernel.Context, axis int, g grid) (filter, error) {
	scale, translation := kernel.In[float32](c, 2)[axis], kernel.In[float32](c, 3)[axis]
	if !(scale > 0) {
		return nil, status.Invalidf("the scale must be positive, but is %v", scale)
	}
	weight, radius := samplingKernel(c.Attr.String("kernel_type"))
	step, spread := 1/scale, float32(1)
	if c.Attr.Bool("antialias") {
		spread = max(step, 1)
	}
	reach := float32(radius * spread)
	return func(taps []tap, i int) []tap {
		centre, first := float32((float32(i)+0.5)*step)-float32(step*translation), len(taps)
		if !(centre >= 0 && centre <= float32(g.size)) {
			return taps
		}
		for index := clampIndex(ceil(centre-reach-0.5), g.size); index <= clampIndex(floor(centre+reach-0.5), g.size); index++ {
			if distance := math.Abs(float64((float32(index) + 0.5 - centre) * (1 / spread))); distance <= float64(radius) {
				taps = append(taps, tap{index, float32(weight(distance))})
			}
		}
		normalize(taps[first:])
		return taps
	}, nil
}
