package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/examples/internal/digits"
)

func TestTrainsResumesAndExports(t *testing.T) {
	set := settings{out: t.TempDir(), checkpoints: t.TempDir(), logs: t.TempDir()}
	var printed strings.Builder
	for _, set.epochs = range []int{2, 4} {
		if err := run(t.Context(), set, &printed); err != nil {
			t.Fatal(err)
		}
	}
	if lines := strings.Split(printed.String(), "\n"); len(lines) != 5 || !strings.HasPrefix(lines[2], "epoch  3/4 [====") {
		t.Errorf("the second run did not resume at the third epoch:\n%s", &printed)
	}
	if events, _ := filepath.Glob(filepath.Join(set.logs, "events.out.tfevents.*")); len(events) != 2 {
		t.Errorf("two runs wrote the event files %q", events)
	}

	_, test, err := digits.Load()
	if err != nil {
		t.Fatal(err)
	}
	if accuracy, err := test.Judge(t.Context(), set.out); err != nil || accuracy < 0.9 {
		t.Errorf("the exported model's accuracy is %v: %v", accuracy, err)
	}
}
