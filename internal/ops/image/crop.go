package image

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func cropOps() []kernel.Op {
	return []kernel.Op{
		{Name: "CropAndResize", Shape: cropShape, Run: cropAndResize},
		{Name: "CropAndResizeGradImage", Shape: cropImageGradShape, Run: cropImageGrad},
		{Name: "CropAndResizeGradBoxes", Shape: cropBoxesGradShape, Run: cropBoxesGrad},
	}
}

// boxCount checks an input of boxes and the next, of their images' indices.
func boxCount(s *kernel.Shapes, input int) int {
	indices := s.Rank(input+1, 1)[0]
	if boxes := s.Partial(input); indices <= 0 && (!boxes.Known() || boxes.Dims.Len() == 0) { // no boxes may have any shape
		return indices
	}
	return s.Want(input, indices, 4)[0]
}

func cropShape(s *kernel.Shapes) {
	dims := imagesShape(s, 0)
	height, width := extent(s, 3)
	s.Set(0, boxCount(s, 1), height, width, dims[3])
}

func cropImageGradShape(s *kernel.Shapes) {
	grads, size := imagesShape(s, 0), sizeInput(s, 3, 4)
	s.Merge("the numbers of boxes and of gradients", boxCount(s, 1), grads[0])
	if size[1] == 0 || size[2] == 0 {
		s.Fail("the images must have a positive height and width, but image_size is %v", size)
	}
	s.Set(0, size[0], size[1], size[2], s.Merge("the depths", size[3], grads[3]))
}

func cropBoxesGradShape(s *kernel.Shapes) {
	grads := imagesShape(s, 0)
	s.Merge("the depths", imagesShape(s, 1)[3], grads[3])
	s.Set(0, s.Merge("the numbers of boxes and of gradients", boxCount(s, 2), grads[0]), 4)
}

// cropper maps the pixels of crops to their images.
type cropper struct {
	images, crops layout
	boxes         []float32
	owners        []int32
	nearest       bool
}

func newCropper(c *kernel.Context, boxesInput int, images, crops tensor.Shape) (*cropper, error) {
	k := &cropper{
		layoutOf(images), layoutOf(crops), kernel.In[float32](c, boxesInput), kernel.In[int32](c, boxesInput+1),
		c.Attr.String("method") == "nearest",
	}
	for i, owner := range k.owners {
		if owner < 0 || int(owner) >= k.images.batch {
			return nil, status.Errorf(status.OutOfRange, "box %d is of image %d, which is outside [0, %d)", i, owner, k.images.batch)
		}
	}
	return k, nil
}

// sample locates pixel i of count, which span two relative coordinates of an axis.
func (k *cropper) sample(from, to float32, i, count, size int) (at between, inside bool) {
	last := float32(size - 1)
	position := float32(0.5 * float64(from+to) * float64(last))
	if count > 1 {
		position = float32(from*last) + float32(float32(i)*((to-from)*last/float32(count-1)))
	}
	if inside = position >= 0 && position <= last; k.nearest {
		position = round(position)
	}
	return locate(position, size), inside
}

// cropPixel is one pixel of a crop, and the four of its image that surround it.
type cropPixel struct {
	box, y, x                                  int
	offset                                     int
	topLeft, topRight, bottomLeft, bottomRight int
	down, across                               float32
}

// each visits those pixels of some boxes' crops that lie inside their images.
func (k *cropper) each(lo, hi int, visit func(*cropPixel)) {
	if k.crops.depth == 0 {
		return
	}
	var p cropPixel
	for p.box = lo; p.box < hi; p.box++ {
		box, image := k.boxes[4*p.box:], int(k.owners[p.box])
		for p.y = range k.crops.height {
			row, inside := k.sample(box[0], box[2], p.y, k.crops.height, k.images.height)
			for p.x = 0; inside && p.x < k.crops.width; p.x++ {
				if column, inside := k.sample(box[1], box[3], p.x, k.crops.width, k.images.width); inside {
					p.offset, p.down, p.across = k.crops.at(p.box, p.y, p.x), row.fraction, column.fraction
					p.topLeft, p.topRight = k.images.at(image, row.low, column.low), k.images.at(image, row.low, column.high)
					p.bottomLeft, p.bottomRight = k.images.at(image, row.high, column.low), k.images.at(image, row.high, column.high)
					visit(&p)
				}
			}
		}
	}
}

