package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"

	"github.com/runnel-ml/runnel/internal/format/crc"
)

func entries(count int) (all []Entry) {
	for i := range count {
		all = append(all, Entry{fmt.Sprintf("key/%05d", i), bytes.Repeat([]byte{byte(i)}, i%300)})
	}
	return all
}

func equal(a, b []Entry) bool {
	return slices.EqualFunc(a, b, func(x, y Entry) bool { return x.Key == y.Key && bytes.Equal(x.Value, y.Value) })
}

func TestRoundTrip(t *testing.T) {
	for _, count := range []int{0, 1, wholeKeyEvery + 1, 5000} {
		if got, err := Decode(Encode(entries(count))); err != nil || !equal(got, entries(count)) {
			t.Errorf("%d entries came back as %d: %v", count, len(got), err)
		}
	}
}

func plainBlock(all []Entry) (block []byte) {
	writeBlock(&block, all)
	return block[:len(block)-trailerSize]
}

// readSealed gives a block a right checksum, and reads it.
func readSealed(stored []byte, compression byte) ([]Entry, error) {
	body := append(slices.Clone(stored), compression)
	return appendBlock(nil, binary.LittleEndian.AppendUint32(body, crc.Of(body).Masked()), location{0, uint64(len(stored))})
}

func TestSnappyBlock(t *testing.T) {
	if got, err := readSealed(snappy.Encode(nil, plainBlock(entries(40))), snappyCoded); err != nil || !equal(got, entries(40)) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := readSealed(binary.AppendUvarint(nil, 1<<30), snappyCoded); err == nil {
		t.Error("five bytes were taken for a gigabyte")
	}
}

func TestNoFlippedBitChangesTheEntries(t *testing.T) {
	file := Encode(entries(3))
	for bit := range 8 * len(file) {
		damaged := slices.Clone(file)
		damaged[bit/8] ^= 1 << (bit % 8)
		if got, err := Decode(damaged); err == nil && !equal(got, entries(3)) {
			t.Errorf("bit %d gave %v", bit, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(entries(20)))
	f.Add(plainBlock(entries(20)))
	f.Add(snappy.Encode(nil, plainBlock(entries(20))))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Decode(data)
		_, _ = readSealed(data, snappyCoded)
		if got, err := readSealed(data, uncompressed); err == nil && len(got) > len(data)/3 {
			t.Errorf("%d bytes gave %d entries", len(data), len(got))
		}
	})
}
