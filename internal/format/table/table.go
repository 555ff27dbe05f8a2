// Package table reads and writes LevelDB's sorted table files, in which TensorFlow keeps checkpoints.
//
// A file is a run of blocks and a footer. The footer locates an index block,
// whose values locate the data blocks. In a block each key omits the prefix
// that it shares with the one before.
package table

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klauspost/compress/snappy"

	"github.com/runnel-ml/runnel/internal/format/crc"
)

const (
	magic       = 0xdb4775248b80fb57
	footerSize  = 48
	trailerSize = 5 // after each block: its compression and its checksum

	uncompressed = 0
	snappyCoded  = 1

	// maxSnappyRatio is above the most that the format can do: 64 bytes from 3.
	maxSnappyRatio = 32
	// maxKeyRatio bounds how much longer than their block the keys may be once their prefixes are restored.
	maxKeyRatio = 64
)

// Entry is a key and its value.
type Entry struct {
	Key   string
	Value []byte
}

var errMalformed = errors.New("a block is malformed")

// Decode returns the entries of a file, in order. The values may share its memory.
func Decode(file []byte) ([]Entry, error) {
	if len(file) < footerSize || binary.LittleEndian.Uint64(file[len(file)-8:]) != magic {
		return nil, errors.New("it does not end as a table does, so it is truncated or is some other kind of file")
	}
	body, footer := file[:len(file)-footerSize], cursor{rest: file[len(file)-footerSize:]}
	footer.location() // of filters, which checkpoints do not use
	blocks, err := appendBlock(nil, body, footer.location())
	if err != nil {
		return nil, err
	}
	var entries []Entry
	var end uint64
	for _, block := range blocks {
		at := (&cursor{rest: block.Value}).location()
		if at.offset < end {
			return nil, errors.New("its blocks overlap")
		}
		if entries, err = appendBlock(entries, body, at); err != nil {
			return nil, err
		}
		end = at.offset + at.size + trailerSize
	}
	return entries, nil
}

type location struct{ offset, size uint64 }

// cursor reads from bytes. After a failure it gives zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) number() uint64 {
	value, width := binary.Uvarint(c.rest)
	if width <= 0 {
		*c = cursor{failed: true}
		return 0
	}
	c.rest = c.rest[width:]
	return value
}

func (c *cursor) location() location { return location{c.number(), c.number()} }

func (c *cursor) take(size uint64) (taken []byte) {
	if size > uint64(len(c.rest)) {
		*c = cursor{failed: true}
		return nil
	}
	taken, c.rest = c.rest[:size:size], c.rest[size:]
	return taken
}

func blockContent(body []byte, at location) ([]byte, error) {
	c := cursor{rest: body}
	c.take(at.offset)
	stored, trailer := c.take(at.size), c.take(trailerSize)
	switch {
	case c.failed:
		return nil, fmt.Errorf("the block at byte %d lies beyond its end", at.offset)
	case crc.Of(stored).Add(trailer[:1]).Masked() != binary.LittleEndian.Uint32(trailer[1:]):
		return nil, fmt.Errorf("the checksum of the block at byte %d does not match", at.offset)
	case trailer[0] == uncompressed:
		return stored, nil
	case trailer[0] != snappyCoded:
		return nil, fmt.Errorf("the block at byte %d has unknown compression %d", at.offset, trailer[0])
	}
	if size, err := snappy.DecodedLen(stored); err != nil || size/maxSnappyRatio > len(stored) {
		return nil, errMalformed
	}
	return snappy.Decode(nil, stored)
}

func appendBlock(entries []Entry, body []byte, at location) ([]Entry, error) {
	content, err := blockContent(body, at)
	if err != nil {
		return nil, err
	}
	if len(content) < 4 {
		return nil, errMalformed
	}
	// A block ends with the offsets of its whole keys, and their number. Only a search needs them.
	tail := 4 + 4*uint64(binary.LittleEndian.Uint32(content[len(content)-4:]))
	if tail > uint64(len(content)) {
		return nil, errMalformed
	}
	var key string
	var keyBytes uint64
	for c := (cursor{rest: content[:uint64(len(content))-tail]}); len(c.rest) > 0; {
		shared, own, size := c.number(), c.number(), c.number()
		suffix, value := c.take(own), c.take(size)
		keyBytes += shared + own
		if c.failed || shared > uint64(len(key)) || keyBytes/maxKeyRatio > uint64(len(content)) {
			return nil, errMalformed
		}
		key = key[:shared] + string(suffix)
		entries = append(entries, Entry{key, value})
	}
	return entries, nil
}
