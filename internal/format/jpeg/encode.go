package jpeg

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// Settings says how to encode an image.
type Settings struct {
	// Quality, from 0 to 100, scales the standard's quantization tables.
	Quality int
	// Subsample halves the width and height of the chroma components.
	Subsample bool
	// Progressive puts the blocks' means before their detail.
	Progressive bool
	// Optimize fits the Huffman tables to the image.
	Optimize bool
	// DensityX and DensityY are pixels per inch or, if Metric, per centimetre.
	DensityX, DensityY uint16
	Metric             bool
	// XMP is metadata to embed.
	XMP string
}

// typicalQuantizers is the tables for luminance and chrominance in annex K of the standard.
var typicalQuantizers = [2][blockSize]uint8{{
	16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55,
	14, 13, 16, 24, 40, 57, 69, 56, 14, 17, 22, 29, 51, 87, 80, 62,
	18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
	49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
}, {
	17, 18, 24, 47, 99, 99, 99, 99, 18, 21, 26, 66, 99, 99, 99, 99,
	24, 26, 56, 99, 99, 99, 99, 99, 47, 66, 99, 99, 99, 99, 99, 99,
	99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
	99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99, 99,
}}

func scaledQuantizer(table byte, quality int) *[blockSize]uint16 {
	percent := 200 - 2*quality
	if quality < 50 {
		percent = 5000 / max(quality, 1)
	}
	var q [blockSize]uint16
	for i, step := range typicalQuantizers[table] {
		q[i] = uint16(min(max((int(step)*percent+50)/100, 1), 255))
	}
	return &q
}

// encoder builds a file.
type encoder struct {
	frame
	out    []byte
	buffer uint64 // bits not yet in out, at the bottom
	count  int
}

const xmpPrefix = "http://ns.adobe.com/xap/1.0/\x00"

// Encode compresses rows of grey (1 channel) or RGB (3 channels) pixels.
func Encode(pixels []byte, height, width, channels int, s Settings) ([]byte, error) {
	if min(width, height) < 1 || max(width, height) > maxSide {
		return nil, fmt.Errorf("the size %dx%d is out of range", width, height)
	}
	if len(xmpPrefix)+len(s.XMP)+2 > math.MaxUint16 {
		return nil, fmt.Errorf("%d bytes of metadata do not fit a segment", len(s.XMP))
	}
	e := &encoder{frame: frame{width: width, height: height, maxH: 1, maxV: 1}, out: []byte{0xff, markerStart}}
	for i := range byte(channels) {
		e.components = append(e.components, component{id: i + 1, table: min(i, 1), h: 1, v: 1, quantizer: scaledQuantizer(min(i, 1), s.Quality)})
	}
	if s.Subsample && channels > 1 {
		e.maxH, e.maxV, e.components[0].h, e.components[0].v = 2, 2, 2, 2
	}
	e.allocate()
	var all []*component
	for i := range e.components {
		all = append(all, &e.components[i])
		e.transform(all[i], e.sampler(pixels, i))
	}
	e.writeHeaders(s)
	if s.Progressive {
		e.writeScan(all, 0, 0, true)
		for i := range all {
			e.writeScan(all[i:i+1], 1, blockSize-1, true)
		}
	} else {
		e.writeScan(all, 0, blockSize-1, s.Optimize)
	}
	return append(e.out, 0xff, markerEnd), nil
}

// sampler returns the samples of a component, with the image's edges repeated beyond it.
func (e *encoder) sampler(pixels []byte, index int) func(y, x int) int32 {
	const centre = 128<<16 + half - 1
	full := func(y, x int) int32 {
		p := pixels[(min(y, e.height-1)*e.width+min(x, e.width-1))*len(e.components):]
		switch {
		case len(e.components) == 1:
			return int32(p[0])
		case index == 0:
			return int32(luma(p[0], p[1], p[2]))
		case index == 1:
			return (half*int32(p[2]) - 11059*int32(p[0]) - 21709*int32(p[1]) + centre) >> 16
		}
		return (half*int32(p[0]) - 27439*int32(p[1]) - 5329*int32(p[2]) + centre) >> 16
	}
	if e.components[index].h == e.maxH {
		return full
	}
	return func(y, x int) int32 {
		y = min(y, (e.height-1)/2)
		return (full(2*y, 2*x) + full(2*y, 2*x+1) + full(2*y+1, 2*x) + full(2*y+1, 2*x+1) + 1 + int32(x%2)) >> 2
	}
}

