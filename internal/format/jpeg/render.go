package jpeg

import (
	"cmp"
)

// plane is a component's samples.
type plane struct {
	samples        []byte
	stride, height int
	across, down   int // how many pixels a sample covers
	first, last    int // the columns that interpolation may read
	smooth         bool
}

// newPlane transforms the blocks of a component that the window needs.
func (d *Decoder) newPlane(c *component, o Options) *plane {
	// In a reduced image a subsampled component is reduced less, rather than enlarged afterwards.
	side, across, down := blockSide/o.Ratio, d.maxH/c.h, d.maxV/c.v
	for side < blockSide && across%2 == 0 && down%2 == 0 {
		side, across, down = 2*side, across/2, down/2
	}
	height, width, _ := d.Size(o.Ratio)
	p := &plane{
		samples: make([]byte, len(c.blocks)*side*side), stride: c.stride * side, height: ceilDiv(height, down),
		across: across, down: down, last: (o.Left + o.Width - 1) / across,
	}
	// A window's edges are treated as the image's, once the left one is moved out to that of a unit.
	p.first = o.Left / across / (c.h * side) * c.h * side
	p.smooth = o.Smooth && o.Ratio < blockSide && max(across, down) == 2 && (across == 1 || width > 2*across && p.last > p.first)
	top, bottom := max(o.Top/down-1, 0)/side, min((o.Top+o.Height)/down+1, p.height-1)/side
	quantizer := cmp.Or(c.quantizer, new([blockSize]uint16)) // a truncated file may never reach a component
	o.Team.For(bottom-top+1, 8*blockSize*c.stride, func(lo, hi int) {
		inverse := newInverse(quantizer, side, o.Accurate)
		for y := top + lo; y < top+hi; y++ {
			for x := p.first / side; x <= p.last/side; x++ {
				inverse(p.samples[(y*p.stride+x)*side:], p.stride, &c.blocks[y*c.stride+x])
			}
		}
	})
	return p
}

// row returns a row of the image's full width, of which the window's part is valid. It may use buffer.
func (p *plane) row(y int, buffer []byte) []byte {
	near := p.samples[y/p.down*p.stride:][:p.last+1]
	if !p.smooth {
		if p.across == 1 {
			return near
		}
		for x := p.first; x <= p.last; x++ {
			for i := range p.across {
				buffer[x*p.across+i] = near[x]
			}
		}
		return buffer
	}
	// A pixel takes 3/4 of its own sample and 1/4 of the next. Neighbours round differently, to avoid a bias.
	far, evenBias, oddBias := near, 4, 8
	if p.down == 2 {
		far, evenBias, oddBias = p.samples[min(max(y/2+y%2*2-1, 0), p.height-1)*p.stride:][:len(near)], 8, 7
	}
	column := func(x int) int { return 3*int(near[x]) + int(far[x]) }
	if p.across == 1 {
		for x := p.first; x <= p.last; x++ {
			buffer[x] = byte((column(x) + 1 + y%2) >> 2)
		}
		return buffer
	}
	left, middle := column(p.first), column(p.first)
	for x := p.first; x <= p.last; x++ {
		right := column(min(x+1, p.last))
		buffer[2*x], buffer[2*x+1] = byte((3*middle+left+evenBias)>>4), byte((3*middle+right+oddBias)>>4)
		left, middle = middle, right
	}
	return buffer
}

// isLumaChroma reports whether the first three components are YCbCr, going by the conventions of JFIF and Adobe.
func (d *Decoder) isLumaChroma() bool {
	switch c := d.components; {
	case len(c) != 3:
		return len(c) == 4 && d.transform != 0
	case d.jfif:
		return true
	case d.adobe:
		return d.transform != 0
	default:
		return c[0].id != 'R' || c[1].id != 'G' || c[2].id != 'B'
	}
}

func (d *Decoder) render(pixels []byte, o Options) {
	needed, lumaChroma := d.components, d.isLumaChroma()
	if o.Channels == 1 && lumaChroma {
		needed = needed[:1]
	}
	planes := make([]*plane, len(needed))
	for i := range needed {
		planes[i] = d.newPlane(&needed[i], o)
	}
	o.Team.For(o.Height, 8*o.Width*len(planes), func(lo, hi int) {
		const overhang = 4 // the most pixels that a sample covers
		size := o.Left + o.Width + overhang
		buffers, rows := make([]byte, size*len(planes)), make([][]byte, len(planes))
		for y := lo; y < hi; y++ {
			for i, p := range planes {
				rows[i] = p.row(o.Top+y, buffers[i*size:])[o.Left:][:o.Width]
			}
			out := pixels[y*o.Width*o.Channels:][:o.Width*o.Channels]
			convertRow(out, rows, lumaChroma)
			if len(rows) == 4 {
				applyBlack(out, rows[3], lumaChroma, d.adobe)
			}
		}
	})
}

// Colour conversion is JFIF's, with factors of 16 fractional bits.
const half = 1 << 15

func luma(r, g, b byte) byte {
	return byte((19595*int32(r) + 38470*int32(g) + 7471*int32(b) + half) >> 16)
}

// convertRow interleaves components as grey or RGB.
func convertRow(out []byte, rows [][]byte, lumaChroma bool) {
	first, second, third := rows[0], rows[min(1, len(rows)-1)], rows[min(2, len(rows)-1)]
	switch grey := len(out) == len(first); {
	case grey && len(rows) == 1:
		copy(out, first)
	case grey:
		for x := range out {
			out[x] = luma(first[x], second[x], third[x])
		}
	case lumaChroma:
		second, third = second[:len(first)], third[:len(first)]
		for x := range first {
			y, cb, cr, rgb := int32(first[x]), int32(second[x])-128, int32(third[x])-128, (*[3]byte)(out[3*x:])
			rgb[0] = clampByte(y + (91881*cr+half)>>16)
			rgb[1] = clampByte(y + (half-22554*cb-46802*cr)>>16)
			rgb[2] = clampByte(y + (116130*cb+half)>>16)
		}
	default:
		for x := range first {
			out[3*x], out[3*x+1], out[3*x+2] = first[x], second[x], third[x]
		}
	}
}

// applyBlack turns CMY into RGB. YCCK holds the complement of CMY, and Adobe's files store all four inks inverted.
func applyBlack(out, black []byte, lumaChroma, adobe bool) {
	for i, ink := range out {
		key := black[i/3]
		if lumaChroma == adobe {
			ink = ^ink
		}
		if !adobe {
			key = ^key
		}
		out[i] = byte(int(ink) * int(key) / 255)
	}
}
