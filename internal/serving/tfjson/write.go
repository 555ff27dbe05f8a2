package tfjson

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// bytesSuffix ends the name of an output whose strings are written in base64.
	bytesSuffix = "_bytes"
	// maxEmptyLists bounds the text of a tensor with no elements, which takes time out of all proportion to it.
	maxEmptyLists = 1 << 24
)

// AppendPredictions appends the answer to :predict: by rows, or else as whole tensors.
func AppendPredictions(dst []byte, outputs []model.Port, results []*tensor.Tensor, rows bool) ([]byte, error) {
	if err := checkWritable(outputs, results, rows); err != nil {
		return dst, err
	}
	dst, err := grow(dst, answerBytes(outputs, results, rows))
	if err != nil {
		return dst, err
	}
	for i, result := range results {
		results[i] = tensor.Widen(result)
	}
	if !rows {
		return append(appendOutputs(append(dst, `{"outputs":`...), outputs, results, 0, 0), "}\n"...), nil
	}
	dst = append(dst, `{"predictions":[`...)
	for row := range results[0].Dim(0) {
		dst = appendOutputs(comma(dst, row), outputs, results, 1, row)
	}
	return append(dst, "]}\n"...), nil
}

// grow makes room for an answer, if the process has it.
func grow(dst []byte, size int) ([]byte, error) {
	if size > cap(dst)-len(dst) {
		if err := limits.Reserve(size + size/4); err != nil { // the rest is for 16-bit floats, which are widened first
			return dst, fmt.Errorf("the answer as JSON: %w", err)
		}
	}
	return slices.Grow(dst, size), nil
}

func checkWritable(outputs []model.Port, results []*tensor.Tensor, rows bool) error {
	if rows && len(results) == 0 {
		return status.Invalidf(`the signature has no outputs to give by rows; send "inputs" in place of "instances"`)
	}
	for i, result := range results {
		switch dtype := result.DType(); {
		case dtype.IsComplex() || dtype.Size() == 0 && dtype != tensor.String:
			return status.Errorf(status.Unimplemented, "JSON has no form for output %q, of type %v; use gRPC", outputs[i].Key, dtype)
		case rows && (result.Rank() == 0 || result.Dim(0) != results[0].Dim(0)):
			return status.Invalidf(`output %q has shape %v, so the outputs do not share a batch size; send "inputs" in place of "instances"`,
				outputs[i].Key, result.Shape())
		case result.Len() == 0 && emptyLists(result.Shape()) > maxEmptyLists:
			return status.Invalidf("output %q has shape %v, too many empty lists for JSON; use gRPC", outputs[i].Key, result.Shape())
		}
	}
	return nil
}

func emptyLists(shape tensor.Shape) float64 {
	count := 1.0
	for i := 0; shape[i] != 0; i++ {
		count *= float64(shape[i])
	}
	return count
}

func comma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

// appendOutputs writes one row of each result if axis is 1, and all of each if it is 0. A lone output has no name.
func appendOutputs(dst []byte, outputs []model.Port, results []*tensor.Tensor, axis, row int) []byte {
	named := len(results) != 1
	if named {
		dst = append(dst, '{')
	}
	for i, result := range results {
		if named {
			dst = append(appendString(comma(dst, i), outputs[i].Key), ':')
		}
		shape := result.Shape()[axis:]
		w := elementWriter{result, row * shape.Len(), strings.HasSuffix(outputs[i].Key, bytesSuffix)}
		dst = w.appendLists(dst, shape)
	}
	if named {
		dst = append(dst, '}')
	}
	return dst
}

// elementWriter writes the elements of a tensor in order.
type elementWriter struct {
	source  *tensor.Tensor
	next    int
	asBytes bool
}

func (w *elementWriter) appendLists(dst []byte, shape tensor.Shape) []byte {
	if len(shape) == 0 {
		return w.appendElements(dst, 1)
	}
	dst = append(dst, '[')
	if len(shape) == 1 {
		return append(w.appendElements(dst, shape[0]), ']')
	}
	for i := range shape[0] {
		dst = w.appendLists(comma(dst, i), shape[1:])
	}
	return append(dst, ']')
}

