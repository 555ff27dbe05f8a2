package tensorio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Header says whether a table's first full row names its columns. Empty means work it out.
type Header string

// The answers that a user can give.
const (
	WithHeader Header = "yes"
	NoHeader   Header = "no"
)

// headerSearchRows is how far down a table its header may lie, below titles.
const headerSearchRows = 20

// row is a line of a table that is not blank.
type row struct {
	line  int
	cells []string
}

type table struct {
	rows      []row
	delimiter rune
	// skipped counts the file's columns to the left of these.
	skipped int
}

// decodeCSV reads one example a row: all columns for a lone input, or those named after inputs.
func decodeCSV(text []byte, inputs Specs, options Options) (Tensors, error) {
	if err := reserveParsed(text, ",;|\t \r\n"); err != nil {
		return nil, err
	}
	name, spec, loneErr := inputs.lone()
	tab, err := splitTable(unifyLineEnds(text), spec, options.Decimal)
	if err != nil {
		return nil, err
	}
	if options.Header != NoHeader && (loneErr != nil || spec.oneValuePerRow()) {
		width := tab.width()
		if columns := tab.namedColumns(inputs, width); columns != nil {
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
	if err := tab.skipHeadings(spec.DType, options.Header); err != nil {
		return nil, err
	}
	t, err := tab.tensor(spec, options.Decimal)
	return Tensors{name: t}, err
}

func (s Spec) oneValuePerRow() bool {
	return s.Shape.Ranked && (len(s.Shape.Dims) == 0 || s.Shape.Dims[1:].Len() == 1)
}

// splitTable finds the delimiter: the first that splits most rows alike.
func splitTable(text []byte, spec Spec, decimal Decimal) (*table, error) {
	if rest, ok := bytes.CutPrefix(text, []byte("sep=")); ok && len(rest) > 1 && rest[1] == '\n' { // Excel's hint
		return split(rest[1:], rune(rest[0]))
	}
	for _, delimiter := range "\t;|" {
		if !bytes.ContainsRune(text, delimiter) {
			continue
		}
		if tab, err := split(text, delimiter); err == nil && tab.width() > 1 {
			return tab, nil
		}
	}
	tab, err := split(text, ',')
	switch {
	case err != nil || spec.DType.Size() == 0:
		return tab, err
	case decimal == DecimalComma && !bytes.ContainsRune(text, '"'):
		tab, err = split(text, ';')
	case decimal == "" && spec.oneValuePerRow() && tab.isSplitAtDecimalCommas(text):
		r := tab.rows[slices.IndexFunc(tab.rows, isIntegerPair)]
		return nil, status.Invalidf("line %d: %.40q may be one number or two; pass --decimal comma or --decimal point",
			r.line, strings.Join(r.cells, ","))
	}
	if err == nil && tab.width() == 1 {
		tab.splitAtSpaces()
	}
	return tab, err
}

func split(text []byte, delimiter rune) (*table, error) {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, !unicode.IsSpace(delimiter)
	tab := &table{delimiter: delimiter}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, status.Invalidf("%w", err)
		}
		if line, _ := reader.FieldPos(0); slices.ContainsFunc(cells, isFilled) {
			tab.rows = append(tab.rows, row{line, cells})
		}
	}
	if len(tab.rows) == 0 {
		return nil, status.Invalidf("the table is empty")
	}
	tab.trimMargins()
	return tab, nil
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// trimMargins drops the columns on either side that are empty in every row.
func (t *table) trimMargins() {
	left, right := len(t.rows[0].cells), 0
	for _, r := range t.rows {
		for i, cell := range r.cells {
			if isFilled(cell) {
				left, right = min(left, i), max(right, i+1)
			}
		}
	}
	t.skipped = left
	for i, r := range t.rows {
		t.rows[i].cells = r.cells[left:min(right, len(r.cells))]
	}
}

// splitAtSpaces reads the layout of numpy.savetxt.
func (t *table) splitAtSpaces() {
	for i, r := range t.rows {
		if len(r.cells) == 1 && !isHeading(r.cells[0]) {
			t.rows[i].cells = strings.FieldsFunc(r.cells[0], func(c rune) bool { return c == ' ' })
		}
	}
}

// width returns the commonest number of cells in a row, the later one if two tie.
func (t *table) width() int {
	counts, best := map[int]int{}, 0
	for _, r := range t.rows {
		n := len(r.cells)
		if counts[n]++; counts[n] >= counts[best] {
			best = n
		}
	}
	return best
}

func isIntegerPair(r row) bool {
	return len(r.cells) == 2 && isDigits(strings.TrimLeft(r.cells[0], "+-")) && isDigits(r.cells[1])
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// isSplitAtDecimalCommas reports whether the table could be one column of numbers such as 1,5.
func (t *table) isSplitAtDecimalCommas(text []byte) bool {
	return !bytes.Contains(text, []byte(", ")) && slices.ContainsFunc(t.rows, isIntegerPair) &&
		!slices.ContainsFunc(t.rows, func(r row) bool { return len(r.cells) > 1 && !isIntegerPair(r) })
}

// isHeading reports whether a cell is a word, and so neither a number nor the mark of a missing one.
func isHeading(cell string) bool {
	cell = strings.ToLower(strings.TrimSpace(cell))
	if slices.Contains([]string{"na", "n/a", "#n/a", "null", "none", "#value!", "#div/0!", "#ref!", "#num!"}, cell) {
		return false
	}
	first, _ := utf8.DecodeRuneInString(cell)
	word, _, _ := strings.Cut(cell, " ")
	_, isNumber := parseNumber(word, tensor.Complex128)
	return !isNumber && strings.ContainsFunc(cell, unicode.IsLetter) && !unicode.IsDigit(first) && !strings.ContainsRune("+-−.", first)
}

// namedColumns looks for a header that names inputs. If there is one, it
// leaves only the rows below it and returns the inputs' columns.
func (t *table) namedColumns(inputs Specs, width int) map[string]int {
	names := inputs.names()
	for i, r := range t.rows[:min(len(t.rows), headerSearchRows)] {
		columns, filled := map[string]int{}, 0
		for column, cell := range r.cells {
			cell = strings.TrimSpace(cell)
			match := slices.Index(names, cell)
			if match < 0 {
				match = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, cell) })
			}
			if match >= 0 {
				if _, taken := columns[names[match]]; !taken || names[match] == cell {
					columns[names[match]] = column
				}
			}
			if cell != "" {
				filled++
			}
		}
		if len(columns) > 0 && len(r.cells) == width {
			t.rows = t.rows[i+1:]
			return columns
		}
		if filled == width && (width > 1 || !isHeading(r.cells[0]) || len(names) != 1 || inputs[names[0]].DType == tensor.String) {
			break // the table has begun
		}
	}
	return nil
}

