package limits

import (
	"errors"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/status"
)

func TestParse(t *testing.T) {
	var s Set
	if err := s.Parse("memory=1.5GB, nodes = 7,call-depth=200"); err != nil || s != (Set{Memory: 3 << 29, Nodes: 7, CallDepth: 200}) {
		t.Errorf("got %v, %v", s, err)
	}
	if s.Get(Nodes) != 7 || s.Get(Nesting) != 100 || s.AtLoad() != 3<<29 {
		t.Errorf("%v gives %d nodes, a nesting of %d and %d bytes at load", s, s.Get(Nodes), s.Get(Nesting), s.AtLoad())
	}
	for list, want := range map[string]string{
		"speed=1": "the limits are memory, nodes", "nodes": "whole number", "nodes=0": "whole number", "nodes=1KB": "whole number",
		"memory=lots": "such as 512MB", "nesting=1000000": "from 1 to 10000",
	} {
		if err := new(Set).Parse(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", list, err, want)
		}
	}
}

func TestReserve(t *testing.T) {
	if err := Reserve(1 << 20); err != nil {
		t.Error(err)
	}
	for _, size := range []int{-1, Capacity(), Capacity() + 1} {
		if err := Reserve(size); !errors.Is(err, status.ResourceExhausted) {
			t.Errorf("%d of %d bytes: got %v", size, Capacity(), err)
		}
	}
}
