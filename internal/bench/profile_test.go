package bench

import (
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/exec"
)

func TestNestedTimeIsCountedOnce(t *testing.T) {
	step := func(id, depth int, took time.Duration) exec.StepTiming {
		return exec.StepTiming{StepInfo: exec.StepInfo{ID: id, Depth: depth}, Duration: took}
	}
	costs := ownCosts([]exec.StepTiming{step(0, 0, 100), step(1, 1, 40), step(2, 2, 30), step(1, 1, 50), step(3, 0, 7)})
	for id, want := range []time.Duration{10, 60, 30, 7} {
		if costs[id].Time != want {
			t.Errorf("step %d took %v, want %v", id, costs[id].Time, want)
		}
	}
	if costs[1].Calls != 2 {
		t.Errorf("the loop's body ran %d times, want 2", costs[1].Calls)
	}
}
