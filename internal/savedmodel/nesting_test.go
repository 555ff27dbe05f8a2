package savedmodel

import (
	"bytes"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/pb"
)

func TestUnknownFieldsOfTextMeetTheNestingLimit(t *testing.T) {
	err := decoder{}.text(bytes.Repeat([]byte("x{"), 4<<20), new(pb.GraphDef))
	if err == nil || !strings.Contains(err.Error(), "nesting limit") {
		t.Errorf("got %v", err)
	}
}
