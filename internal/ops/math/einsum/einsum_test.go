package einsum_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/math/einsum"
)

func TestLabels(t *testing.T) {
	equation, err := einsum.Parse("a...b,...b->...a")
	if err != nil {
		t.Fatal(err)
	}
	inputs, output, err := equation.Labels(4, 2)
	if got, want := fmt.Sprint(inputs, output, err), "[[97 -2 -1 98] [-1 98]] [-2 -1 97] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, _, err := equation.Labels(1, 2); err == nil {
		t.Error("a rank below the number of labels was accepted")
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"ab", "a->a->a", "a,b,c->a", "a.b->a", "...a...->a", "a->b", "a,b->a,b", strings.Repeat("a", 1000) + "->a"} {
		if _, err := einsum.Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
