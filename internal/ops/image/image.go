// Package image holds the ops that decode, encode, resize and transform images, and those on boxes.
package image

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(resizeOps()...)
	r.Add(cropOps()...)
	r.Add(warpOps()...)
	r.Add(suppressionOps()...)
	r.Add(boxOps()...)
	r.Add(adjustOps()...)
	r.Add(codecOps()...)
	r.AddFloats(hsvOps, hsvOps)
	r.AddFloats(nearestGradOps, nearestGradOps)
	r.AddSigned(nearestGradOps, nearestGradOps, nearestGradOps, nearestGradOps)
	r.AddUnsigned(nearestGradOps, nearestGradOps, nearestGradOps, nearestGradOps)
}

// layout is the sizes of a batch of images.
type layout struct{ batch, height, width, depth int }

func layoutOf(dims tensor.Shape) layout { return layout{dims[0], dims[1], dims[2], dims[3]} }

// row returns the number of elements in a row.
func (l layout) row() int { return l.width * l.depth }

// at returns the offset of a pixel.
func (l layout) at(image, y, x int) int { return ((image*l.height+y)*l.width + x) * l.depth }

// imagesShape requires an input to be a batch of images that have pixels.
func imagesShape(s *kernel.Shapes, input int) tensor.Shape {
	dims := s.Rank(input, 4)
	if dims[1] == 0 || dims[2] == 0 {
		s.Fail("%s must have a positive height and width, but has shape %v", s.InputName(input), dims)
	}
	return dims
}

// sizeInput reads an input that holds so many sizes.
func sizeInput(s *kernel.Shapes, input, count int) tensor.Shape {
	s.Want(input, count)
	if size, _ := s.AsShape(input); len(size) == count {
		return size
	}
	return tensor.UnknownDims(count)
}

// extent reads an input that holds a positive height and width.
func extent(s *kernel.Shapes, input int) (height, width int) {
	size := sizeInput(s, input, 2)
	if size[0] == 0 || size[1] == 0 {
		s.Fail("%s must be positive, but is %v", s.InputName(input), size)
	}
	return size[0], size[1]
}

// scalar returns the value of a float32 or float16 input.
func scalar(c *kernel.Context, input int) float32 {
	return tensor.Data[float32](tensor.Widen(c.In(input)))[0]
}

// floats returns the elements of a real input as float32, which the caller must not change.
func floats(c *kernel.Context, input int) ([]float32, error) {
	t := c.In(input)
	if t.DType() == tensor.Float32 {
		return tensor.Data[float32](t), nil
	}
	values, err := kernel.Make[float32](c, t.Len())
	if err == nil {
		readFloats(values, t, 0)
	}
	return values, err
}

// readFloats fills dst with a real tensor's elements from an offset on.
func readFloats(dst []float32, t *tensor.Tensor, offset int) {
	switch t.DType() {
	case tensor.Uint8:
		convert(dst, tensor.Data[uint8](t)[offset:])
	case tensor.Uint16:
		convert(dst, tensor.Data[uint16](t)[offset:])
	case tensor.Uint32:
		convert(dst, tensor.Data[uint32](t)[offset:])
	case tensor.Uint64:
		convert(dst, tensor.Data[uint64](t)[offset:])
	case tensor.Int8:
		convert(dst, tensor.Data[int8](t)[offset:])
	case tensor.Int16:
		convert(dst, tensor.Data[int16](t)[offset:])
	case tensor.Int32:
		convert(dst, tensor.Data[int32](t)[offset:])
	case tensor.Int64:
		convert(dst, tensor.Data[int64](t)[offset:])
	case tensor.Float64:
		convert(dst, tensor.Data[float64](t)[offset:])
	default:
		copy(dst, tensor.Data[float32](tensor.Widen(t.Part(offset, len(dst)))))
	}
}

func convert[To, From tensor.Real](dst []To, src []From) {
	for i, value := range src[:len(dst)] {
		dst[i] = To(value)
	}
}

// floatOutput lets fill add to zeroed float32 values, which become output 0, of any float type.
func floatOutput(c *kernel.Context, fill func(out []float32) error) error {
	if c.OutTypes[0] == tensor.Float32 {
		return fill(kernel.Zeros[float32](c, 0))
	}
	values, err := kernel.Make[float32](c, c.OutShape(0)...)
	if err == nil {
		err = fill(values)
	}
	if err == nil {
		writeFloats(c.Out(0), 0, values)
	}
	return err
}

// writeFloats stores values in a tensor from an offset on. Integers are truncated.
func writeFloats(t *tensor.Tensor, offset int, values []float32) {
	switch part := t.Part(offset, len(values)); t.DType() {
	case tensor.Float32:
		copy(tensor.Data[float32](part), values)
	case tensor.Float64:
		convert(tensor.Data[float64](part), values)
	case tensor.Uint8:
		convert(tensor.Data[uint8](part), values)
	case tensor.Int32:
		convert(tensor.Data[int32](part), values)
	case tensor.Int64:
		convert(tensor.Data[int64](part), values)
	default:
		tensor.Narrow(part, values)
	}
}

func floor(x float32) float32 { return float32(math.Floor(float64(x))) }
func ceil(x float32) float32  { return float32(math.Ceil(float64(x))) }
func round(x float32) float32 { return float32(math.Round(float64(x))) }

// roundEven rounds to the nearest integer, and a half to the even one.
func roundEven(x float32) int { return int(math.RoundToEven(float64(x))) }

// clampIndex returns the index in [0, size) nearest to a whole number, and 0 for NaN.
func clampIndex(x float32, size int) int {
	if !(x > 0) {
		return 0
	}
	return int(min(float64(x), float64(size-1)))
}

// truncate drops a coordinate's fraction. What lies far outside any image stays outside.
func truncate(x float32) int {
	const far = 1 << 30
	if !(x > -far) {
		return -far
	}
	return int(min(x, far))
}

func lerp(from, to, fraction float32) float32 { return from + (to-from)*fraction }
