package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Decoder reads one image.
type Decoder struct {
	frame
	data        []byte // what has not been read
	progressive bool
	jfif, adobe bool
	transform   byte // Adobe's: 0 for none, 1 for YCbCr, 2 for YCCK
	interval    int  // units between restart markers
	quantizers  [4]*[blockSize]uint16
	tables      [2][4]*decodingTable
	scanHeader  []byte // of the next scan, or nil
}

var errTruncated = errors.New("the data ends early")

// NewDecoder reads an image's headers.
func NewDecoder(data []byte) (*Decoder, error) {
	rest, found := bytes.CutPrefix(data, []byte{0xff, markerStart})
	if !found {
		return nil, errors.New("the start marker is missing")
	}
	d := &Decoder{data: rest}
	if err := d.readSegments(); err != nil {
		return nil, err
	}
	if d.scanHeader == nil || d.components == nil {
		return nil, errors.New("there is no image")
	}
	return d, nil
}

// Size returns the image's size, reduced by a ratio, and the number of its components.
func (d *Decoder) Size(ratio int) (height, width, components int) {
	return ceilDiv(d.height, ratio), ceilDiv(d.width, ratio), len(d.components)
}

// WorkingBytes returns how much memory Decode takes.
func (d *Decoder) WorkingBytes() (size int64) {
	const perBlock = 3 * blockSize // coefficients and samples
	across, down := d.units()
	for _, c := range d.components {
		size += int64(across*c.h) * int64(down*c.v) * perBlock
	}
	return size
}

// skipToMarker returns data from its next marker's code on, or nothing.
func skipToMarker(data []byte) []byte {
	for {
		_, data, _ = bytes.Cut(data, []byte{0xff})
		if len(data) == 0 || data[0] != 0 && data[0] != 0xff {
			return data
		}
	}
}

// readSegments reads up to the next scan's data, or to the end of the image.
func (d *Decoder) readSegments() (err error) {
	for d.scanHeader = nil; d.scanHeader == nil && err == nil; {
		if d.data = skipToMarker(d.data); len(d.data) == 0 {
			return errTruncated
		}
		marker := d.data[0]
		if marker == markerEnd {
			return nil
		}
		if d.data = d.data[1:]; marker&^7 == markerRestart || marker == 1 { // these have no content
			continue
		}
		if len(d.data) < 2 || int(binary.BigEndian.Uint16(d.data)) > len(d.data) {
			return errTruncated
		}
		end := max(int(binary.BigEndian.Uint16(d.data)), 2)
		err = d.readSegment(marker, d.data[2:end])
		d.data = d.data[end:]
	}
	return err
}

func (d *Decoder) readSegment(marker byte, content []byte) error {
	switch {
	case marker == markerScan:
		d.scanHeader = content
	case marker == markerHuffman:
		return d.readCodebooks(content)
	case marker == markerQuantizer:
		return d.readQuantizers(content)
	case marker >= markerBaseline && marker <= markerProgressive:
		d.progressive = marker == markerProgressive
		return d.readFrame(content)
	case marker >= markerBaseline && marker <= markerLastFrame:
		return errors.New("lossless, hierarchical and arithmetic coding are not supported")
	case marker == markerInterval && len(content) == 2:
		d.interval = int(binary.BigEndian.Uint16(content))
	case marker == markerJFIF && len(content) >= 14 && bytes.HasPrefix(content, []byte("JFIF\x00")):
		d.jfif = true
	case marker == markerAdobe && len(content) >= 12 && bytes.HasPrefix(content, []byte("Adobe")):
		d.adobe, d.transform = true, content[11]
	}
	return nil
}

func (d *Decoder) readFrame(content []byte) error {
	if d.components != nil || len(content) < 6 || len(content) != 6+3*int(content[5]) {
		return errors.New("the frame header is malformed or repeated")
	}
	d.height, d.width = int(binary.BigEndian.Uint16(content[1:])), int(binary.BigEndian.Uint16(content[3:]))
	switch count := content[5]; {
	case content[0] != 8:
		return fmt.Errorf("%d-bit samples are not supported", content[0])
	case min(d.width, d.height) == 0 || max(d.width, d.height) > maxSide:
		return fmt.Errorf("the size %dx%d is out of range", d.width, d.height)
	case count != 1 && count != 3 && count != 4:
		return fmt.Errorf("%d components are not supported", count)
	}
	for entry := range slices.Chunk(content[6:], 3) {
		c := component{id: entry[0], h: int(entry[1] >> 4), v: int(entry[1] & 15), table: entry[2]}
		if min(c.h, c.v) < 1 || max(c.h, c.v) > 4 || int(c.table) >= len(d.quantizers) {
			return fmt.Errorf("component %d has invalid sampling factors or no valid quantizer", c.id)
		}
		d.components, d.maxH, d.maxV = append(d.components, c), max(d.maxH, c.h), max(d.maxV, c.v)
	}
	for _, c := range d.components {
		if d.maxH%c.h != 0 || d.maxV%c.v != 0 {
			return errors.New("fractional sampling is not supported")
		}
	}
	return nil
}

