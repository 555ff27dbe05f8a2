// Package npy reads and writes NumPy's .npy arrays and .npz archives.
package npy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// ReadFile reads a .npy file.
func ReadFile(path string) (*tensor.Tensor, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Decode parses a .npy file of either byte order and either layout.
// Unicode strings become UTF-8. The tensor may share data's memory.
func Decode(data []byte) (*tensor.Tensor, error) {
	h, body, err := parseHeader(data)
	if err != nil {
		return nil, err
	}
	if _, err := tensor.SizeOf(h.dtype, h.shape, tensor.MaxBytes()); err != nil {
		return nil, err
	}
	count := h.shape.Len()
	if h.itemSize == 0 && count > 0 {
		return nil, status.Invalidf("the array's strings have a width of zero")
	}
	if size := tensor.MulDims(count, h.itemSize); size < 0 || size > len(body) {
		return nil, status.Invalidf("the .npy file is cut short: it has %d bytes of data, too few for %v%v", len(body), h.dtype, h.shape)
	} else if size < len(body) {
		return nil, status.Invalidf("the .npy file has %d bytes after its %v%v array", len(body)-size, h.dtype, h.shape)
	}
	if h.fortran && count > 1 {
		body = toRowMajor(body, h.shape, h.itemSize)
	}
	if h.bigEndian {
		body = swapBytes(body, h.wordSize())
	}
	if h.dtype == tensor.String {
		return decodeStrings(h, body), nil
	}
	return tensor.FromBytes(h.dtype, h.shape, body)
}

// wordSize returns the size of the units that byte order applies to.
func (h header) wordSize() int {
	switch {
	case h.unicode:
		return 4
	case h.dtype == tensor.String:
		return 1
	case h.dtype.IsComplex():
		return h.itemSize / 2
	}
	return h.itemSize
}

func swapBytes(body []byte, wordSize int) []byte {
	swapped := bytes.Clone(body)
	for word := range slices.Chunk(swapped, wordSize) {
		slices.Reverse(word)
	}
	return swapped
}

// toRowMajor reorders the items of a non-empty column-major array.
func toRowMajor(body []byte, shape tensor.Shape, itemSize int) []byte {
	ordered := make([]byte, len(body))
	index, strides, position := make([]int, len(shape)), shape.Strides(), 0
	for item := range slices.Chunk(body, itemSize) {
		copy(ordered[position*itemSize:], item)
		for axis, size := range shape {
			index[axis]++
			position += strides[axis]
			if index[axis] < size {
				break
			}
			index[axis] = 0
			position -= size * strides[axis]
		}
	}
	return ordered
}

func decodeStrings(h header, body []byte) *tensor.Tensor {
	values := make([]string, h.shape.Len())
	for i := range values {
		item := body[i*h.itemSize:][:h.itemSize]
		if h.unicode {
			item = toUTF8(item)
		}
		values[i] = string(bytes.TrimRight(item, "\x00"))
	}
	return tensor.Of(values, h.shape...)
}

func toUTF8(utf32 []byte) []byte {
	var text bytes.Buffer
	for unit := range slices.Chunk(utf32, 4) {
		text.WriteRune(rune(binary.LittleEndian.Uint32(unit)))
	}
	return text.Bytes()
}

// Encode writes t as a little-endian, row-major .npy file. Types that NumPy lacks are
// written as ones that hold them exactly: bfloat16 as float32, quantized types as integers.
func Encode(w io.Writer, t *tensor.Tensor) error {
	if t.DType() == tensor.BFloat16 {
		t = tensor.Widen(t)
	}
	var descr string
	body := t.Bytes()
	switch dtype := t.DType().Storage(); {
	case dtype == tensor.String:
		width, padded, err := padStrings(tensor.Data[string](t))
		if err != nil {
			return err
		}
		descr, body = fmt.Sprintf("|S%d", width), padded
	case dtype.Size() == 0:
		return status.Invalidf("a .npy file cannot hold a %v tensor", t.DType())
	case dtype.Size() == 1:
		descr = "|" + codes[dtype]
	default:
		descr = "<" + codes[dtype]
	}
	if _, err := w.Write(formatHeader(descr, t.Shape())); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

func padStrings(values []string) (width int, padded []byte, err error) {
	width = 1
	for i, value := range values {
		if strings.HasSuffix(value, "\x00") {
			return 0, nil, status.Invalidf("string %d ends in a zero byte, which a .npy file would drop; use .pb or .json", i)
		}
		width = max(width, len(value))
	}
	size, err := tensor.SizeOf(tensor.Uint8, tensor.Shape{len(values), width}, tensor.MaxBytes())
	if err != nil {
		return 0, nil, err
	}
	padded = make([]byte, size)
	for i, value := range values {
		copy(padded[i*width:], value)
	}
	return width, padded, nil
}
