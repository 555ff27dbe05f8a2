package tfjson

import (
	"encoding/base64"
	"math"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// escapeBytes is the longest form of one byte of a string, as in \u001b.
const escapeBytes = 6

// answerBytes returns no less than the length of the answer to :predict. That can be hundreds of times the
// results' own size, since each size of 1 adds brackets, and each row repeats the outputs' names.
func answerBytes(outputs []model.Port, results []*tensor.Tensor, rows bool) int {
	size := float64(len(`{"predictions":[{}]}` + "\n"))
	for i, result := range results {
		names := 1.0
		if rows {
			names = float64(result.Dim(0))
		}
		if len(results) > 1 {
			size += names * float64(len(`{"":,},`)+escapeBytes*len(outputs[i].Key))
		}
		count := 1.0
		for _, length := range result.Shape() {
			size, count = size+count*float64(len("[],")), count*float64(length)
		}
		size += count * float64(elementBytes(result.DType())+len(","))
		if result.DType() == tensor.String {
			for _, text := range tensor.Data[string](result) {
				size += float64(textBytes(text))
			}
		}
	}
	return int(min(size, math.MaxInt/2))
}

// elementBytes returns the length of the longest element of a type, apart from a string's own text.
func elementBytes(dtype tensor.DType) int {
	switch storage := dtype.Storage(); {
	case storage == tensor.String:
		return len(`{"b64":""}`)
	case storage == tensor.Float64:
		return len("-2.2250738585072014e-308")
	case storage.IsFloat():
		return len("-9999999000000000.0")
	case storage == tensor.Bool:
		return len("false")
	}
	return 3*dtype.Size() + 1
}

func textBytes(text string) int {
	escaped := len(text)
	for i := range len(text) {
		if c := text[i]; !isPlain[c] || c == '<' || c == 0x7f || c == 0xc2 || c == 0xe2 { // the last two start some that are escaped
			escaped += escapeBytes - 1
		}
	}
	return max(escaped, base64.StdEncoding.EncodedLen(len(text)))
}
