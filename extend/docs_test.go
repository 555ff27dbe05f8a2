package extend_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheGuideQuotesCodeThatRuns(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var sources string
	for _, pattern := range []string{"*_example_test.go", "../examples/plugin/*.*", "../cmd/libtensorflow/testdata/plugins/*.c"} {
		for _, name := range must(filepath.Glob(pattern)) {
			sources += words(string(must(os.ReadFile(name))))
		}
	}
	quotes := regexp.MustCompile("(?s)```(?:go|c|python)\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/extending.md"))), -1)
	if len(quotes) == 0 {
		t.Fatal("the guide has no code")
	}
	for _, quote := range quotes {
		if !strings.Contains(sources, words(quote[1])) {
			t.Errorf("no example has this:\n%s", quote[1])
		}
	}
}
