package parsing

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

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
	reader := &inflater{isGzip: kind == "GZIP"}
	for i, text := range kernel.In[string](c, 0) {
		// The first pass only counts, so that nothing is allocated for a string that is too long.
		size, err := reader.inflate(watchful{c}, text, int64(most-total+1))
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
		if _, err := reader.inflate(&plain, text, size); err != nil {
			return err
		}
		out[i] = plain.String()
	}
	return nil
}

// watchful discards what is written, until the run is stopped.
type watchful struct{ c *kernel.Context }

func (w watchful) Write(p []byte) (int, error) { return len(p), w.c.Interrupted() }

// inflater keeps its decoder from one string to the next, since that is far larger than a short string.
type inflater struct {
	isGzip bool
	gzip   gzip.Reader
	zlib   io.Reader
	buffer [32 << 10]byte
}

func (f *inflater) open(text string) (_ io.Reader, err error) {
	if f.isGzip {
		return &f.gzip, f.gzip.Reset(strings.NewReader(text))
	}
	if used, ok := f.zlib.(zlib.Resetter); ok {
		return f.zlib, used.Reset(strings.NewReader(text), nil)
	}
	f.zlib, err = zlib.NewReader(strings.NewReader(text))
	return f.zlib, err
}

// inflate writes at most limit bytes. As in TensorFlow, a truncated stream gives what it holds.
func (f *inflater) inflate(dst io.Writer, text string, limit int64) (size int64, err error) {
	source, err := f.open(text)
	if err == nil {
		size, err = io.CopyBuffer(dst, io.LimitReader(source, limit), f.buffer[:])
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return size, nil
	}
	return size, err
}
