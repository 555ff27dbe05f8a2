package jpeg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// scan is one pass over some components: all their coefficients or, if progressive, some bits of some.
type scan struct {
	bitReader
	members     []*component
	tables      [4][2]*decodingTable // by member and class
	first, last int                  // the band of coefficients
	shift       int                  // the lowest bit that is coded
	predictions [4]int16
	emptyRun    int // how many more blocks have no new coefficient in the band
	readBlock   func(member int, b *block)
}

func (d *Decoder) newScan() (*scan, error) {
	header := d.scanHeader
	if len(header) < 6 || len(header) != 4+2*int(header[0]) || int(header[0]) > len(d.components) {
		return nil, errors.New("a scan header is malformed")
	}
	band := header[len(header)-3:]
	s := &scan{bitReader: bitReader{data: d.data}, first: int(band[0]), last: int(band[1]), shift: int(band[2] & 15)}
	refining := band[2]>>4 != 0
	switch {
	case !d.progressive:
		s.first, s.last, s.shift, s.readBlock = 0, blockSize-1, 0, s.sequential
	case s.first > s.last || s.last >= blockSize || s.shift > 13 || s.first == 0 && s.last > 0 || s.first > 0 && header[0] > 1:
		return nil, errors.New("a progressive scan has an invalid band")
	case s.first == 0 && refining:
		s.readBlock = s.refineDC
	case s.first == 0:
		s.readBlock = s.startDC
	case refining:
		s.readBlock = s.refineAC
	default:
		s.readBlock = s.startAC
	}
	needs := [2]bool{classDC: !d.progressive || s.first == 0 && !refining, classAC: s.last > 0}
	for entry := range slices.Chunk(header[1:len(header)-3], 2) {
		c, err := d.joinScan(s, entry[0])
		if err != nil {
			return nil, err
		}
		for class, index := range []byte{entry[1] >> 4, entry[1] & 15} {
			if s.tables[len(s.members)][class] = d.table(class, int(index)); needs[class] && s.tables[len(s.members)][class] == nil {
				return nil, fmt.Errorf("a scan needs Huffman table %d, which is missing", index)
			}
		}
		s.members = append(s.members, c)
	}
	return s, nil
}

// joinScan finds a component that is not yet in the scan, and fixes its quantizer.
func (d *Decoder) joinScan(s *scan, id byte) (*component, error) {
	for i := range d.components {
		if c := &d.components[i]; c.id == id && !slices.Contains(s.members, c) {
			if c.quantizer = cmp.Or(c.quantizer, d.quantizers[c.table]); c.quantizer == nil {
				return nil, fmt.Errorf("quantization table %d is missing", c.table)
			}
			return c, nil
		}
	}
	return nil, fmt.Errorf("a scan names component %d, which the frame lacks", id)
}

// table returns a Huffman table or nil. Frames of Motion JPEG leave out the typical ones.
func (d *Decoder) table(class, index int) *decodingTable {
	if index >= len(d.tables[class]) {
		return nil
	}
	if d.tables[class][index] == nil && index < 2 {
		d.tables[class][index] = newDecodingTable(typicalCodebook(class, index))
	}
	return d.tables[class][index]
}

// readScan reads a scan's data, and returns how many rows of the image come before the file ends.
// Units whose data is missing stay as they are.
func (d *Decoder) readScan(s *scan) (rows int) {
	defer func() { d.data = s.data }()
	across, down := d.scanUnits(s.members)
	for unit := range across * down {
		if d.interval > 0 && unit > 0 && unit%d.interval == 0 {
			s.restart()
		}
		if !s.exhausted() {
			eachBlock(s.members, unit%across, unit/across, s.readBlock)
		}
		if s.exhausted() && len(s.data) < 2 {
			if len(s.members) == 1 {
				return unit / across * blockSide
			}
			return unit / across * blockSide * d.maxV
		}
	}
	return d.height
}

// restart moves past a restart marker. At any other marker the scan has no more data.
func (s *scan) restart() {
	s.predictions, s.emptyRun = [4]int16{}, 0
	switch rest := skipToMarker(s.data); {
	case len(rest) == 0:
		s.bitReader = bitReader{padding: 1}
	case rest[0]&^7 == markerRestart:
		s.bitReader = bitReader{data: rest[1:]}
	default:
		s.bitReader = bitReader{data: s.data[len(s.data)-len(rest)-1:], padding: 1}
	}
}

func (s *scan) startDC(member int, b *block) {
	s.predictions[member] += int16(s.signed(s.symbol(s.tables[member][classDC]) & 15))
	b[0] = s.predictions[member] << s.shift
}

func (s *scan) refineDC(_ int, b *block) { b[0] |= int16(s.bits(1) << s.shift) }

func (s *scan) sequential(member int, b *block) {
	s.startDC(member, b)
	table := s.tables[member][classAC]
	for k := 1; k < blockSize; k++ {
		symbol := s.symbol(table)
		if k += symbol >> 4; symbol&15 != 0 {
			b[zigzag[min(k, blockSize-1)]] = int16(s.signed(symbol & 15))
		} else if symbol != sixteenZeros {
			return
		}
	}
}

// nextAC reads a run of zeros and the size of what follows. At the end of the band it starts an empty run.
func (s *scan) nextAC() (zeros, size int) {
	symbol := s.symbol(s.tables[0][classAC])
	if zeros, size = symbol>>4, symbol&15; size == 0 && symbol != sixteenZeros {
		s.emptyRun = 1<<zeros + s.bits(zeros)
	}
	return zeros, size
}

func (s *scan) startAC(_ int, b *block) {
	for k := s.first; k <= s.last && s.emptyRun == 0; k++ {
		zeros, size := s.nextAC()
		if k += zeros; size != 0 {
			b[zigzag[min(k, blockSize-1)]] = int16(s.signed(size) << s.shift)
		}
	}
	s.emptyRun = max(s.emptyRun-1, 0)
}

func (s *scan) refineAC(_ int, b *block) {
	for k := s.first; k <= s.last; k++ {
		var zeros, size int
		if s.emptyRun == 0 {
			zeros, size = s.nextAC()
		}
		if s.emptyRun > 0 {
			s.emptyRun--
			s.correct(b, k, blockSize)
			return
		}
		value := 0
		if size != 0 {
			value = (2*s.bits(1) - 1) << s.shift
		}
		if k = s.correct(b, k, zeros); value != 0 {
			b[zigzag[min(k, blockSize-1)]] = int16(value)
		}
	}
}

// correct adds a bit to each nonzero coefficient from k on. It passes so many zeros, and returns the place of the next.
func (s *scan) correct(b *block, k, zeros int) int {
	for bit := int16(1) << s.shift; k <= s.last; k++ {
		switch value := &b[zigzag[k]]; {
		case *value == 0:
			if zeros--; zeros < 0 {
				return k
			}
		case s.bits(1) == 0 || *value&bit != 0:
		case *value > 0:
			*value += bit
		default:
			*value -= bit
		}
	}
	return k
}
