package tensorio

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
)

// Decimal is the mark before the fraction in a table's numbers. Empty means work it out.
type Decimal string

// The two marks. Whichever is not in use may separate thousands.
const (
	DecimalPoint Decimal = "point"
	DecimalComma Decimal = "comma"
)

func (d Decimal) marks() (fraction, thousands string) {
	if d == DecimalComma {
		return ",", "."
	}
	return ".", ","
}

// isGrouped reports whether text is an integer with a separator between thousands, as in -1,234.
func isGrouped(text, separator string) bool {
	groups := strings.Split(strings.TrimLeft(text, "+-"), separator)
	for _, group := range groups[1:] {
		if len(group) != 3 || !isDigits(group) {
			return false
		}
	}
	return len(groups) > 1 && isDigits(groups[0]) && len(groups[0]) <= 3 && groups[0][0] != '0'
}

// markOf returns the decimal mark that a number must be using, if it shows one.
func markOf(cell string) Decimal {
	switch point, comma := strings.LastIndex(cell, "."), strings.LastIndex(cell, ","); {
	case point > comma && !isGrouped(cell, "."):
		return DecimalPoint
	case comma > point && !isGrouped(cell, ","):
		return DecimalComma
	}
	return ""
}

// findDecimal returns the mark that the table's numbers agree on.
func (t *table) findDecimal() (Decimal, error) {
	var found Decimal
	var foundLine int
	var doubt error
	for _, r := range t.rows {
		for _, cell := range r.cells {
			switch mark := markOf(cell); {
			case mark != "" && found == "":
				found, foundLine = mark, r.line
			case mark != "" && mark != found:
				return "", status.Invalidf("line %d: %.40q has a decimal %s, but line %d has a decimal %s", r.line, cell, mark, foundLine, found)
			case mark == "" && doubt == nil && (strings.Contains(cell, ",") || t.delimiter == ';' && strings.Contains(cell, ".")):
				doubt = status.Invalidf("line %d: %.40q may be a fraction or thousands; pass --decimal point or --decimal comma", r.line, cell)
			}
		}
	}
	if found == "" {
		return DecimalPoint, doubt
	}
	return found, nil
}

// normalizeNumbers respells every cell with a decimal point and no separators.
func (t *table) normalizeNumbers(decimal Decimal) (err error) {
	for _, r := range t.rows {
		for i, cell := range r.cells {
			r.cells[i] = strings.ReplaceAll(strings.TrimSpace(cell), "−", "-")
		}
	}
	if decimal == "" {
		if decimal, err = t.findDecimal(); err != nil {
			return err
		}
	}
	fraction, thousands := decimal.marks()
	for _, r := range t.rows {
		for i, cell := range r.cells {
			if mark := markOf(cell); mark != "" && mark != decimal {
				return status.Invalidf("line %d: %.40q does not use a decimal %s", r.line, cell, decimal)
			}
			whole, rest, hasFraction := strings.Cut(cell, fraction)
			for _, separator := range []string{thousands, "\u00a0", "\u202f", "'"} {
				if strings.Contains(whole, separator) && isGrouped(whole, separator) {
					whole = strings.ReplaceAll(whole, separator, "")
				}
			}
			if r.cells[i] = whole; hasFraction {
				r.cells[i] += "." + rest
			}
		}
	}
	return nil
}