// transform fills a component's blocks.
func (e *encoder) transform(c *component, sample func(y, x int) int32) {
	for i := range c.blocks {
		var columns [blockSide]line
		for y := range blockSide {
			var row line
			for x := range row {
				row[x] = sample(i/c.stride*blockSide+y, i%c.stride*blockSide+x) - 128
			}
			forward8(&row)
			for x, value := range row {
				columns[x][y] = descale(value, factorBits-passBits)
			}
		}
		for x := range columns {
			forward8(&columns[x])
			for y, value := range columns[x] {
				value, step := descale(value, factorBits+passBits), 8*int32(c.quantizer[y*blockSide+x])
				c.blocks[i][y*blockSide+x] = int16((value + int32(cmp.Compare(value, 0))*step/2) / step)
			}
		}
	}
}

func (e *encoder) writeSegment(marker byte, content []byte) {
	e.out = append(binary.BigEndian.AppendUint16(append(e.out, 0xff, marker), uint16(len(content)+2)), content...)
}

func appendWords(content []byte, a, b uint16) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(content, a), b)
}

func (e *encoder) writeHeaders(s Settings) {
	unit, kind := byte(1), byte(markerBaseline)
	if s.Metric {
		unit = 2
	}
	if s.Progressive {
		kind = markerProgressive
	}
	e.writeSegment(markerJFIF, append(appendWords(append([]byte("JFIF\x00\x01\x01"), unit), s.DensityX, s.DensityY), 0, 0))
	if s.XMP != "" {
		e.writeSegment(markerXMP, []byte(xmpPrefix+s.XMP))
	}
	header := append(appendWords([]byte{8}, uint16(e.height), uint16(e.width)), byte(len(e.components)))
	for i, c := range e.components {
		if header = append(header, c.id, byte(c.h<<4|c.v), c.table); i == int(c.table) {
			steps := []byte{c.table}
			for _, place := range zigzag {
				steps = append(steps, byte(c.quantizer[place]))
			}
			e.writeSegment(markerQuantizer, steps)
		}
	}
	e.writeSegment(kind, header)
}

// eachSymbol codes a band of coefficients. The low 4 bits of a symbol count the bits of extra that follow it.
func (e *encoder) eachSymbol(members []*component, first, last int, emit func(class int, table byte, symbol, extra int)) {
	var predictions [3]int16
	code := func(member int, b *block) {
		table, zeros := members[member].table, 0
		emitValue := func(class int, value int16) {
			emit(class, table, zeros<<4|bits.Len16(uint16(max(value, -value))), int(value+value>>15))
		}
		if first == 0 {
			emitValue(classDC, b[0]-predictions[member])
			predictions[member] = b[0]
		}
		for _, place := range zigzag[1 : last+1] {
			if b[place] == 0 {
				zeros++
				continue
			}
			for ; zeros >= 16; zeros -= 16 {
				emit(classAC, table, sixteenZeros, 0)
			}
			emitValue(classAC, b[place])
			zeros = 0
		}
		if zeros > 0 {
			emit(classAC, table, endOfBlock, 0)
		}
	}
	across, down := e.scanUnits(members)
	for unit := range across * down {
		eachBlock(members, unit%across, unit/across, code)
	}
}

func (e *encoder) writeScan(members []*component, first, last int, fitted bool) {
	var frequencies [2][2][256]int
	var codes [2][2][256]struct{ code, length int }
	e.eachSymbol(members, first, last, func(class int, table byte, symbol, _ int) { frequencies[table][class][symbol]++ })
	for i := range 4 {
		table, class := i/2, i%2
		if frequencies[table][class] == [256]int{} {
			continue
		}
		b := typicalCodebook(class, table)
		if fitted {
			b = fittedCodebook(&frequencies[table][class])
		}
		b.each(func(index, code, length int) {
			entry := &codes[table][class][b.symbols[index]]
			entry.code, entry.length = code, length
		})
		e.writeSegment(markerHuffman, slices.Concat([]byte{byte(class<<4 | table)}, b.counts[:], b.symbols))
	}
	header := []byte{byte(len(members))}
	for _, c := range members {
		header = append(header, c.id, c.table<<4|c.table)
	}
	e.writeSegment(markerScan, append(header, byte(first), byte(last), 0))
	e.eachSymbol(members, first, last, func(class int, table byte, symbol, extra int) {
		entry := codes[table][class][symbol]
		e.writeBits(entry.code, entry.length)
		e.writeBits(extra, symbol&15)
	})
	e.writeBits(-1, -e.count&7)
}

func (e *encoder) writeBits(value, count int) {
	e.buffer = e.buffer<<count | uint64(value&(1<<count-1))
	for e.count += count; e.count >= 8; e.count -= 8 {
		b := byte(e.buffer >> (e.count - 8))
		if e.out = append(e.out, b); b == 0xff {
			e.out = append(e.out, 0)
		}
	}
}
