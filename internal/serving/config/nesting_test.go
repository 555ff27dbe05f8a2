package config

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/pb"
)

func TestUnknownFieldsCannotNestWithoutEnd(t *testing.T) {
	err := parse("deep", bytes.Repeat([]byte("x{"), 4<<20), new(pb.GraphDef), slog.New(slog.DiscardHandler))
	if err == nil || !strings.Contains(err.Error(), "nesting limit") {
		t.Errorf("got %v", err)
	}
}
