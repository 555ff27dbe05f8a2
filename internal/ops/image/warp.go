package image

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func warpOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ImageProjectiveTransformV2", Shape: projectiveShape, Run: project},
		{Name: "ImageProjectiveTransformV3", Shape: projectiveShape, Run: project},
		{Name: "ExtractGlimpse", Shape: glimpseShape, Run: glimpse},
		{Name: "ExtractGlimpseV2", Shape: glimpseShape, Run: glimpse},
	}
}

const transformSize = 8

func projectiveShape(s *kernel.Shapes) {
	dims := s.Rank(0, 4)
	if count := s.Want(1, tensor.Unknown, transformSize)[0]; count != 1 {
		s.Merge("the numbers of images and of transforms", dims[0], count)
	}
	if s.NumInputs() > 3 {
		s.Scalars(3)
	}
	if method := s.Attr.String("interpolation"); method != "NEAREST" && method != "BILINEAR" {
		s.Fail("interpolation must be NEAREST or BILINEAR, not %q", method)
	}
	if mode := s.Attr.String("fill_mode"); foldFor(mode) == nil {
		s.Fail("fill_mode must be CONSTANT, NEAREST, REFLECT or WRAP, not %q", mode)
	}
	height, width := extent(s, 2)
	s.Set(0, dims[0], height, width, dims[3])
}

// foldFor returns what a fill mode does with a coordinate outside [0, size-1].
func foldFor(mode string) func(x, size float32) float32 {
	whole := func(x float32) float32 { return float32(math.Trunc(float64(x))) }
	clamp := func(x, size float32) float32 { return max(min(x, size-1), 0) }
	switch mode {
	case "CONSTANT":
		return func(x, _ float32) float32 { return x }
	case "NEAREST":
		return clamp
	case "REFLECT":
		return func(x, size float32) float32 {
			switch x -= 2 * size * whole(x/(2*size)); {
			case x < -size:
				x += 2 * size
			case x < 0:
				x = -x - 1
			case x >= size:
				x = 2*size - x - 1
			}
			return clamp(x, size)
		}
	case "WRAP":
		return func(x, size float32) float32 {
			if size <= 1 {
				return 0
			}
			turns := whole(x / (size - 1))
			if x < 0 {
				turns--
			}
			return clamp(x-size*turns, size)
		}
	}
	return nil
}

// projection finds where output pixels come from.
type projection struct {
	in, out    layout
	transforms []float32
	fold       func(x, size float32) float32
}

// source returns the position of a pixel, whose row is counted through the batch.
func (p *projection) source(row, column int) (y, x float32) {
	t := p.transforms[row/p.out.height*transformSize%len(p.transforms):]
	u, v := float32(column), float32(row%p.out.height)
	scale := float32(t[6]*u) + float32(t[7]*v) + 1
	if scale == 0 {
		return -2, -2 // clear of the image, whatever the fill mode
	}
	x, y = (float32(t[0]*u)+float32(t[1]*v)+t[2])/scale, (float32(t[3]*u)+float32(t[4]*v)+t[5])/scale
	if size := float32(p.in.width); x < 0 || x > size-1 {
		x = p.fold(x, size)
	}
	if size := float32(p.in.height); y < 0 || y > size-1 {
		y = p.fold(y, size)
	}
	return y, x
}

// offset returns where the input holds a pixel of the image that has an output row, or -1.
func (p *projection) offset(row int, y, x float32) int {
	if top, left := truncate(y), truncate(x); top >= 0 && top < p.in.height && left >= 0 && left < p.in.width {
		return p.in.at(row/p.out.height, top, left)
	}
	return -1
}

func project(c *kernel.Context) error {
	in, out := c.In(0), c.Out(0)
	if out.Len() == 0 {
		return nil
	}
	p := &projection{layoutOf(in.Shape()), layoutOf(out.Shape()), kernel.In[float32](c, 1), foldFor(c.Attr.String("fill_mode"))}
	rows, depth := p.out.batch*p.out.height, p.out.depth
	outside, filler := make([]float32, depth), tensor.Zeros(in.DType(), tensor.Shape{depth})
	if len(c.Inputs) > 3 {
		fill(outside, scalar(c, 3))
		writeFloats(filler, 0, outside)
		readFloats(outside, filler, 0)
	}
	if c.Attr.String("interpolation") == "NEAREST" {
		c.Team.For(rows, 40*p.out.width, func(lo, hi int) { p.nearest(out, in, filler, lo, hi) })
		return nil
	}
	pixels, err := floats(c, 0)
	if err == nil {
		c.Team.For(rows, 20*p.out.row(), func(lo, hi int) { p.bilinear(out, pixels, outside, lo, hi) })
	}
	return err
}

