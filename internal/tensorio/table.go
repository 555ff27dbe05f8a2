package tensorio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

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

// splitTable cuts a text into cells. A misplaced quote is the best sign of a wrong
// delimiter, so one is taken for an ordinary character only if no delimiter does without.
func splitTable(text []byte, spec Spec, decimal Decimal) (*table, error) {
	s := splitter{spec: spec, decimal: decimal}
	tab, err := s.findDelimiter(text)
	if _, s.strayQuotes = errors.AsType[*csv.ParseError](err); s.strayQuotes {
		return s.findDelimiter(text)
	}
	return tab, err
}

type splitter struct {
	spec        Spec
	decimal     Decimal
	strayQuotes bool
}

// findDelimiter takes the first that splits most rows alike.
func (s splitter) findDelimiter(text []byte) (*table, error) {
	if rest, ok := bytes.CutPrefix(text, []byte("sep=")); ok && len(rest) > 1 && rest[1] == '\n' { // Excel's hint
		return s.split(rest[1:], rune(rest[0]))
	}
	for _, delimiter := range "\t;|" {
		if !bytes.ContainsRune(text, delimiter) {
			continue
		}
		if tab, err := s.split(text, delimiter); err == nil && (tab.width() > 1 || s.spec.isNumeric() && tab.widthBelowTitles() > 1) {
			return tab, nil
		}
	}
	tab, err := s.split(text, ',')
	switch {
	case err != nil || !s.spec.isNumeric():
		return tab, err
	case s.decimal == DecimalComma && !bytes.ContainsRune(text, '"'):
		tab, err = s.split(text, ';')
	case s.decimal == "" && s.spec.oneValuePerRow() && tab.isSplitAtDecimalCommas(text):
		r := tab.rows[slices.IndexFunc(tab.rows, isIntegerPair)]
		return nil, status.Invalidf("line %d: %.40q may be one number or two; pass --decimal comma or --decimal point",
			r.line, strings.Join(r.cells, ","))
	}
	if err == nil && tab.width() == 1 {
		tab.splitAtSpaces()
	}
	return tab, err
}

func newCSVReader(text []byte, delimiter rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, !unicode.IsSpace(delimiter)
	return reader
}

func (s splitter) split(text []byte, delimiter rune) (*table, error) {
	reader, tab := newCSVReader(text, delimiter), &table{delimiter: delimiter}
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		r, written := row{cells: cells}, bytes.Trim(text[start:reader.InputOffset()], "\n")
		if err == nil {
			r.line, _ = reader.FieldPos(0)
		} else if r, err = s.reread(written, delimiter, err); err != nil {
			return nil, status.Invalidf("%w", err)
		}
		isEmptyString := s.spec.DType == tensor.String && len(r.cells) == 1 && bytes.HasPrefix(written, []byte(`"`))
		if isEmptyString || slices.ContainsFunc(r.cells, isFilled) {
			tab.rows = append(tab.rows, r)
		}
	}
	if len(tab.rows) == 0 {
		return nil, status.Invalidf("the table is empty")
	}
	tab.trimMargins()
	return tab, nil
}

// reread takes a line such as `5" screens` or `"Iris" data`, which CSV's rules refuse.
func (s splitter) reread(line []byte, delimiter rune, refusal error) (row, error) {
	parse, ok := errors.AsType[*csv.ParseError](refusal)
	switch {
	case !ok || !s.strayQuotes || parse.StartLine != parse.Line:
		return row{}, refusal
	case errors.Is(refusal, csv.ErrBareQuote):
		reader := newCSVReader(line, delimiter)
		reader.LazyQuotes = true
		cells, err := reader.Read()
		return row{parse.Line, cells}, err
	case bytes.Count(line, []byte(`"`))%2 == 0:
		return row{parse.Line, []string{string(line)}}, nil
	}
	return row{}, refusal // a quote is left open, so the file may be cut short
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// trimMargins drops the columns on either side that are empty in every row.
func (t *table) trimMargins() {
	left, right := len(t.rows[0].cells), 0
	for _, r := range t.rows {
		for i, cell := range r.cells {
			if isFilled(cell) || len(r.cells) == 1 {
				left, right = min(left, i), max(right, i+1)
			}
		}
	}
	t.skipped = left
	for i, r := range t.rows {
		t.rows[i].cells = r.cells[left:min(right, len(r.cells))]
	}
}

// splitAtSpaces reads the layout of numpy.savetxt. Titles stay whole.
func (t *table) splitAtSpaces() {
	atSpaces := func(text string) []string { return strings.FieldsFunc(text, func(c rune) bool { return c == ' ' }) }
	width := len(atSpaces(t.rows[len(t.rows)-1].cells[0]))
	for i, r := range t.rows {
		if len(r.cells) != 1 {
			continue
		}
		fields := atSpaces(r.cells[0])
		if len(fields) > 1 && fields[0] == "#" && !slices.ContainsFunc(fields, isValue) {
			fields = fields[1:]
		}
		values := len(slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return !isValue(field) }))
		if 2*values > len(fields) || len(fields) == width && (values == 0 || isValue(fields[0])) {
			t.rows[i].cells = fields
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

func (t *table) column(index int) *table {
	column := &table{delimiter: t.delimiter, skipped: t.skipped + index}
	for _, r := range t.rows {
		column.rows = append(column.rows, row{r.line, r.cells[index : index+1]})
	}
	return column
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
