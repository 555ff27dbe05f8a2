package strings

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
)

func TestMatchesAreThoseOfTheStandardLibrary(t *testing.T) {
	random, run := rand.New(rand.NewPCG(1, 2)), &kernel.Run{Ctx: t.Context()}
	join := func(count int, parts ...string) (text string) {
		for range random.IntN(count) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for i := range 5000 {
		source := join(6, "a", "b*", "(a|é)", "(b)?", ".", `\b`, `\B`, "^", "$", "(?m)", "(?i)", "|", " +?", `\Q`, "()()()()(a?)")
		text := join(9, "a", "A", "b", " ", "\n", "é", "\xc3", "\xa9")
		p, err := compilePattern(run, source)
		if err != nil {
			t.Fatal(err)
		}
		if i%2 == 0 {
			p.size = quickSteps // as if the text were long
		}
		var got [][]int
		if err := p.each(run, text, -1, func(match []int) error { got = append(got, match); return nil }); err != nil {
			t.Fatal(err)
		}
		want := regexp.MustCompile(source).FindAllStringSubmatchIndex(text, -1)
		if !slices.EqualFunc(got, want, func(a, b []int) bool { return slices.Equal(a, b[:min(len(b), 2*lastGroup+2)]) }) {
			t.Fatalf("%q in %q: got %v, want %v", source, text, got, want)
		}
	}
}

func TestLongMatchStopsWithTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run := &kernel.Run{Env: new(kernel.Env), Ctx: ctx}
	p, err := compilePattern(run, strings.Repeat("x*", 50_000)+"y")
	if err != nil {
		t.Fatal(err)
	}
	cancel()
	if _, err := p.find(run, strings.Repeat("x", 1<<24), 0); !errors.Is(err, status.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSlowCompileStopsWithTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	source := "(?i)" + strings.Repeat(`[B-\x{1E942}]`, 100)
	if _, err := compilePattern(&kernel.Run{Env: new(kernel.Env), Ctx: ctx}, source); !errors.Is(err, status.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHugePatternIsRefused(t *testing.T) {
	if _, err := compilePattern(&kernel.Run{Env: new(kernel.Env), Ctx: t.Context()}, strings.Repeat("x{1000}", 1000)); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("got %v", err)
	}
}
