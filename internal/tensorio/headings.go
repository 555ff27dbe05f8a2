package tensorio

import (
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

var (
	missingMarks = []string{"na", "n/a", "#n/a", "null", "none", "#value!", "#div/0!", "#ref!", "#num!", "?", "-", "--"}
	// usualTextColumns are likelier to head a column of text than to be its first example.
	usualTextColumns = []string{"comment", "content", "document", "input", "message", "query", "review", "sentence", "string", "text", "title", "tweet", "word"}
)

// isValue reports whether a cell is meant as a number, in any country's spelling, or as the mark of a missing one.
func isValue(cell string) bool {
	cell = strings.ToLower(strings.TrimSpace(cell))
	if _, isNumber := parseNumber(cell, tensor.Complex128); isNumber || slices.Contains(missingMarks, cell) {
		return true
	}
	isText := func(c rune) bool { return unicode.IsLetter(c) && c != 'e' }
	return strings.ContainsAny(cell, "0123456789") && cell[0] != 'e' && !strings.ContainsFunc(cell, isText)
}

// isWord reports whether a cell cannot be a mistyped number, as 1st or 2024 results might.
func isWord(cell string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(cell))
	return !unicode.IsDigit(first) && !strings.ContainsRune("+-−.", first) && strings.ContainsFunc(cell, unicode.IsLetter) && !isValue(cell)
}

func (r row) isFull(width int) bool { return len(r.cells) == width && isFilled(r.cells[width-1]) }

// isHeading reports whether a row is a title or the header of a table of numbers.
func (r row) isHeading(width int) bool {
	if !slices.ContainsFunc(r.cells, isValue) {
		return width > 1 || slices.ContainsFunc(r.cells, isWord)
	}
	return !r.isFull(width) && isWord(r.cells[0])
}

// widthBelowTitles is width for a table of numbers, whose titles may outnumber its rows.
func (t *table) widthBelowTitles() int {
	first := slices.IndexFunc(t.rows, func(r row) bool { return len(r.cells) > 1 || !isWord(r.cells[0]) })
	return (&table{rows: t.rows[max(first, 0):]}).width()
}

// namedColumns looks for a header that names inputs. If there is one, it
// leaves only the rows below it and returns the inputs' columns.
func (t *table) namedColumns(inputs Specs, width int, loneIsNumeric bool) map[string]int {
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
		if filled == width && (width > 1 || !loneIsNumeric || !isWord(r.cells[0])) {
			break // the table has begun
		}
	}
	return nil
}

// skipAboveNumbers drops the titles, the header, and an index column that the header leaves unnamed.
func (t *table) skipAboveNumbers(spec Spec, header Header) error {
	width, start := t.widthBelowTitles(), 0
	var names []string
	for i, r := range t.rows {
		if r.isHeading(width) {
			if start = i + 1; r.isFull(width) {
				names = r.cells
			}
		} else if i > 0 || !isWord(r.cells[0]) { // "Sales,May,2024" is a title if a heading follows
			break
		}
	}
	if last := t.rows[len(t.rows)-1]; start == len(t.rows) {
		return status.Invalidf("the table has no values: line %d is %.40q", last.line, strings.Join(last.cells, string(t.delimiter)))
	}
	t.rows = t.rows[start:]
	if first := t.rows[0].cells; names == nil && (header == WithHeader || len(first) > 1 && first[0] == "" && countsFromZero(first[1:])) {
		names, t.rows = first, t.rows[1:]
	}
	if err := t.checkWidths(t.width()); err != nil {
		return err
	}
	if names == nil {
		return t.checkFirstRow()
	}
	if len(names) > 1 && !isFilled(names[0]) && len(t.rows[0].cells) > 1 && (spec.takesRowsOf(t.width()-1) || t.isNumbered()) {
		t.skipped++
		for i, r := range t.rows {
			t.rows[i].cells = r.cells[1:]
		}
	}
	return nil
}

// checkFirstRow refuses a row that could be a header with numbers in it.
func (t *table) checkFirstRow() error {
	if len(t.rows) < 2 {
		return nil
	}
	first, second := t.rows[0], t.rows[1].cells
	isWhole := func(cell string) bool { return !strings.ContainsAny(cell, ".,e") }
	if len(second) > 1 && countsFromZero(first.cells) && !slices.ContainsFunc(second, isWhole) { // as pandas heads unnamed floats
		return status.Invalidf("line %d may be a header of column numbers, or values; pass --header yes or --header no", first.line)
	}
	for i, cell := range first.cells {
		if isFilled(cell) && !isValue(cell) && isValue(second[i]) {
			return status.Invalidf("line %d, column %d: %.40q is not a number; if that line is a header, pass --header yes", first.line, t.skipped+i+1, cell)
		}
	}
	return nil
}

func countsFromZero(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// isNumbered reports whether the first column counts the rows, as pandas' and R's does.
func (t *table) isNumbered() bool {
	start, _ := strconv.Atoi(t.rows[0].cells[0])
	for i, r := range t.rows {
		if r.cells[0] != strconv.Itoa(start+i) {
			return false
		}
	}
	return true
}

// skipAboveText drops a header only when told to, since any row could be an example.
func (t *table) skipAboveText(input string, header Header) error {
	isName := func(cell string) bool {
		return strings.EqualFold(cell, input) || slices.Contains(usualTextColumns, strings.TrimSuffix(strings.ToLower(cell), "s"))
	}
	const titleAndHeader = 2
	likely := slices.IndexFunc(t.rows[:min(titleAndHeader, len(t.rows)-1)], func(r row) bool {
		return !slices.ContainsFunc(r.cells, func(cell string) bool { return !isName(cell) })
	})
	if header == WithHeader {
		width := t.width()
		t.rows = t.rows[max(likely, slices.IndexFunc(t.rows, func(r row) bool { return len(r.cells) == width }))+1:]
	} else if likely >= 0 {
		return status.Invalidf("line %d may be a header, or an example; pass --header yes or --header no", t.rows[likely].line)
	}
	return nil
}
