package status

import (
	"fmt"
	"reflect"
)

// An operand may come from a model and be of any size, and its text is several times as large.
const (
	maxQuotedBytes = 4 << 10
	maxListed      = 1 << 10
)

// abridge replaces the long operands of a message by some that print only their start.
func abridge(operands []any) {
	for i, operand := range operands {
		switch value := reflect.ValueOf(operand); {
		case value.Kind() == reflect.String && value.Len() > maxQuotedBytes:
			operands[i] = long{value, maxQuotedBytes}
		case value.Kind() == reflect.Slice && value.Len() > maxListed && !describesItself(operand):
			operands[i] = long{value, maxListed}
		}
	}
}

func describesItself(operand any) bool {
	switch operand.(type) {
	case error, fmt.Stringer:
		return true
	}
	return false
}

// long is a text or a list of which an error shows the start.
type long struct {
	value reflect.Value
	shown int
}

func (l long) Format(f fmt.State, verb rune) {
	format := fmt.FormatString(f, verb)
	if verb != 'q' && (verb == 's' || l.value.Kind() == reflect.String) { // a message that is passed on
		_, _ = fmt.Fprintf(f, format, l.value.Interface())
		return
	}
	_, _ = fmt.Fprintf(f, format+"...", l.value.Slice(0, l.shown).Interface())
}
