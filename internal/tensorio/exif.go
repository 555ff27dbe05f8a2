package tensorio

import (
	"bytes"
	"encoding/binary"
	"image"
)

// orientation is the steps, in order, that turn a stored picture upright.
type orientation struct{ transpose, mirrorX, mirrorY bool }

// orientations is indexed by the value of EXIF's orientation tag.
var orientations = [...]orientation{
	2: {mirrorX: true},
	3: {mirrorX: true, mirrorY: true},
	4: {mirrorY: true},
	5: {transpose: true},
	6: {transpose: true, mirrorX: true},
	7: {transpose: true, mirrorX: true, mirrorY: true},
	8: {transpose: true, mirrorY: true},
}

func (o orientation) size(width, height int) image.Point {
	if o.transpose {
		return image.Pt(height, width)
	}
	return image.Pt(width, height)
}

// place returns where a stored pixel lies in the upright picture of the given size.
func (o orientation) place(x, y int, size image.Point) image.Point {
	at := o.size(x, y)
	if o.mirrorX {
		at.X = size.X - 1 - at.X
	}
	if o.mirrorY {
		at.Y = size.Y - 1 - at.Y
	}
	return at
}

// findOrientation reads a file's EXIF data. Like viewers, it ignores any that is damaged.
func findOrientation(file []byte) orientation {
	const orientationTag, entrySize = 0x0112, 12
	tiff := jpegEXIF(file)
	if chunks, ok := bytes.CutPrefix(file, []byte(pngSignature)); ok {
		tiff = pngEXIF(chunks)
	}
	if len(tiff) < 8 {
		return orientation{}
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := uint64(order.Uint32(tiff[4:]))
	if directory+2 > uint64(len(tiff)) {
		return orientation{}
	}
	count, entries := order.Uint16(tiff[directory:]), tiff[directory+2:]
	for ; count > 0 && len(entries) >= entrySize; count, entries = count-1, entries[entrySize:] {
		if value := int(order.Uint16(entries[8:])); order.Uint16(entries) == orientationTag && value < len(orientations) {
			return orientations[value]
		}
	}
	return orientation{}
}

func jpegEXIF(file []byte) []byte {
	const app1, startOfScan = 0xe1, 0xda
	segments, ok := bytes.CutPrefix(file, []byte(jpegSignature))
	for ok && len(segments) >= 4 && segments[0] == 0xff && segments[1] != startOfScan {
		end := 2 + int(binary.BigEndian.Uint16(segments[2:]))
		if end < 4 || end > len(segments) {
			break
		}
		if tiff, isEXIF := bytes.CutPrefix(segments[4:end], []byte("Exif\x00\x00")); isEXIF && segments[1] == app1 {
			return tiff
		}
		segments = segments[end:]
	}
	return nil
}

func pngEXIF(chunks []byte) []byte {
	const framing = 12 // length, type and checksum
	for len(chunks) >= framing {
		length := uint64(binary.BigEndian.Uint32(chunks))
		if length > uint64(len(chunks)-framing) {
			break
		}
		if string(chunks[4:8]) == "eXIf" {
			return chunks[8:][:length]
		}
		chunks = chunks[framing+length:]
	}
	return nil
}