func (d *Decoder) readQuantizers(content []byte) error {
	for len(content) > 0 {
		width, index := 1+min(int(content[0]>>4), 1), int(content[0]&15)
		if content = content[1:]; index >= len(d.quantizers) || len(content) < width*blockSize {
			return errors.New("a quantization table is malformed")
		}
		q := new([blockSize]uint16)
		for _, place := range zigzag {
			for _, b := range content[:width] {
				q[place] = q[place]<<8 | uint16(b)
			}
			content = content[width:]
		}
		d.quantizers[index] = q
	}
	return nil
}

func (d *Decoder) readCodebooks(content []byte) error {
	malformed := errors.New("a Huffman table is malformed")
	for len(content) > maxCodeLength {
		class, index, total := content[0]>>4, content[0]&15, 0
		b := codebook{counts: [maxCodeLength]byte(content[1:])}
		for _, count := range b.counts {
			total += int(count)
		}
		if content = content[1+maxCodeLength:]; class > classAC || index > 3 || total > min(len(content), 256) {
			return malformed
		}
		b.symbols, content = content[:total], content[total:]
		if d.tables[class][index] = newDecodingTable(&b); d.tables[class][index] == nil {
			return malformed
		}
	}
	return nil
}

// Options says how to decode an image.
type Options struct {
	// Channels is 1 for grey or 3 for RGB.
	Channels int
	// Ratio, one of 1, 2, 4 and 8, divides the image's size.
	Ratio int
	// The window to decode, which must lie in the reduced image.
	Top, Left, Height, Width int
	// Accurate chooses the accurate integer transform over the fast one.
	Accurate bool
	// Smooth interpolates subsampled components, where otherwise their samples repeat.
	Smooth bool
	// Recover takes what a truncated file lacks to be zero coefficients.
	Recover bool
	// MinFraction is the share of rows that a truncated file must otherwise hold. The rest are black.
	MinFraction float32
	// Team does the work, and may be nil. If it is cancelled the pixels are undefined.
	Team Team
}

// Team spreads work over threads, as cpu.Team does.
type Team interface {
	For(n, cost int, work func(lo, hi int))
	Cancelled() bool
}

// alone is the team of the calling goroutine.
type alone struct{}

func (alone) For(n, _ int, work func(lo, hi int)) { work(0, max(n, 0)) }
func (alone) Cancelled() bool                     { return false }

// Decode fills pixels, which holds the window's rows. It may be called once.
func (d *Decoder) Decode(pixels []byte, o Options) error {
	if o.Team == nil {
		o.Team = alone{}
	}
	if o.Channels == 1 && len(d.components) == 4 {
		return errors.New("CMYK cannot be converted to grey")
	}
	d.allocate()
	rows, err := d.readScans(o)
	if err != nil {
		return err
	}
	rows = min(max(ceilDiv(rows, o.Ratio)-o.Top, 0), o.Height)
	if rows < o.Height && (rows == 0 || float32(rows)/float32(o.Height) < o.MinFraction) {
		return errTruncated
	}
	o.Height = rows
	d.render(pixels, o)
	clear(pixels[rows*o.Width*o.Channels:])
	return nil
}

// readScans reads the coefficients, and returns how many rows of the image have all of theirs.
func (d *Decoder) readScans(o Options) (rows int, err error) {
	const maxScans = 1000 // a few bytes of scan can cost a pass over the image
	for scans := 0; d.scanHeader != nil && !o.Team.Cancelled(); scans++ {
		if scans == maxScans {
			return 0, fmt.Errorf("there are more than %d scans", maxScans)
		}
		s, err := d.newScan()
		if err != nil {
			return 0, err
		}
		rows = d.readScan(s)
		if !d.progressive && len(s.members) == len(d.components) {
			if o.Recover {
				break
			}
			return rows, nil
		}
		if err := d.readSegments(); err != nil && (!o.Recover || !errors.Is(err, errTruncated)) {
			return 0, err
		}
	}
	return d.height, nil
}
