package tensorio

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// bytesKey marks an object as binary data in base64, as in TensorFlow Serving.
const bytesKey = "b64"

// stringOrNonFinite matches strings too, so that their contents are skipped.
var stringOrNonFinite = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)
})

// parseJSON also accepts the bare NaN and Infinity that Python writes, and makes them strings.
func parseJSON(text []byte) (any, error) {
	if err := reserveParsed(text, ",[{"); err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		return nil, status.Invalidf("the JSON is not UTF-8; save it as UTF-8")
	}
	if bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) {
		text = stringOrNonFinite().ReplaceAllFunc(text, func(token []byte) []byte {
			if token[0] == '"' {
				return token
			}
			return strconv.AppendQuote(nil, string(token))
		})
	}
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, status.Invalidf("line %d: invalid JSON: %w", line(syntax.Offset), err)
		}
		return nil, status.Invalidf("the JSON ends before its value is complete")
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, status.Invalidf("line %d: more text follows the JSON value; put several values in one list", line(end))
	}
	return value, nil
}

// fromJSON reads nested lists, an object of them by input name, or a list of such objects.
func fromJSON(value any, inputs Specs) (Tensors, error) {
	if object, ok := asObject(value); ok {
		for _, key := range []string{"instances", "inputs"} { // a TensorFlow Serving request
			if _, isInput := inputs[key]; !isInput && object[key] != nil {
				return fromJSON(object[key], inputs)
			}
		}
		return pick(object, inputs, nestedLists)
	}
	if columns, ok := transposeRecords(value); ok {
		return pick(columns, inputs, func(column []any, spec Spec) (*tensor.Tensor, error) {
			if len(column) != len(value.([]any)) {
				return nil, status.Invalidf("some of the objects lack this key")
			}
			return nestedLists(column, spec)
		})
	}
	name, spec, err := inputs.lone()
	if err != nil {
		return nil, err
	}
	t, err := nestedLists(value, spec)
	return Tensors{name: t}, err
}

func asObject(value any) (map[string]any, bool) {
	object, ok := value.(map[string]any)
	return object, ok && (len(object) != 1 || object[bytesKey] == nil)
}

func transposeRecords(value any) (map[string][]any, bool) {
	records, _ := value.([]any)
	columns := map[string][]any{}
	for _, record := range records {
		object, ok := asObject(record)
		if !ok {
			return nil, false
		}
		for key, field := range object {
			columns[key] = append(columns[key], field)
		}
	}
	return columns, len(records) > 0
}

func nestedLists(value any, spec Spec) (*tensor.Tensor, error) {
	shape, level := tensor.Shape{}, []any{value}
	for len(level) > 0 && len(shape) <= tensor.MaxRank {
		first, nested := level[0].([]any)
		var next []any
		for i, item := range level {
			list, isList := item.([]any)
			if isList != nested || len(list) != len(first) {
				return nil, status.Invalidf("the lists are ragged: %s is %s, but %s is %s",
					position(i, shape), describeJSON(item), position(0, shape), describeJSON(level[0]))
			}
			next = append(next, list...)
		}
		if !nested {
			break
		}
		shape, level = append(shape, len(first)), next
	}
	if want := spec.Shape.Dims; len(level) == 0 && len(want) > len(shape) && want[len(shape):].Known() {
		shape = append(shape, want[len(shape):]...) // an empty list cannot show its inner dimensions
	}
	t, err := tensor.New(spec.DType, shape)
	if err != nil {
		return nil, err
	}
	for i, leaf := range level {
		if err := storeJSON(t, i, leaf); err != nil {
			return nil, fmt.Errorf("%s: %w", position(i, shape), err)
		}
	}
	return fitShape(t, spec.Shape), nil
}

func storeJSON(t *tensor.Tensor, i int, leaf any) error {
	wantsText := t.DType() == tensor.String
	switch leaf := leaf.(type) {
	case string:
		return storeText(t, i, leaf)
	case json.Number, bool:
		if !wantsText {
			return storeText(t, i, fmt.Sprint(leaf))
		}
	case map[string]any:
		if encoded, ok := leaf[bytesKey].(string); ok && wantsText {
			decoded, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil {
				return status.Invalidf("%w", err)
			}
			return storeText(t, i, string(decoded))
		}
	}
	return status.Invalidf("got %s, but the input takes %v", describeJSON(leaf), t.DType())
}

// position names element i of a shape, as value[1][0].
func position(i int, shape tensor.Shape) string {
	path := ""
	for axis := len(shape) - 1; axis >= 0; axis-- {
		path, i = fmt.Sprintf("[%d]%s", i%shape[axis], path), i/shape[axis]
	}
	return "value" + path
}

func describeJSON(value any) string {
	switch value := value.(type) {
	case []any:
		return fmt.Sprintf("a list of %d", len(value))
	case map[string]any:
		return "an object"
	case string:
		return "a string"
	case json.Number:
		return "a number"
	case bool:
		return "a boolean"
	}
	return "null"
}