func (w *elementWriter) appendElements(dst []byte, count int) []byte {
	switch w.source.DType().Storage() {
	case tensor.Float32:
		return appendEach(dst, w, count, appendFloat32)
	case tensor.Float64:
		return appendEach(dst, w, count, func(dst []byte, value float64) []byte { return appendFloat(dst, value, 64) })
	case tensor.Int8:
		return appendEach(dst, w, count, appendSigned[int8])
	case tensor.Int16:
		return appendEach(dst, w, count, appendSigned[int16])
	case tensor.Int32:
		return appendEach(dst, w, count, appendSigned[int32])
	case tensor.Int64:
		return appendEach(dst, w, count, appendSigned[int64])
	case tensor.Uint8:
		return appendEach(dst, w, count, appendUnsigned[uint8])
	case tensor.Uint16:
		return appendEach(dst, w, count, appendUnsigned[uint16])
	case tensor.Uint32:
		return appendEach(dst, w, count, appendUnsigned[uint32])
	case tensor.Uint64:
		return appendEach(dst, w, count, appendUnsigned[uint64])
	case tensor.Bool:
		return appendEach(dst, w, count, strconv.AppendBool)
	}
	if w.asBytes {
		return appendEach(dst, w, count, appendBytes)
	}
	return appendEach(dst, w, count, appendTextOrBytes)
}

func appendEach[T any](dst []byte, w *elementWriter, count int, appendOne func([]byte, T) []byte) []byte {
	for i, value := range tensor.Data[T](w.source)[w.next:][:count] {
		dst = appendOne(comma(dst, i), value)
	}
	w.next += count
	return dst
}

func appendSigned[T tensor.Signed](dst []byte, value T) []byte {
	return strconv.AppendInt(dst, int64(value), 10)
}

func appendUnsigned[T tensor.Unsigned](dst []byte, value T) []byte {
	return strconv.AppendUint(dst, uint64(value), 10)
}

func appendFloat32(dst []byte, value float32) []byte { return appendFloat(dst, float64(value), 32) }

// appendFloat writes the fewest digits that read back as value, and never a text that reads as an integer.
func appendFloat(dst []byte, value float64, bits int) []byte {
	switch magnitude := math.Abs(value); {
	case math.IsNaN(value):
		return append(dst, "NaN"...)
	case math.IsInf(value, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(value, -1):
		return append(dst, "-Infinity"...)
	case magnitude != 0 && magnitude < 1e-4 || magnitude >= 1e16:
		return strconv.AppendFloat(dst, value, 'e', -1, bits)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, value, 'f', -1, bits); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendBytes(dst []byte, value string) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, `{"`+bytesKey+`":"`...), []byte(value)), `"}`...)
}

// appendTextOrBytes loses nothing of a string that JSON cannot hold.
func appendTextOrBytes(dst []byte, value string) []byte {
	if !utf8.ValidString(value) {
		return appendBytes(dst, value)
	}
	return appendString(dst, value)
}

// appendString replaces what is not UTF-8, and escapes what could act on a terminal or in a web page.
func appendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r < ' ' || r == '<' || r >= 0x7f && r < 0xa0 || r == '\u2028' || r == '\u2029':
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// AppendClassifications appends the answer to :classify: for each example, pairs of a label and a score.
func AppendClassifications(dst []byte, result *servingpb.ClassificationResult) ([]byte, error) {
	size := 0
	for _, example := range result.Classifications {
		size += len("[],")
		for _, class := range example.Classes {
			size += len("[,],") + elementBytes(tensor.String) + textBytes(string(class.Label)) + elementBytes(tensor.Float32)
		}
	}
	dst, err := grow(dst, len(`{"results":[]}`+"\n")+size)
	if err != nil {
		return dst, err
	}
	dst = append(dst, `{"results":[`...)
	for i, example := range result.Classifications {
		dst = append(comma(dst, i), '[')
		for j, class := range example.Classes {
			dst = appendTextOrBytes(append(comma(dst, j), '['), string(class.Label))
			dst = append(appendFloat32(append(dst, ','), class.Score), ']')
		}
		dst = append(dst, ']')
	}
	return append(dst, "]}\n"...), nil
}

// AppendRegressions appends the answer to :regress.
func AppendRegressions(dst []byte, result *servingpb.RegressionResult) []byte {
	dst = append(dst, `{"results":[`...)
	for i, regression := range result.Regressions {
		dst = appendFloat32(comma(dst, i), regression.Value)
	}
	return append(dst, "]}\n"...)
}

// AppendError appends the answer to a request that failed.
func AppendError(dst []byte, err error) []byte {
	return append(appendString(append(dst, `{"error":`...), err.Error()), "}\n"...)
}
