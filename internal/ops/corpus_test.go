package ops_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
)

// exceptions reads the cases known to differ from TensorFlow: an id and its reason a line.
func exceptions(t *testing.T) map[string]string {
	files, err := filepath.Glob("*/testdata/exceptions.txt")
	if err != nil {
		t.Fatal(err)
	}
	reasons := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			id, reason, found := strings.Cut(strings.TrimSpace(line), " ")
			if !found {
				t.Fatalf("%s: %q has no reason", file, line)
			}
			reasons[id] = reason
		}
	}
	return reasons
}

func TestCorpus(t *testing.T) {
	dir := optest.CorpusDir(t, "ops")
	excepted := exceptions(t)
	total, passed := 0, 0
	for _, family := range ops.Families() {
		t.Run(family.Name, func(t *testing.T) {
			for _, op := range kernel.NewRegistry(family.Register).Names() {
				path := filepath.Join(dir, op+".jsonl.gz")
				if _, err := os.Stat(path); err != nil {
					continue
				}
				t.Run(op, func(t *testing.T) {
					ran, ok := runRecorded(t, path, excepted)
					total, passed = total+ran, passed+ok
				})
			}
		})
	}
	t.Logf("%d of %d cases match TensorFlow", passed, total)
	const mostExceptions = 50 // 0.2% of the corpus
	if len(excepted) > mostExceptions {
		t.Errorf("%d cases are excepted", len(excepted))
	}
}

func runRecorded(t *testing.T, path string, excepted map[string]string) (ran, passed int) {
	cases, err := optest.ReadRecorded(path)
	if err != nil {
		t.Fatal(err)
	}
	const mostShown = 2
	failed := 0
	for _, c := range cases {
		err := c.Check(ops.Builtin())
		switch reason := excepted[c.ID]; {
		case err == nil && reason != "":
			t.Errorf("%s is listed as an exception, but passes", c.ID)
		case err == nil:
			passed++
		case reason != "":
			t.Logf("%s differs: %s", c.ID, reason)
		default:
			if failed++; failed <= mostShown {
				t.Errorf("%s: %.1800v", c.ID, err)
			}
		}
	}
	if failed > mostShown {
		t.Errorf("%d of %d cases fail", failed, len(cases))
	}
	return len(cases), passed
}