func (p *projection) nearest(out, in, filler *tensor.Tensor, lo, hi int) {
	for row := lo; row < hi; row++ {
		for column := range p.out.width {
			y, x := p.source(row, column)
			if from := p.offset(row, round(y), round(x)); from >= 0 {
				tensor.Copy(out, p.out.at(0, row, column), in, from, p.out.depth)
			} else {
				tensor.Copy(out, p.out.at(0, row, column), filler, 0, p.out.depth)
			}
		}
	}
}

func (p *projection) bilinear(out *tensor.Tensor, pixels, outside []float32, lo, hi int) {
	line := make([]float32, p.out.row())
	for row := lo; row < hi; row++ {
		read := func(y, x float32) []float32 {
			if from := p.offset(row, y, x); from >= 0 {
				return pixels[from:]
			}
			return outside
		}
		for column := range p.out.width {
			y, x := p.source(row, column)
			top, left := floor(y), floor(x)
			bottom, right := top+1, left+1
			topLeft, topRight, bottomLeft, bottomRight := read(top, left), read(top, right), read(bottom, left), read(bottom, right)
			for i := range p.out.depth { // unfused, since integer images truncate the result
				upper := float32((right-x)*topLeft[i]) + float32((x-left)*topRight[i])
				lower := float32((right-x)*bottomLeft[i]) + float32((x-left)*bottomRight[i])
				line[column*p.out.depth+i] = float32((bottom-y)*upper) + float32((y-top)*lower)
			}
		}
		writeFloats(out, row*len(line), line)
	}
}

func glimpseShape(s *kernel.Shapes) {
	dims, size := s.Rank(0, 4), sizeInput(s, 1, 2)
	switch noise := s.Attr.String("noise"); {
	case !slices.Contains([]string{"", "uniform", "gaussian", "zero"}, noise):
		s.Fail("noise must be uniform, gaussian or zero, not %q", noise)
	case s.Attr.Bool("uniform_noise") && noise != "" && noise != "uniform":
		s.Fail("uniform_noise contradicts noise %q", noise)
	}
	s.Set(0, s.Want(2, dims[0], 2)[0], size[0], size[1], dims[3])
}

// glimpseSpan returns where along an axis a glimpse's overlap with the image starts in each, and its length.
func glimpseSpan(n *kernel.Node, offset float32, window, size int) (inGlimpse, inImage, length int) {
	normalized, centered, legacy := n.Attr.Bool("normalized"), n.Attr.Bool("centered"), n.Op == "ExtractGlimpse"
	if normalized {
		offset = float32(offset * float32(size))
	}
	if centered && (legacy || normalized) {
		offset /= 2
	}
	if centered {
		offset += float32(size) / 2
	}
	if legacy || normalized && centered {
		offset -= float32(window) / 2
	}
	start := truncate(offset)
	inGlimpse, inImage = max(-start, 0), max(start, 0)
	return inGlimpse, inImage, max(min(window-inGlimpse, size-inImage), 0)
}

func glimpse(c *kernel.Context) error {
	pixels, offsets, out := kernel.In[float32](c, 0), kernel.In[float32](c, 2), kernel.Zeros[float32](c, 0)
	if len(out) == 0 || len(pixels) == 0 {
		return nil
	}
	in, window := layoutOf(c.In(0).Shape()), layoutOf(c.OutShape(0))
	for i := range in.batch {
		top, fromY, height := glimpseSpan(c.Node, offsets[2*i], window.height, in.height)
		left, fromX, width := glimpseSpan(c.Node, offsets[2*i+1], window.width, in.width)
		if height < window.height || width < window.width {
			addNoise(c.Node, out[window.at(i, 0, 0):window.at(i+1, 0, 0)], pixels[in.at(i, 0, 0):in.at(i+1, 0, 0)], in.depth)
		}
		for y := 0; y < height && width > 0; y++ {
			copy(out[window.at(i, top+y, left):][:width*in.depth], pixels[in.at(i, fromY+y, fromX):])
		}
	}
	return nil
}

// addNoise fills a glimpse with noise over the image's range or, if Gaussian, like each of its channels.
func addNoise(n *kernel.Node, out, image []float32, depth int) {
	switch noise := n.Attr.String("noise"); {
	case noise == "uniform" || n.Attr.Bool("uniform_noise"):
		low, high := slices.Min(image), slices.Max(image)
		for i := range out {
			out[i] = lerp(low, high, rand.Float32())
		}
	case noise != "zero":
		for channel := range depth {
			var mean, square float64
			low, high, share := image[channel], image[channel], float64(depth)/float64(len(image))
			for i := channel; i < len(image); i += depth {
				x := float64(image[i])
				mean, square, low, high = mean+x*share, square+x*x*share, min(low, image[i]), max(high, image[i])
			}
			deviation := math.Sqrt(max(square-mean*mean, 0))
			for i := channel; i < len(out); i += depth {
				out[i] = min(max(float32(mean+deviation*rand.NormFloat64()), low), high)
			}
		}
	}
}
