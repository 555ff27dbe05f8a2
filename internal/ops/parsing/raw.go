package parsing

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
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

func compressedShape(s *kernel.Shapes) {
	if kind := s.Attr.String("compression_type"); kind != "" && kind != "ZLIB" && kind != "GZIP" {
		s.Fail("compression_type must be ZLIB, GZIP or empty, not %q", kind)
	}
	kernel.Unchanged(s)
}

func decompress(c *kernel.Context) error {
	kind := c.Attr.String("compression_type")
	if kind == "" {
		c.Set(0, c.In(0))
		return nil
	}
	out, total := kernel.Out[string](c, 0), 0
	most := min(c.Limits.Get(limits.Decompressed), c.MaxBytes(), math.MaxInt-1)
	for i, text := range kernel.In[string](c, 0) {
		// The first pass only counts, so that nothing is allocated for a string that is too long.
		size, err := inflate(watchful{c}, kind, text, int64(most-total+1))
		if stopped := c.Interrupted(); stopped != nil {
			return stopped
		}
		if err != nil {
			return status.Errorf(status.DataLoss, "string %d is not valid %s data: %w", i, kind, err)
		}
		total += int(size)
		if err := c.Limits.Check(limits.Decompressed, total, "the size of the strings"); err != nil {
			return err
		}
		if err := c.Admit(total); err != nil {
			return err
		}
		var plain strings.Builder
		plain.Grow(int(size))
		if _, err := inflate(&plain, kind, text, size); err != nil {
			return err
		}
		out[i] = plain.String()
	}
	return nil
}

// watchful discards what is written, until the run is stopped.
type watchful struct{ c *kernel.Context }

func (w watchful) Write(p []byte) (int, error) { return len(p), w.c.Interrupted() }

// inflate writes at most limit bytes. As in TensorFlow, a truncated stream gives what it holds.
func inflate(dst io.Writer, kind, text string, limit int64) (size int64, err error) {
	var source io.Reader
	if kind == "GZIP" {
		source, err = gzip.NewReader(strings.NewReader(text))
	} else {
		source, err = zlib.NewReader(strings.NewReader(text))
	}
	if err == nil {
		size, err = io.Copy(dst, io.LimitReader(source, limit))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return size, nil
	}
	return size, err
}
