package image

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/format/jpeg"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func codecOps() []kernel.Op {
	ops := []kernel.Op{
		{Name: "ExtractJpegShape", Shape: jpegSizeShape, Run: jpegSize},
		{Name: "EncodeJpeg", Shape: encodeJPEGShape, Run: encodeJPEG},
		{Name: "EncodeJpegVariableQuality", Shape: encodeJPEGShape, Run: encodeJPEG},
		{Name: "EncodePng", Shape: encodePNGShape, Run: encodePNG},
	}
	for _, name := range []string{"DecodeImage", "DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeGif", "DecodeBmp"} {
		ops = append(ops, kernel.Op{Name: name, Shape: decodeShape, Run: decode})
	}
	return ops
}

// wantedChannels returns how many channels a node asks for, or 0 for the image's own.
func wantedChannels(n *kernel.Node) int {
	if n.Op == "DecodeGif" {
		return 3
	}
	return n.Attr.Int("channels")
}

func decodeShape(s *kernel.Shapes) {
	s.Scalars(0)
	channels := wantedChannels(s.Node)
	if channels < 0 || channels == 2 || channels > 4 {
		s.Fail("channels must be 0, 1, 3 or 4, not %d", channels)
	}
	if ratio := s.Attr.Int("ratio"); s.Attr.Has("ratio") && !slices.Contains([]int{1, 2, 4, 8}, ratio) {
		s.Fail("ratio must be 1, 2, 4 or 8, not %d", ratio)
	}
	if method := s.Attr.String("dct_method"); method != "" && method != "INTEGER_FAST" && method != "INTEGER_ACCURATE" {
		s.Fail("dct_method must be INTEGER_FAST, INTEGER_ACCURATE or empty, not %q", method)
	}
	dims := tensor.Shape{tensor.Unknown, tensor.Unknown, cmp.Or(channels, tensor.Unknown)}
	switch {
	case s.Op == "DecodeGif":
		dims = append(tensor.Shape{tensor.Unknown}, dims...)
	case s.Op == "DecodeAndCropJpeg":
		copy(dims, sizeInput(s, 1, 4)[2:])
	case s.Attr.Bool("expand_animations"): // the rank depends on the format
		return
	}
	s.Set(0, dims...)
}

