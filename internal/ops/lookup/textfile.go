package lookup

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The values of key_index and value_index that name no column.
const (
	lineNumber = -1
	wholeLine  = -2
)

func textFileShape(s *kernel.Shapes) {
	s.Scalars(1)
	if delimiter := s.Attr.String("delimiter"); len(delimiter) != 1 {
		s.Fail("the delimiter must be one byte, but is %q", delimiter)
	}
}

func initializeFromTextFile(c *kernel.Context, t table) error {
	target, ok := t.(*static)
	if !ok {
		return status.Invalidf("a %s cannot be initialized", t.TypeName())
	}
	name := kernel.In[string](c, 1)[0]
	if name == "" {
		return status.Invalidf("the file name is empty")
	}
	if target.contents.Load() != nil {
		return nil // an asset may be named by several initializers
	}
	lines, err := readLines(c, name)
	if err != nil {
		return err
	}
	keys, err := column(c, lines, c.Attr.Int("key_index"), target.keyType)
	if err != nil {
		return fmt.Errorf("the keys in %s: %w", name, err)
	}
	values, err := column(c, lines, c.Attr.Int("value_index"), target.valueType)
	if err != nil {
		return fmt.Errorf("the values in %s: %w", name, err)
	}
	return target.replace(c.Run, keys, values)
}

// readLines returns the lines that the node's vocab_size asks for.
func readLines(c *kernel.Context, name string) ([]string, error) {
	text, err := readText(c, name)
	if err != nil {
		return nil, err
	}
	want := c.Attr.Int("vocab_size")
	const lineBytes = 3 * 16 // here, and as a key and a value
	count := strings.Count(text, "\n") + 1
	if want >= 0 {
		count = min(count, want)
	}
	if err := limits.Reserve(tensor.MulDims(count, lineBytes)); err != nil {
		return nil, err
	}
	lines := make([]string, 0, count)
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "")) {
		if len(lines) == want {
			break
		}
		if line == "\n" {
			return nil, status.Invalidf("line %d of %s is empty", len(lines)+1, name)
		}
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	switch {
	case len(lines) < want:
		return nil, status.Invalidf("vocab_size is %d, but %s has %d lines", want, name, len(lines))
	case len(lines) == 0:
		return nil, status.Errorf(status.OutOfRange, "%s gives no entries", name)
	}
	return lines, nil
}

func readText(c *kernel.Context, name string) (string, error) {
	if c.Files == nil {
		return "", status.Errorf(status.PermissionDenied, "cannot read %s: there is no file system", name)
	}
	file, err := c.Files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if file.Size() > int64(c.MaxBytes()) {
		return "", status.Errorf(status.ResourceExhausted, "%s is above the memory limit of %d bytes", name, c.MaxBytes())
	}
	if err := limits.Reserve(tensor.MulDims(2, int(file.Size()))); err != nil { // once more, without carriage returns
		return "", err
	}
	var text strings.Builder
	text.Grow(int(file.Size()))
	_, err = io.Copy(&text, io.NewSectionReader(file, 0, file.Size()))
	return text.String(), err
}

// column returns one field of every line.
func column(c *kernel.Context, lines []string, index int, dtype tensor.DType) (*tensor.Tensor, error) {
	if index == lineNumber && dtype != tensor.Int64 || index == wholeLine && dtype != tensor.String && !dtype.IsInteger() {
		return nil, status.Invalidf("index %d cannot give values of type %v", index, dtype)
	}
	out := tensor.Zeros(dtype, tensor.Shape{len(lines)})
	delimiter, offset := c.Attr.String("delimiter"), c.Attr.Int64("offset")
	for i, field := range lines {
		if index == lineNumber {
			tensor.Data[int64](out)[i] = int64(i) + offset
			continue
		}
		if index != wholeLine {
			for range index {
				var found bool
				if _, field, found = strings.Cut(field, delimiter); !found {
					return nil, status.Invalidf("line %d has no column %d", i+1, index)
				}
			}
			field, _, _ = strings.Cut(field, delimiter)
		}
		if !parseInto(out, i, field) {
			return nil, status.Invalidf("%q on line %d is not a valid %v", field, i+1, dtype)
		}
	}
	return out, nil
}

func parseInto(out *tensor.Tensor, i int, field string) bool {
	switch number := strings.TrimSpace(field); out.DType() {
	case tensor.String:
		tensor.Data[string](out)[i] = field
		return true
	case tensor.Int32:
		value, err := strconv.ParseInt(number, 10, 32)
		tensor.Data[int32](out)[i] = int32(value)
		return err == nil
	case tensor.Int64:
		value, err := strconv.ParseInt(number, 10, 64)
		tensor.Data[int64](out)[i] = value
		return err == nil
	case tensor.Float32:
		value, err := strconv.ParseFloat(number, 32)
		tensor.Data[float32](out)[i] = float32(value)
		return err == nil
	case tensor.Float64:
		value, err := strconv.ParseFloat(number, 64)
		tensor.Data[float64](out)[i] = value
		return err == nil
	}
	return false
}
