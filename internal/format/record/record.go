// Package record reads and writes TFRecord files, the container of event files and data sets.
package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/runnel-ml/runnel/internal/format/crc"
	"github.com/runnel-ml/runnel/internal/status"
)

// A record is its length, that length's checksum, its content, and the content's checksum.
const lengthSize, sumSize = 8, 4

// Append adds one record to the bytes of a file.
func Append(file, content []byte) []byte {
	file = binary.LittleEndian.AppendUint64(file, uint64(len(content)))
	file = binary.LittleEndian.AppendUint32(file, crc.Of(file[len(file)-lengthSize:]).Masked())
	return binary.LittleEndian.AppendUint32(append(file, content...), crc.Of(content).Masked())
}

// Read returns the next record's content, or io.EOF if the file ends before it.
func Read(file io.Reader) ([]byte, error) {
	length, err := readChecked(file, lengthSize)
	if err != nil {
		return nil, err
	}
	content, err := readChecked(file, int64(min(binary.LittleEndian.Uint64(length), math.MaxInt64-sumSize)))
	if errors.Is(err, io.EOF) {
		return nil, errTruncated()
	}
	return content, err
}

// readChecked grows its buffer as bytes arrive, so that a false size costs no memory.
func readChecked(file io.Reader, size int64) ([]byte, error) {
	var buffer bytes.Buffer
	if n, err := io.CopyN(&buffer, file, size+sumSize); n > 0 && errors.Is(err, io.EOF) {
		return nil, errTruncated()
	} else if err != nil {
		return nil, err
	}
	content, sum := buffer.Bytes()[:size], buffer.Bytes()[size:]
	if crc.Of(content).Masked() != binary.LittleEndian.Uint32(sum) {
		return nil, status.Errorf(status.DataLoss, "a record's checksum does not match")
	}
	return content, nil
}

func errTruncated() error { return status.Errorf(status.DataLoss, "the file ends inside a record") }
