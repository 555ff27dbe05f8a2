package image

import (
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func resizeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ResizeBilinear", Shape: resizeShape, New: newBilinear},
		{Name: "ResizeNearestNeighbor", Shape: resizeShape, New: newNearest},
		{Name: "ResizeBicubic", Shape: resizeShape, Run: resample(bicubicFilter)},
		{Name: "ResizeArea", Shape: resizeShape, Run: resample(areaFilter)},
		{Name: "ScaleAndTranslate", Shape: withScaling(resizeShape), Run: resample(scalingFilter)},
		{Name: "ResizeBilinearGrad", Shape: resizeGradShape, Run: resampleGrad(bilinearFilter)},
		{Name: "ResizeBicubicGrad", Shape: resizeGradShape, Run: resampleGrad(bicubicFilter)},
		{Name: "ScaleAndTranslateGrad", Shape: withScaling(resizeGradShape), Run: resampleGrad(scalingFilter)},
	}
}

func checkCentres(s *kernel.Shapes) {
	if s.Attr.Bool("align_corners") && s.Attr.Bool("half_pixel_centers") {
		s.Fail("align_corners and half_pixel_centers exclude each other")
	}
}

func resizeShape(s *kernel.Shapes) {
	checkCentres(s)
	dims := imagesShape(s, 0)
	if dims[3] == 0 {
		s.Fail("the images must have at least one channel, but have shape %v", dims)
	}
	height, width := extent(s, 1)
	s.Set(0, dims[0], height, width, dims[3])
}

func resizeGradShape(s *kernel.Shapes) {
	checkCentres(s)
	grads := s.Rank(0, 4)
	original := s.Rank(1, 4)
	s.Set(0, s.Merge("the batch sizes", original[0], grads[0]), original[1], original[2], s.Merge("the depths", original[3], grads[3]))
}

// grid relates the pixels along one axis of a resized image to those of the original.
type grid struct {
	size, resized           int
	scale                   float32
	alignCorners, halfPixel bool
}

func gridOf(n *kernel.Node, size, resized int) grid {
	g := grid{size, resized, float32(size) / float32(resized), n.Attr.Bool("align_corners"), n.Attr.Bool("half_pixel_centers")}
	if g.alignCorners && size > 1 && resized > 1 {
		g.scale = float32(size-1) / float32(resized-1)
	}
	return g
}

// source returns where a resized pixel lies in the original.
// The conversions forbid fused multiply-adds, which would move a position across a pixel's edge.
func (g grid) source(i int) float32 {
	if g.halfPixel {
		return float32((float32(i)+0.5)*g.scale) - 0.5
	}
	return float32(float32(i) * g.scale)
}

// between is a position between two pixels.
type between struct {
	low, high int
	fraction  float32
}

func locate(position float32, size int) between {
	return between{clampIndex(floor(position), size), clampIndex(ceil(position), size), position - floor(position)}
}

func (g grid) linear(i int) between { return locate(g.source(i), g.size) }

func (g grid) nearest(i int) between {
	position := float32(i) * g.scale
	switch {
	case g.halfPixel:
		position = (float32(i) + 0.5) * g.scale
	case g.alignCorners:
		position = round(position)
	}
	return between{low: clampIndex(position, g.size)}
}

// resizePlan holds the source of every row and column, which a node keeps while its sizes stay the same.
type resizePlan struct {
	in, out       layout
	rows, columns []between
}

type planCache struct {
	last   atomic.Pointer[resizePlan]
	source func(grid, int) between
}

func (p *planCache) get(c *kernel.Context) (*resizePlan, error) {
	in, out := layoutOf(c.In(0).Shape()), layoutOf(c.OutShape(0))
	in.batch, out.batch = 0, 0
	if plan := p.last.Load(); plan != nil && plan.in == in && plan.out == out {
		return plan, nil
	}
	sources, err := kernel.Make[between](c, tensor.AddDims(out.height, out.width))
	if err != nil {
		return nil, err
	}
	plan := &resizePlan{in, out, sources[:out.height], sources[out.height:]}
	down, across := gridOf(c.Node, in.height, out.height), gridOf(c.Node, in.width, out.width)
	for y := range plan.rows {
		plan.rows[y] = p.source(down, y)
	}
	for x := range plan.columns {
		plan.columns[x] = p.source(across, x)
	}
	p.last.Store(plan)
	return plan, nil
}

// newResize returns a kernel that has resizeRows make ranges of output rows, counted through the batch.
func newResize(source func(grid, int) between, resizeRows func(p *resizePlan, dst, src *tensor.Tensor, lo, hi int)) kernel.Kernel {
	const smallOutput = 1 << 14
	cache := &planCache{source: source}
	return func(c *kernel.Context) error {
		src, dst := c.In(0), c.Out(0)
		if dst.Len() == 0 {
			return nil
		}
		plan, err := cache.get(c)
		if err != nil {
			return err
		}
		if rows := dst.Dim(0) * dst.Dim(1); dst.Len() < smallOutput {
			resizeRows(plan, dst, src, 0, rows)
		} else {
			c.Team.For(rows, plan.out.row(), func(lo, hi int) { resizeRows(plan, dst, src, lo, hi) })
		}
		return nil
	}
}

func newNearest(*kernel.Node) (kernel.Kernel, error) {
	return newResize(grid.nearest, (*resizePlan).nearestRows), nil
}

func (p *resizePlan) nearestRows(dst, src *tensor.Tensor, lo, hi int) {
	in, out, size := src.Bytes(), dst.Bytes(), src.DType().Size()
	pixel, length, previous := p.in.depth*size, p.out.row()*size, -1
	for row := lo; row < hi; row++ {
		line, from := out[row*length:][:length], p.in.at(row/p.out.height, p.rows[row%p.out.height].low, 0)*size
		switch {
		case from == previous:
			copy(line, out[(row-1)*length:])
		case pixel == 4:
			for x, column := range p.columns {
				*(*[4]byte)(line[4*x:]) = [4]byte(in[from+4*column.low:])
			}
		case pixel == 12: // RGB in float32
			for x, column := range p.columns {
				*(*[12]byte)(line[12*x:]) = [12]byte(in[from+12*column.low:])
			}
		default:
			for x, column := range p.columns {
				copy(line[x*pixel:][:pixel], in[from+column.low*pixel:])
			}
		}
		previous = from
	}
}

func nearestGradOps[T tensor.Real](T) []kernel.Op {
	return []kernel.Op{{Name: "ResizeNearestNeighborGrad", Shape: nearestGradShape, Run: nearestGrad[T]}}
}

func nearestGradShape(s *kernel.Shapes) {
	checkCentres(s)
	dims := s.Rank(0, 4)
	height, width := extent(s, 1)
	s.Set(0, dims[0], height, width, dims[3])
}

func nearestGrad[T tensor.Real](c *kernel.Context) error {
	grads, out := kernel.In[T](c, 0), kernel.Zeros[T](c, 0)
	resized, original := layoutOf(c.In(0).Shape()), layoutOf(c.OutShape(0))
	down, across := gridOf(c.Node, original.height, resized.height), gridOf(c.Node, original.width, resized.width)
	for row := 0; len(grads) > 0; row++ {
		y := down.nearest(row % resized.height).low
		for x := range resized.width {
			sums := out[original.at(row/resized.height, y, across.nearest(x).low):][:resized.depth]
			for i := range sums {
				sums[i] += grads[i]
			}
			grads = grads[len(sums):]
		}
	}
	return nil
}