func cropAndResize(c *kernel.Context) error {
	k, err := newCropper(c, 1, c.In(0).Shape(), c.OutShape(0))
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(k.boxes, func(x float32) bool { return x*0 != 0 }); i >= 0 {
		return status.Invalidf("box %d has the coordinate %v, which is not finite", i/4, k.boxes[i])
	}
	pixels, err := floats(c, 0)
	if err != nil {
		return err
	}
	out, outside, depth := kernel.Out[float32](c, 0), c.Attr.Float("extrapolation_value"), k.crops.depth
	size := k.crops.height * k.crops.row()
	c.Team.For(k.crops.batch, 4*size, func(lo, hi int) {
		fill(out[lo*size:hi*size], outside)
		k.each(lo, hi, func(p *cropPixel) {
			pixel, topLeft, topRight := out[p.offset:][:depth], pixels[p.topLeft:][:depth], pixels[p.topRight:][:depth]
			if k.nearest {
				copy(pixel, topLeft)
				return
			}
			bottomLeft, bottomRight, across, down := pixels[p.bottomLeft:][:depth], pixels[p.bottomRight:][:depth], p.across, p.down
			for i := range pixel {
				pixel[i] = lerp(lerp(topLeft[i], topRight[i], across), lerp(bottomLeft[i], bottomRight[i], across), down)
			}
		})
	})
	return nil
}

func fill(values []float32, value float32) {
	for i := range values {
		values[i] = value
	}
}

func cropImageGrad(c *kernel.Context) error {
	k, err := newCropper(c, 1, c.OutShape(0), c.In(0).Shape())
	if err != nil {
		return err
	}
	grads, depth := kernel.In[float32](c, 0), k.crops.depth
	add := addScaled
	if c.OutTypes[0] == tensor.Float16 {
		add = addScaledHalves
	}
	return floatOutput(c, func(out []float32) error {
		k.each(0, k.crops.batch, func(p *cropPixel) {
			grad := grads[p.offset:]
			add(out[p.topLeft:][:depth], grad, (1-p.down)*(1-p.across))
			if !k.nearest {
				add(out[p.topRight:][:depth], grad, (1-p.down)*p.across)
				add(out[p.bottomLeft:][:depth], grad, p.down*(1-p.across))
				add(out[p.bottomRight:][:depth], grad, p.down*p.across)
			}
		})
		return nil
	})
}

// addScaledHalves is addScaled with every term and sum rounded to float16.
func addScaledHalves(sums, values []float32, weight float32) {
	for i := range sums {
		sums[i] = tensor.ToHalf(sums[i] + tensor.ToHalf(values[i]*weight).Float32()).Float32()
	}
}

func cropBoxesGrad(c *kernel.Context) error {
	k, err := newCropper(c, 2, c.In(1).Shape(), c.In(0).Shape())
	if err != nil {
		return err
	}
	pixels, err := floats(c, 1)
	if err != nil {
		return err
	}
	grads, out := kernel.In[float32](c, 0), kernel.Zeros[float32](c, 0)
	k.each(0, k.crops.batch, func(p *cropPixel) {
		top, bottom := edgeSlopes(p.y, k.crops.height, k.images.height)
		left, right := edgeSlopes(p.x, k.crops.width, k.images.width)
		box := out[4*p.box:]
		for i, grad := range grads[p.offset:][:k.crops.depth] {
			topLeft, topRight, bottomLeft, bottomRight := pixels[p.topLeft+i], pixels[p.topRight+i], pixels[p.bottomLeft+i], pixels[p.bottomRight+i]
			down := ((1-p.across)*(bottomLeft-topLeft) + p.across*(bottomRight-topRight)) * grad
			across := ((1-p.down)*(topRight-topLeft) + p.down*(bottomRight-bottomLeft)) * grad
			box[0], box[1], box[2], box[3] = box[0]+down*top, box[1]+across*left, box[2]+down*bottom, box[3]+across*right
		}
	})
	return nil
}

// edgeSlopes returns how fast the position of pixel i of count moves with each edge of its box.
func edgeSlopes(i, count, size int) (first, second float32) {
	last := float32(size - 1)
	if second = last / 2; count > 1 {
		second = float32(i) * (last / float32(count-1))
	}
	return last - second, second
}
