package tensorio

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// decodeCSV reads one example a row: all columns for a lone input, or those named after inputs.
func decodeCSV(text []byte, inputs Specs, options Options) (Tensors, error) {
	if err := reserveParsed(text, ",;|\t \r\n"); err != nil {
		return nil, err
	}
	name, spec, loneErr := inputs.lone()
	if spec.DType != tensor.String && bytes.IndexByte(text, 0) >= 0 {
		return nil, status.Invalidf("the file is not plain text; save it as CSV in UTF-8")
	}
	tab, err := splitTable(unifyLineEnds(text), spec, options.Decimal)
	if err != nil {
		return nil, err
	}
	if options.Header != NoHeader && (len(inputs) > 1 || spec.oneValuePerRow()) {
		width := tab.width()
		if columns := tab.namedColumns(inputs, width, spec.isNumeric()); columns != nil {
			if err := tab.checkWidths(width); err != nil {
				return nil, err
			}
			return pick(columns, inputs, func(column int, spec Spec) (*tensor.Tensor, error) {
				return tab.column(column).tensor(spec, options.Decimal)
			})
		}
	}
	if loneErr != nil {
		return nil, fmt.Errorf("%w, or name them in a header row", loneErr)
	}
	switch {
	case options.Header == NoHeader:
	case spec.isNumeric():
		err = tab.skipAboveNumbers(spec, options.Header)
	default:
		err = tab.skipAboveText(name, options.Header)
	}
	if err == nil {
		err = tab.checkWidths(tab.width())
	}
	if err != nil {
		return nil, err
	}
	t, err := tab.tensor(spec, options.Decimal)
	return Tensors{name: t}, err
}

func (s Spec) isNumeric() bool { return s.DType.Size() > 0 }

// takesRowsOf reports whether one example of the input has so many values.
func (s Spec) takesRowsOf(width int) bool {
	return len(s.Shape.Dims) > 0 && s.Shape.Dims[1:].Len() == width
}

func (s Spec) oneValuePerRow() bool {
	return s.Shape.Ranked && (len(s.Shape.Dims) == 0 || s.takesRowsOf(1))
}

// tensor converts a table whose rows are all values, and all as wide.
func (t *table) tensor(spec Spec, decimal Decimal) (*tensor.Tensor, error) {
	if spec.DType != tensor.String {
		if err := t.normalizeNumbers(decimal); err != nil {
			return nil, err
		}
	}
	width := t.width()
	out, err := tensor.New(spec.DType, tableShape(len(t.rows), width, spec.Shape))
	if err != nil {
		return nil, err
	}
	for i, r := range t.rows {
		for j, cell := range r.cells {
			switch {
			case !utf8.ValidString(cell):
				err = status.Invalidf("the text is not UTF-8; save the file as UTF-8")
			case cell == "" && spec.DType != tensor.String:
				err = status.Invalidf("a value is missing")
			default:
				err = storeText(out, i*width+j, cell)
			}
			if err != nil {
				return nil, fmt.Errorf("line %d, column %d: %w", r.line, t.skipped+j+1, err)
			}
		}
	}
	return fitShape(out, spec.Shape), nil
}

// tableShape lays a table out as the input wants, if there is a natural way.
func tableShape(rows, columns int, want tensor.Partial) tensor.Shape {
	dims := want.Dims
	switch {
	case !want.Ranked:
	case len(dims) == 0 && rows*columns == 1:
		return tensor.Shape{}
	case len(dims) > 0 && dims[1:].Len() == columns && (dims[0] < 0 || dims[0] == rows):
		return append(tensor.Shape{rows}, dims[1:]...)
	case rows == 1 || columns == 1:
		if !want.Admits(tensor.Shape{rows, columns}) && len(dims) <= 2 && (len(dims) == 1 || columns == 1) {
			return tensor.Shape{rows * columns}
		}
	}
	return tensor.Shape{rows, columns}
}
