package image

import (
	"bytes"
	"cmp"
	"encoding/binary"
	goimage "image"
	"image/color"
	"image/png"
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const pngMagic = "\x89PNG\r\n\x1a\n"

// The bits of a PNG's colour type.
const (
	pngPalette = 1 << iota
	pngColor
	pngAlpha
)

// pngTraits is what image/png does not tell of a file, but decides TensorFlow's samples.
type pngTraits struct {
	depth, colorType byte
	transparency     bool    // there is a tRNS chunk
	gamma            float64 // of the encoding
}

// traitsOf reads the chunks before the pixels of a file whose header is valid.
func traitsOf(data []byte) pngTraits {
	const framing, gammaUnit, srgbGamma = 12, 1e5, 0.45455
	t, srgb := pngTraits{gamma: 1}, false
	for data = data[len(pngMagic):]; len(data) >= framing && string(data[4:8]) != "IDAT"; {
		size := binary.BigEndian.Uint32(data)
		if uint64(size) > uint64(len(data)-framing) {
			break
		}
		switch kind, content := string(data[4:8]), data[8:8+size]; {
		case kind == "IHDR" && size > 9:
			t.depth, t.colorType = content[8], content[9]
		case kind == "tRNS":
			t.transparency = true
		case kind == "sRGB":
			t.gamma, srgb = srgbGamma, true
		case kind == "gAMA" && size == 4 && !srgb:
			t.gamma = cmp.Or(float64(binary.BigEndian.Uint32(content))/gammaUnit, 1)
		}
		data = data[framing+size:]
	}
	return t
}

func (t pngTraits) channels() int {
	count := 1
	if t.colorType&pngColor != 0 {
		count = 3
	}
	if t.colorType&pngAlpha != 0 || t.colorType&pngPalette != 0 && t.transparency {
		count++
	}
	return count
}

// greyMixer returns libpng's weighing of 16-bit red, green and blue, which is in linear light if the file gives a gamma.
func (t pngTraits) greyMixer() func(r, g, b uint16) uint16 {
	step, rounding := uint32(0x101), uint32(1<<14)
	if t.depth > 8 {
		step = 1
	}
	top, linear := float64(math.MaxUint16/step), math.Abs(t.gamma-1) <= 0.05
	if linear && t.depth <= 8 {
		rounding = 0
	}
	power := func(x uint32, exponent float64) uint32 {
		if linear {
			return x
		}
		return uint32(math.Round(top * math.Pow(float64(x)/top, exponent)))
	}
	return func(r, g, b uint16) uint16 {
		if r == g && g == b {
			return r
		}
		light := func(x uint16) uint32 { return power(uint32(x)/step, 1/t.gamma) }
		return uint16(step * power((9797*light(r)+19234*light(g)+3737*light(b)+rounding)>>15, t.gamma))
	}
}

// paletteOf returns an image's colours, with alpha that is not premultiplied.
func paletteOf(m *goimage.Paletted) (colors [256][4]byte) {
	for i, entry := range m.Palette {
		c := color.NRGBAModel.Convert(entry).(color.NRGBA)
		colors[i] = [4]byte{c.R, c.G, c.B, c.A}
	}
	return colors
}

// pixelReader returns the 16-bit RGBA of each pixel, counted along the rows, of an image from image/png.
func pixelReader(decoded goimage.Image) func(i int) [4]uint16 {
	widen := func(p []byte) [4]uint16 {
		return [4]uint16{0x101 * uint16(p[0]), 0x101 * uint16(p[1]), 0x101 * uint16(p[2]), 0x101 * uint16(p[3])}
	}
	switch m := decoded.(type) {
	case *goimage.RGBA: // only ever opaque
		return func(i int) [4]uint16 { return widen(m.Pix[4*i:]) }
	case *goimage.NRGBA:
		return func(i int) [4]uint16 { return widen(m.Pix[4*i:]) }
	case *goimage.Paletted:
		colors := paletteOf(m)
		return func(i int) [4]uint16 { return widen(colors[m.Pix[i]][:]) }
	}
	width := decoded.Bounds().Dx()
	if m, ok := decoded.(*goimage.NRGBA64); ok {
		return func(i int) [4]uint16 {
			c := m.NRGBA64At(i%width, i/width)
			return [4]uint16{c.R, c.G, c.B, c.A}
		}
	}
	opaque := decoded.(goimage.RGBA64Image)
	return func(i int) [4]uint16 {
		c := opaque.RGBA64At(i%width, i/width)
		return [4]uint16{c.R, c.G, c.B, c.A}
	}
}

func decodePNG(c *kernel.Context, data []byte) error {
	size, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return err
	}
	t := traitsOf(data)
	area := tensor.MulDims(size.Height, size.Width)
	const spareRows = 4 // two in the decoder, and one of 16-bit samples
	if err := admitImage(c, area, tensor.MulDims(tensor.AddDims(size.Height, spareRows), size.Width, 4, max(int(t.depth)/8, 1))); err != nil {
		return err
	}
	channels := cmp.Or(wantedChannels(c.Node), t.channels())
	out, err := allocImage(c, size.Height, size.Width, channels)
	if err != nil {
		return err
	}
	decoded, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return err
	}
	pixelAt, grey, samples := pixelReader(decoded), t.greyMixer(), make([]uint16, size.Width*channels)
	// TensorFlow adds alpha as the largest stored value, even where it widens the samples to 8 bits.
	faintAlpha := t.depth < 8 && !t.transparency
	for y := range size.Height {
		for x := range size.Width {
			p := pixelAt(y*size.Width + x)
			if faintAlpha {
				p[3] = 0x101 * (1<<t.depth - 1)
			}
			if channels < 3 {
				p[0], p[1] = grey(p[0], p[1], p[2]), p[3]
			}
			for i, sample := range p[:channels] {
				samples[x*channels+i] = sample
			}
		}
		storeSamples(out, y*len(samples), samples)
	}
	return nil
}

// storeSamples writes 16-bit samples to a tensor from an offset on.
func storeSamples(out *tensor.Tensor, offset int, samples []uint16) {
	switch out.DType() {
	case tensor.Uint8:
		row := out.Bytes()[offset:]
		for i, sample := range samples {
			row[i] = byte(sample >> 8)
		}
	case tensor.Uint16:
		copy(tensor.Data[uint16](out)[offset:], samples)
	default:
		scaleSamples(tensor.Data[float32](out)[offset:], samples, 1.0/math.MaxUint16)
	}
}
