package parsing

import (
	"errors"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/numeral"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func csvShape(s *kernel.Shapes) {
	if delimiter := s.Attr.String("field_delim"); len(delimiter) != 1 {
		s.Fail("field_delim must be one byte, not %q", delimiter)
	}
	selected := s.Attr.Ints("select_cols")
	if len(selected) > 0 && len(selected) != len(s.OutTypes) {
		s.Fail("select_cols names %d columns, but there are %d outputs", len(selected), len(s.OutTypes))
	}
	for i, column := range selected {
		if column < 0 || i > 0 && column <= selected[i-1] {
			s.Fail("select_cols must be rising and not negative, but is %v", selected)
			return
		}
	}
	for i := range s.OutTypes {
		if dims, _ := s.In(i + 1); len(dims) > 1 || dims.Len() > 1 {
			s.Fail("default %d must be a scalar or a vector of at most one value, but has shape %v", i, dims)
		}
		s.SetPartial(i, s.Partial(0))
	}
}

// csvDialect is how records divide into fields.
type csvDialect struct {
	delimiter byte
	quotes    bool
	selected  []int // the columns to keep, or none for all
	most      int   // fields that are worth counting
}

// surplusFields is how many fields too many a record may have for the error to give their number.
const surplusFields = 1 << 10

func decodeCSV(c *kernel.Context) error {
	dialect := csvDialect{c.Attr.String("field_delim")[0], c.Attr.Bool("use_quote_delim"), c.Attr.Ints("select_cols"), len(c.Outputs) + surplusFields}
	absent := c.Attr.String("na_value")
	for i := range c.Outputs {
		c.Out(i)
	}
	var fields []string
	for row, record := range kernel.In[string](c, 0) {
		var err error
		if fields, err = dialect.split(fields[:0], record); err != nil {
			return status.Invalidf("record %d: %w", row, err)
		}
		if len(fields) != len(c.Outputs) {
			return status.Invalidf("record %d has %d fields, not %d", row, len(fields), len(c.Outputs))
		}
		for i, field := range fields {
			switch out := c.Outputs[i]; {
			case field == "" || field == absent:
				if c.In(i+1).Len() == 0 {
					return status.Invalidf("record %d lacks field %d, which has no default", row, i)
				}
				tensor.Copy(out, row, c.In(i+1), 0, 1)
			case out.DType() == tensor.String:
				tensor.Data[string](out)[row] = field
			case !numeral.Parse(out, row, field):
				return status.Invalidf("field %d of record %d, %.100q, is not a valid %v", i, row, field, out.DType())
			}
		}
	}
	return nil
}

// split appends a record's selected fields. It reads no further than the last of them.
func (d *csvDialect) split(fields []string, record string) ([]string, error) {
	for column, more := 0, record != ""; more; column++ {
		if rest := strings.TrimLeft(record, "\r\n"); rest != record {
			if record = rest; rest == "" {
				break
			}
		}
		field, rest, err := d.cut(record)
		if err != nil {
			return nil, err
		}
		if len(d.selected) == 0 || d.selected[len(fields)] == column {
			if fields = append(fields, field); len(fields) == len(d.selected) {
				break
			}
		}
		if len(fields) > d.most {
			return nil, errors.New("there are far more fields than outputs")
		}
		if more = rest != ""; more {
			record = rest[1:]
		}
	}
	return fields, nil
}

// cut returns the first field, and the rest from its delimiter on.
func (d *csvDialect) cut(record string) (field, rest string, err error) {
	if !d.quotes || !strings.HasPrefix(record, `"`) {
		end := 0
		for ; end < len(record) && record[end] != d.delimiter; end++ {
			if b := record[end]; b == '\n' || b == '\r' || b == '"' && d.quotes {
				return "", "", errors.New("an unquoted field holds a quote or a line break")
			}
		}
		return record[:end], record[end:], nil
	}
	for i := 1; i < len(record); i++ {
		if record[i] != '"' {
			continue
		}
		if i++; i == len(record) || record[i] == d.delimiter {
			return strings.ReplaceAll(record[1:i-1], `""`, `"`), record[i:], nil
		}
		if record[i] != '"' {
			return "", "", errors.New("a quote inside a quoted field is not doubled")
		}
	}
	return "", "", errors.New("a quoted field has no closing quote")
}
