package table

import (
	"encoding/binary"

	"github.com/runnel-ml/runnel/internal/format/crc"
)

const (
	blockSize = 256 << 10
	// wholeKeyEvery is how far apart the keys are from which a search can start.
	wholeKeyEvery = 16
)

// Encode returns the file that holds entries, which must be sorted by key.
func Encode(entries []Entry) []byte {
	var file []byte
	var index []Entry
	for len(entries) > 0 {
		count := 0
		for size := 0; count < len(entries) && size < blockSize; count++ {
			size += len(entries[count].Key) + len(entries[count].Value)
		}
		index = append(index, Entry{entries[count-1].Key, writeBlock(&file, entries[:count])})
		entries = entries[count:]
	}
	footer := make([]byte, footerSize-8)
	copy(footer, append(writeBlock(&file, nil), writeBlock(&file, index)...))
	return binary.LittleEndian.AppendUint64(append(file, footer...), magic)
}

// writeBlock appends a block to file, and returns its encoded location.
func writeBlock(file *[]byte, entries []Entry) []byte {
	var block []byte
	starts := make([]byte, 4)
	for i, entry := range entries {
		shared := 0
		if i%wholeKeyEvery != 0 {
			shared = commonPrefix(entries[i-1].Key, entry.Key)
		} else if i > 0 {
			starts = binary.LittleEndian.AppendUint32(starts, uint32(len(block)))
		}
		block = appendNumbers(block, shared, len(entry.Key)-shared, len(entry.Value))
		block = append(append(block, entry.Key[shared:]...), entry.Value...)
	}
	block = binary.LittleEndian.AppendUint32(append(block, starts...), uint32(len(starts)/4))
	at := appendNumbers(nil, len(*file), len(block))
	block = append(block, uncompressed)
	*file = binary.LittleEndian.AppendUint32(append(*file, block...), crc.Of(block).Masked())
	return at
}

func appendNumbers(dst []byte, numbers ...int) []byte {
	for _, number := range numbers {
		dst = binary.AppendUvarint(dst, uint64(number))
	}
	return dst
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