// contents views input 0 as bytes, which must not be changed.
func contents(c *kernel.Context) []byte {
	text := kernel.In[string](c, 0)[0]
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// decode goes by the data's format and not by the op's name, as far as TensorFlow does.
func decode(c *kernel.Context) error {
	data := contents(c)
	for _, format := range []struct {
		name, magic string
		decode      func(*kernel.Context, []byte) error
	}{{"JPEG", "\xff\xd8\xff", decodeJPEG}, {"PNG", pngMagic, decodePNG}, {"GIF", "GIF8", decodeGIF}, {"BMP", "BM", decodeBMP}} {
		if !bytes.HasPrefix(data, []byte(format.magic)) {
			continue
		}
		if c.Op != "DecodeImage" && (c.Op == "DecodeBmp") != (format.name == "BMP") || len(c.Inputs) > 1 && format.name != "JPEG" {
			return status.Invalidf("this op cannot decode a %s image; DecodeImage can", format.name)
		}
		err := format.decode(c, data)
		if coded := new(status.Error); err != nil && !errors.As(err, &coded) {
			return status.Invalidf("cannot decode the %s image: %w", format.name, err)
		}
		return cmp.Or(err, c.Interrupted())
	}
	return status.Invalidf("the %d bytes are not a JPEG, PNG, GIF or BMP image", len(data))
}

// admitImage refuses to decode an image that has too many pixels, or needs too much working memory.
func admitImage(c *kernel.Context, pixels, workingBytes int) error {
	if err := c.Limits.Check(limits.ImagePixels, pixels, "the image"); err != nil {
		return err
	}
	return c.Admit(workingBytes)
}

// allocImage makes the output for an image of these dimensions.
func allocImage(c *kernel.Context, dims ...int) (*tensor.Tensor, error) {
	if c.Op == "DecodeGif" && len(dims) == 3 {
		dims = append([]int{1}, dims...)
	}
	return c.Alloc(0, dims...)
}

// byteImage lets fill write 8-bit samples, which become the output in its own type.
func byteImage(c *kernel.Context, fill func(pixels []byte) error, dims ...int) error {
	out, err := allocImage(c, dims...)
	if err != nil {
		return err
	}
	if out.DType() == tensor.Uint8 {
		return fill(out.Bytes())
	}
	pixels := make([]byte, out.Len())
	if err := fill(pixels); err != nil {
		return err
	}
	if out.DType() == tensor.Uint16 {
		scaleSamples(tensor.Data[uint16](out), pixels, 256)
	} else {
		scaleSamples(tensor.Data[float32](out), pixels, 1.0/math.MaxUint8)
	}
	return nil
}

func scaleSamples[To, From tensor.Real](dst []To, samples []From, factor To) {
	for i, sample := range samples {
		dst[i] = To(sample) * factor
	}
}

func decodeJPEG(c *kernel.Context, data []byte) error {
	d, err := jpeg.NewDecoder(data)
	if err != nil {
		return err
	}
	o := jpeg.Options{Ratio: 1, Smooth: true, MinFraction: 1, Team: c.Team}
	if c.Attr.Has("ratio") {
		o.Ratio, o.Smooth, o.Accurate = c.Attr.Int("ratio"), c.Attr.Bool("fancy_upscaling"), c.Attr.String("dct_method") == "INTEGER_ACCURATE"
		o.Recover, o.MinFraction = c.Attr.Bool("try_recover_truncated"), c.Attr.Float("acceptable_fraction")
	}
	height, width, components := d.Size(o.Ratio)
	if o.Channels = cmp.Or(wantedChannels(c.Node), min(components, 3)); o.Channels > 3 {
		return errors.New("it cannot give 4 channels")
	}
	if o.Height, o.Width = height, width; len(c.Inputs) > 1 {
		window := c.Ints(1)
		o.Top, o.Left, o.Height, o.Width = window[0], window[1], window[2], window[3]
		if o.Height == 0 || o.Width == 0 || o.Height > height-o.Top || o.Width > width-o.Left {
			return fmt.Errorf("window %v is empty or leaves its %d rows and %d columns", window, height, width)
		}
	}
	if err := admitImage(c, tensor.MulDims(height, width), tensor.ToInt(d.WorkingBytes())); err != nil {
		return err
	}
	return byteImage(c, func(pixels []byte) error { return d.Decode(pixels, o) }, o.Height, o.Width, o.Channels)
}

func jpegSizeShape(s *kernel.Shapes) {
	s.Scalars(0)
	s.Set(0, 3)
}

func jpegSize(c *kernel.Context) error {
	d, err := jpeg.NewDecoder(contents(c))
	if err != nil {
		return status.Invalidf("cannot read the JPEG header: %w", err)
	}
	height, width, components := d.Size(1)
	storeInts(c.Out(0), height, width, components)
	return nil
}

// decodeBMP reads uncompressed images. Like TensorFlow, it takes 8-bit samples as grey and ignores any palette.
func decodeBMP(c *kernel.Context, data []byte) error {
	const headerSize = 32
	if len(data) < headerSize {
		return errors.New("the header is incomplete")
	}
	field := func(offset int) int { return int(int32(binary.LittleEndian.Uint32(data[offset:]))) }
	start, width, signedHeight, depth := field(10), field(18), field(22), int(binary.LittleEndian.Uint16(data[28:]))/8
	height, stride := max(signedHeight, -signedHeight), tensor.AddDims(tensor.MulDims(width, depth), 3)&^3
	channels := cmp.Or(wantedChannels(c.Node), depth)
	switch {
	case depth != 1 && depth != 3 && depth != 4:
		return fmt.Errorf("pixels of %d bytes are not supported", depth)
	case wantedChannels(c.Node) == 1:
		return errors.New("channels must be 0, 3 or 4")
	case width <= 0 || height <= 0 || tensor.AddDims(start, tensor.MulDims(height, stride)) != len(data):
		return fmt.Errorf("%dx%d pixels from offset %d do not match its %d bytes", width, height, start, len(data))
	}
	if err := admitImage(c, height*width, 0); err != nil {
		return err
	}
	return byteImage(c, func(pixels []byte) error {
		for y := range height {
			row := data[start+y*stride:]
			if signedHeight > 0 { // stored from the bottom up
				row = data[start+(height-1-y)*stride:]
			}
			for stored := range slices.Chunk(row[:width*depth], depth) {
				rgba := [4]byte{stored[min(2, depth-1)], stored[min(1, depth-1)], stored[0], math.MaxUint8}
				if depth == 4 {
					rgba[3] = stored[3]
				}
				pixels = pixels[copy(pixels, rgba[:channels]):]
			}
		}
		return nil
	}, height, width, channels)
}
