package parsing

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func rawShape(s *kernel.Shapes) {
	if dims, ranked := s.In(0); ranked {
		s.Set(0, append(dims, tensor.Unknown)...)
	}
}

func decodeRaw(c *kernel.Context) error {
	texts, size, length := kernel.In[string](c, 0), c.OutTypes[0].Size(), 0
	for i, text := range texts {
		if i > 0 && len(text) != length {
			return status.Invalidf("the strings must have one length, but string %d has %d bytes, not %d", i, len(text), length)
		}
		length = len(text)
	}
	if length%size != 0 {
		return status.Invalidf("%d bytes are not a whole number of %v values", length, c.OutTypes[0])
	}
	out, err := c.Alloc(0, append(c.In(0).Shape(), length/size)...)
	if err == nil {
		fillRaw(c, out, length)
	}
	return err
}

func paddedRawShape(s *kernel.Shapes) {
	s.Scalars(1)
	count, size := tensor.Unknown, s.OutTypes[0].Size()
	if length, known := s.Int(1); known {
		if count = length / size; length <= 0 || length%size != 0 {
			s.Fail("fixed_length must be a positive multiple of %d, but is %d", size, length)
		}
	}
	if dims, ranked := s.In(0); ranked {
		s.Set(0, append(dims, count)...)
	}
}

func decodePaddedRaw(c *kernel.Context) error {
	fillRaw(c, c.Zeros(0), c.Int(1))
	return nil
}

// fillRaw copies at most length bytes of each input string to a row of out, and mends their order.
func fillRaw(c *kernel.Context, out *tensor.Tensor, length int) {
	data, word := out.Bytes(), out.DType().Size()
	for i, text := range kernel.In[string](c, 0) {
		copy(data[i*length:][:length], text)
	}
	if out.DType().IsComplex() {
		word /= 2
	}
	switch {
	case out.DType() == tensor.Bool: // Go's booleans must be 0 or 1
		for i, b := range data {
			data[i] = min(b, 1)
		}
	case !c.Attr.Bool("little_endian"):
		for value := range slices.Chunk(data, word) {
			slices.Reverse(value)
		}
	}
}
