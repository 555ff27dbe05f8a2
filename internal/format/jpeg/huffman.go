package jpeg

import (
	"cmp"
	"slices"
)

const maxCodeLength = 16

// codebook is a Huffman table as a file holds it: the number of codes of each length, and their symbols.
type codebook struct {
	counts  [maxCodeLength]byte
	symbols []byte
}

// each visits the codes in order, and reports whether they fit their lengths.
func (b *codebook) each(visit func(index, code, length int)) bool {
	index, code := 0, 0
	for i, count := range b.counts {
		if code+int(count) > 2<<i {
			return false
		}
		for range count {
			visit(index, code, i+1)
			index, code = index+1, code+1
		}
		code <<= 1
	}
	return true
}

// The classes of Huffman table.
const (
	classDC = iota
	classAC
)

// Symbols of AC tables with a meaning of their own.
const (
	endOfBlock   = 0x00
	sixteenZeros = 0xf0
)

// typicalCodebook returns a table from annex K of the standard: 0 for luminance, 1 for chrominance.
func typicalCodebook(class, table int) *codebook {
	if class == classDC {
		counts := [2][maxCodeLength]byte{{0, 1, 5, 1, 1, 1, 1, 1, 1}, {0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1}}
		return &codebook{counts[table], []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}
	}
	b := [2]codebook{{
		[maxCodeLength]byte{0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125},
		[]byte("\x01\x02\x03\x00\x04\x11\x05\x12\x21\x31\x41\x06\x13\x51\x61\x07\x22\x71\x14\x32\x81\x91\xa1\x08" +
			"\x23\x42\xb1\xc1\x15\x52\xd1\xf0\x24\x33\x62\x72\x82"),
	}, {
		[maxCodeLength]byte{0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119},
		[]byte("\x00\x01\x02\x03\x11\x04\x05\x21\x31\x06\x12\x41\x51\x07\x61\x71\x13\x22\x32\x81\x08\x14\x42\x91" +
			"\xa1\xb1\xc1\x09\x23\x33\x52\xf0\x15\x62\x72\xd1\x0a\x16\x24\x34\xe1\x25\xf1"),
	}}[table]
	for symbol := range 256 { // all others take the longest codes, in order
		if size := symbol & 15; size >= 1 && size <= 10 && !slices.Contains(b.symbols, byte(symbol)) {
			b.symbols = append(b.symbols, byte(symbol))
		}
	}
	return &b
}

// fittedCodebook returns a Huffman code for symbols with these frequencies.
func fittedCodebook(frequencies *[256]int) *codebook {
	type tree struct {
		weight int
		leaves []int
	}
	const reserved = 256 // takes the code of all ones, which no symbol may have
	var depths [reserved + 1]int
	for floor := 1; floor == 1 || slices.Max(depths[:]) > maxCodeLength; floor *= 2 { // flatten until short enough
		clear(depths[:])
		forest := []tree{{0, []int{reserved}}}
		for symbol, frequency := range frequencies {
			if frequency > 0 {
				forest = append(forest, tree{max(frequency, floor), []int{symbol}})
			}
		}
		for ; len(forest) > 1; forest = forest[1:] {
			slices.SortStableFunc(forest, func(a, b tree) int { return cmp.Compare(a.weight, b.weight) })
			forest[1] = tree{forest[0].weight + forest[1].weight, append(forest[1].leaves, forest[0].leaves...)}
			for _, leaf := range forest[1].leaves {
				depths[leaf]++
			}
		}
	}
	b := new(codebook)
	for length := 1; length <= maxCodeLength; length++ {
		for symbol, depth := range depths[:reserved] {
			if depth == length {
				b.counts[length-1]++
				b.symbols = append(b.symbols, byte(symbol))
			}
		}
	}
	return b
}

const lookahead = 9

// decodingTable finds short codes by look-up, and long ones by comparison.
type decodingTable struct {
	short   [1 << lookahead]uint16 // length<<8 | symbol, or 0
	end     [maxCodeLength + 1]int // one past the last code of each length
	offset  [maxCodeLength + 1]int // from a code to its symbol's index
	symbols []byte
}

// newDecodingTable returns nil if the codebook is not a prefix code.
func newDecodingTable(b *codebook) *decodingTable {
	t := &decodingTable{symbols: b.symbols}
	valid := b.each(func(index, code, length int) {
		t.end[length], t.offset[length] = code+1, index-code
		if spare := lookahead - length; spare >= 0 {
			for i := range 1 << spare {
				t.short[code<<spare|i] = uint16(length)<<8 | uint16(b.symbols[index])
			}
		}
	})
	if !valid {
		return nil
	}
	return t
}

// bitReader reads entropy-coded data. From the next marker on it gives zeros.
type bitReader struct {
	data    []byte
	buffer  uint64 // the next bits, at the top
	count   int    // of bits in buffer
	padding int    // how many zeros were made up
}

// exhausted reports whether made-up bits have been read.
func (r *bitReader) exhausted() bool { return r.count < r.padding }

func (r *bitReader) fill() {
	for ; r.count <= 56; r.count += 8 {
		switch data := r.data; {
		case len(data) > 0 && data[0] != 0xff:
			r.buffer |= uint64(data[0]) << (56 - r.count)
			r.data = data[1:]
		case len(data) > 1 && data[1] == 0:
			r.buffer |= 0xff << (56 - r.count)
			r.data = data[2:]
		default:
			r.padding += 8
		}
	}
}

// bits reads at most 16 bits.
func (r *bitReader) bits(n int) int {
	if r.count < n {
		r.fill()
	}
	value := int(r.buffer >> 1 >> ((63 - n) & 63))
	r.buffer <<= n & 63
	r.count -= n
	return value
}

// signed reads a value of a size category.
func (r *bitReader) signed(size int) int {
	value := r.bits(size)
	if value < 1<<size>>1 {
		value -= 1<<size - 1
	}
	return value
}

// symbol reads a code. One that the table lacks reads as 0, so that a damaged image still decodes.
func (r *bitReader) symbol(t *decodingTable) int {
	if r.count < maxCodeLength {
		r.fill()
	}
	if entry := t.short[r.buffer>>(64-lookahead)]; entry != 0 {
		r.buffer <<= entry >> 8 & 63
		r.count -= int(entry >> 8)
		return int(entry & 0xff)
	}
	for length := lookahead + 1; length <= maxCodeLength; length++ {
		if int(r.buffer>>(64-length)) < t.end[length] {
			return int(t.symbols[r.bits(length)+t.offset[length]])
		}
	}
	r.bits(maxCodeLength)
	return 0
}
