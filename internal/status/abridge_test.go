package status

import (
	"strings"
	"testing"
)

func TestLongOperandsAreCutShort(t *testing.T) {
	text := strings.Repeat("a", 1<<20)
	for format, operand := range map[string]any{"%q": text, "%v": make([]int, 1<<20), "%d": make([]int64, 1<<20), "%.9q": []byte(text)} {
		if message := Invalidf(format, operand).Error(); len(message) > 2*maxQuotedBytes || !strings.HasSuffix(message, "...") {
			t.Errorf("%s gave %d bytes: %.50s", format, len(message), message)
		}
	}
	if !strings.HasSuffix(Invalidf("%s", text).Error(), text) || !strings.HasSuffix(Invalidf("%v", []int{1, 2}).Error(), "[1 2]") {
		t.Error("a message or a short list was changed")
	}
}
