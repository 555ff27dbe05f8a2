package npy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	magic           = "\x93NUMPY"
	headerAlignment = 64
)

// codes gives NumPy's kind and size for each type that it has.
var codes = [...]string{
	tensor.Bool: "b1", tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// header describes the array that follows it.
type header struct {
	dtype     tensor.DType
	shape     tensor.Shape
	itemSize  int // bytes of one element in the file
	unicode   bool
	bigEndian bool
	fortran   bool
}

// entries finds the three entries of the Python dictionary in a header, in any order.
var entries = sync.OnceValue(func() (patterns struct{ descr, fortran, shape *regexp.Regexp }) {
	patterns.descr = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|\[)`)
	patterns.fortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	patterns.shape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
	return patterns
})

// parseHeader returns the header of a file and the bytes after it.
func parseHeader(data []byte) (h header, body []byte, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return h, nil, status.Invalidf("not a .npy file: it does not start with NumPy's signature")
	}
	var length uint32
	switch {
	case len(rest) < 6:
		return h, nil, status.Invalidf("the .npy file ends inside its header")
	case rest[0] == 1:
		length, rest = uint32(binary.LittleEndian.Uint16(rest[2:])), rest[4:]
	case rest[0] == 2 || rest[0] == 3:
		length, rest = binary.LittleEndian.Uint32(rest[2:]), rest[6:]
	default:
		return h, nil, status.Invalidf("version %d.%d of the .npy format is not supported", rest[0], rest[1])
	}
	if uint64(length) > uint64(len(rest)) {
		return h, nil, status.Invalidf("the .npy file ends inside its header")
	}
	text, patterns := string(rest[:length]), entries()
	descr := patterns.descr.FindStringSubmatch(text)
	fortran := patterns.fortran.FindStringSubmatch(text)
	shape := patterns.shape.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return h, nil, status.Invalidf("the .npy header lacks descr, fortran_order or shape: %.100q", strings.TrimSpace(text))
	}
	h.fortran = fortran[1] == "True"
	if err := h.parseDescr(descr[1]); err != nil {
		return h, nil, err
	}
	h.shape, err = parseShape(shape[1])
	return h, rest[length:], err
}

func (h *header) parseDescr(descr string) error {
	h.bigEndian = strings.HasPrefix(descr, ">")
	code := strings.TrimLeft(descr, "<>|=")
	if code == "" {
		return status.Invalidf("the array has named fields; save each field as an array of its own")
	}
	for dtype, known := range codes {
		if code == known {
			h.dtype, h.itemSize = tensor.DType(dtype), tensor.DType(dtype).Size()
			return nil
		}
	}
	width, err := strconv.ParseUint(code[1:], 10, 28)
	switch {
	case code[0] == 'O':
		return status.Invalidf("the array holds pickled Python objects; convert it with astype(str) or astype(float) before saving")
	case code[0] == 'S' && err == nil:
		h.dtype, h.itemSize = tensor.String, int(width)
	case code[0] == 'U' && err == nil:
		h.dtype, h.itemSize, h.unicode = tensor.String, 4*int(width), true
	default:
		return status.Invalidf("NumPy type %.20q has no counterpart in TensorFlow", descr)
	}
	return nil
}

func parseShape(text string) (tensor.Shape, error) {
	shape := tensor.Shape{}
	for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		size, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 marks long integers
		if err != nil || size < 0 {
			return nil, status.Invalidf("the .npy header has the invalid dimension %.30q", field)
		}
		shape = append(shape, size)
	}
	return shape, nil
}

// formatHeader returns a version 1 header, which has room for any shape up to tensor.MaxRank.
func formatHeader(descr string, shape tensor.Shape) []byte {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		sizes[i] = strconv.Itoa(size)
	}
	tuple := strings.Join(sizes, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	const prefix = magic + "\x01\x00"
	text += strings.Repeat(" ", headerAlignment-1-(len(prefix)+2+len(text))%headerAlignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(prefix), uint16(len(text))), text...)
}
