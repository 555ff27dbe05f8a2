package philox

import (
	"math"
	"testing"
)

// The known answers published with Random123.
func TestKnownAnswers(t *testing.T) {
	for start, want := range map[Generator]Block{
		{}: {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
		{math.MaxUint64, math.MaxUint64, math.MaxUint64}: {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
	} {
		if got := start.Next(); got != want {
			t.Errorf("got %x, want %x", got, want)
		}
	}
}

func TestSkipCarries(t *testing.T) {
	if got, want := (Generator{Low: math.MaxUint64}).Skipped(2), (Generator{Low: 1, High: 1}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSamplerFollowsTheBlocks(t *testing.T) {
	g := New(1, 2)
	s := g.Sampler()
	for range 3 {
		for _, want := range g.Next() {
			if got := s.Uint32(); got != want {
				t.Fatalf("got %x, want %x", got, want)
			}
		}
	}
}
