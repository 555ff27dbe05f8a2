package optest

import (
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Literal reads a tensor written as a number or as nested lists, such as "[[1 2] [3 4]]".
// It panics if the text is malformed.
func Literal[T tensor.Real](text string) *tensor.Tensor {
	var values []T
	var dims, lengths []int // lengths has an entry for each list that is open
	for token := range strings.FieldsSeq(strings.NewReplacer("[", " [ ", "]", " ] ").Replace(text)) {
		last := len(lengths) - 1
		if token == "]" {
			dims[last], lengths = lengths[last], lengths[:last]
			continue
		}
		if last >= 0 {
			lengths[last]++
		}
		if token == "[" {
			if lengths = append(lengths, 0); len(lengths) > len(dims) {
				dims = append(dims, 0)
			}
			continue
		}
		value, err := strconv.ParseFloat(token, 64)
		if err != nil {
			panic(err)
		}
		values = append(values, T(value))
	}
	return tensor.Of(values, dims...)
}

// Literals applies Literal to each text.
func Literals[T tensor.Real](texts ...string) Tensors {
	tensors := make(Tensors, len(texts))
	for i, text := range texts {
		tensors[i] = Literal[T](text)
	}
	return tensors
}