func (t *table) column(index int) *table {
	column := &table{delimiter: t.delimiter, skipped: t.skipped + index}
	for _, r := range t.rows {
		column.rows = append(column.rows, row{r.line, r.cells[index : index+1]})
	}
	return column
}

// skipHeadings drops the titles and the header above the values.
func (t *table) skipHeadings(dtype tensor.DType, header Header) error {
	width := t.width()
	var names []string
	for len(t.rows) > 0 && dtype != tensor.String && header != NoHeader {
		cells := t.rows[0].cells
		hasValue := slices.ContainsFunc(cells, func(cell string) bool { return isFilled(cell) && !isHeading(cell) })
		isFull := len(cells) == width && isFilled(cells[width-1])
		if hasValue && (isFull || !isHeading(cells[0])) {
			break
		}
		if t.rows = t.rows[1:]; isFull {
			names = cells
		}
	}
	if names == nil && header == WithHeader && len(t.rows) > 0 {
		names, t.rows = t.rows[0].cells, t.rows[1:]
	}
	if err := t.checkWidths(t.width()); err != nil {
		return err
	}
	if header == "" && names == nil && t.startsWithColumnNumbers() {
		return status.Invalidf("line %d may be a header of column numbers, or values; pass --header yes or --header no", t.rows[0].line)
	}
	if len(names) > 1 && !isFilled(names[0]) {
		t.dropRowNumbers()
	}
	return nil
}

// startsWithColumnNumbers spots the header 0,1,2 that pandas writes above unnamed floats.
func (t *table) startsWithColumnNumbers() bool {
	if len(t.rows) < 2 || len(t.rows[0].cells) < 2 {
		return false
	}
	for i, cell := range t.rows[0].cells {
		if cell != strconv.Itoa(i) || !strings.ContainsAny(t.rows[1].cells[i], ".,e") {
			return false
		}
	}
	return true
}

// dropRowNumbers removes the unnamed first column that pandas and R write, if it counts the rows.
func (t *table) dropRowNumbers() {
	start, _ := strconv.Atoi(t.rows[0].cells[0])
	for i, r := range t.rows {
		if len(r.cells) < 2 || r.cells[0] != strconv.Itoa(start+i) {
			return
		}
	}
	t.skipped++
	for i, r := range t.rows {
		t.rows[i].cells = r.cells[1:]
	}
}

func (t *table) checkWidths(width int) error {
	if len(t.rows) == 0 {
		return status.Invalidf("the table has headings but no values")
	}
	for _, r := range t.rows {
		if len(r.cells) != width {
			return status.Invalidf("line %d has %d columns, but other lines have %d", r.line, len(r.cells), width)
		}
	}
	return nil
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
