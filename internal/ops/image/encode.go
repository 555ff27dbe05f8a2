package image

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/runnel-ml/runnel/internal/format/jpeg"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func encodeJPEGShape(s *kernel.Shapes) {
	channels := s.Rank(0, 3)[2]
	if s.NumInputs() > 1 {
		s.Scalars(1)
	}
	switch format := s.Attr.String("format"); {
	case channels < 0:
	case channels != 1 && channels != 3:
		s.Fail("the image must have 1 or 3 channels, not %d", channels)
	case format != "" && (format == "rgb") != (channels == 3):
		s.Fail("format %s does not have %d channels", format, channels)
	}
	s.Set(0)
}

func encodeJPEG(c *kernel.Context) error {
	settings := jpeg.Settings{Subsample: true, DensityX: 300, DensityY: 300}
	if len(c.Inputs) > 1 {
		settings.Quality = c.Int(1)
	} else {
		settings = jpeg.Settings{
			Quality: c.Attr.Int("quality"), Subsample: c.Attr.Bool("chroma_downsampling"),
			Progressive: c.Attr.Bool("progressive"), Optimize: c.Attr.Bool("optimize_size"),
			DensityX: uint16(c.Attr.Int("x_density")), DensityY: uint16(c.Attr.Int("y_density")),
			Metric: c.Attr.String("density_unit") == "cm", XMP: c.Attr.String("xmp_metadata"),
		}
	}
	if settings.Quality < 0 || settings.Quality > 100 {
		return status.Invalidf("the quality must be in [0, 100], but is %d", settings.Quality)
	}
	image := c.In(0)
	data, err := jpeg.Encode(image.Bytes(), image.Dim(0), image.Dim(1), image.Dim(2), settings)
	if err != nil {
		return status.Invalidf("cannot encode the image as JPEG: %w", err)
	}
	kernel.Out[string](c, 0)[0] = string(data)
	return nil
}

func encodePNGShape(s *kernel.Shapes) {
	if level := s.Attr.Int("compression"); level < zlib.DefaultCompression || level > zlib.BestCompression {
		s.Fail("compression must be in [-1, 9], but is %d", level)
	}
	if dims, ok := s.MinRank(0, 3); ok {
		if slices.Contains(dims, 0) || dims[len(dims)-1] > 4 {
			s.Fail("the images must not be empty, and have at most 4 channels, but have shape %v", dims)
		}
		s.Set(0, dims[:len(dims)-3]...)
	}
}

// encodePNG writes the chunks itself, since image/png cannot write grey with alpha, and drops alpha that is opaque.
func encodePNG(c *kernel.Context) error {
	images, out := c.In(0), kernel.Out[string](c, 0)
	height, width, channels := images.Dim(-3), images.Dim(-2), images.Dim(-1)
	samples, sampleSize := images.Bytes(), images.DType().Size()
	if images.DType() == tensor.Uint16 {
		samples, _ = binary.Append(nil, binary.BigEndian, tensor.Data[uint16](images))
	}
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(width)), uint32(height))
	header = append(header, byte(8*sampleSize), []byte{1: 0, pngAlpha, pngColor, pngColor | pngAlpha}[channels], 0, 0, 0)
	size := len(samples) / len(out)
	for i := range out {
		if err := c.Interrupted(); err != nil {
			return err
		}
		compressed, err := compressRows(samples[i*size:][:size], size/height, channels*sampleSize, c.Attr.Int("compression"))
		if err != nil {
			return err
		}
		const largestChunk = 1 << 30
		file := appendChunk([]byte(pngMagic), "IHDR", header)
		for part := range slices.Chunk(compressed, largestChunk) {
			file = appendChunk(file, "IDAT", part)
		}
		out[i] = string(appendChunk(file, "IEND", nil))
	}
	return nil
}

// compressRows deflates each sample's difference from the one to its left.
func compressRows(samples []byte, rowSize, pixelSize, level int) ([]byte, error) {
	const subtractLeft = 1
	var compressed bytes.Buffer
	w, err := zlib.NewWriterLevel(&compressed, level)
	if err != nil {
		return nil, err
	}
	line := []byte{subtractLeft}
	for row := range slices.Chunk(samples, rowSize) {
		line = append(line[:1], row...)
		for i, left := range row[:rowSize-pixelSize] {
			line[1+pixelSize+i] -= left
		}
		if _, err := w.Write(line); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return compressed.Bytes(), err
}

func appendChunk(file []byte, kind string, content []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(content)))
	start := len(file)
	file = append(append(file, kind...), content...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
}
