package status

import (
	"errors"
	"regexp"
	"testing"
)

func TestRecoveredPanicNamesItsPlace(t *testing.T) {
	first := func(values []int) (_ int, err error) {
		defer Recover(&err)
		return values[0], nil
	}
	_, err := first(nil)
	if !errors.Is(err, ErrPanic) || !regexp.MustCompile(`index out of range.*NamesItsPlace.*panic_test.go:12\)$`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}
