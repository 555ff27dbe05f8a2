package session

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/exec"
)

// A small model runs in about the time that a few cache lines take to move between cores. So what
// every run writes is spread over lanes, one for each core, and a core keeps to the lane it used last.
var lanes = runtime.NumCPU()

type lane struct{ index int }

// lastLane is a sync.Pool because that is the only storage that Go keeps by core.
var lastLane = sync.Pool{New: func() any { return new(lane) }}

// padding covers two cache lines, since processors fetch them in pairs.
type padding [120]byte

// gate counts the runs in flight, so that closing can wait for them.
type gate struct {
	runs   []runCount
	closed atomic.Bool
	mu     sync.Mutex
	left   sync.Cond
}

type runCount struct {
	atomic.Int64
	_ padding
}

func newGate() *gate {
	g := &gate{runs: make([]runCount, lanes)}
	g.left.L = &g.mu
	return g
}

// enter reports whether the gate is open. If so, leave must follow, in the same lane.
func (g *gate) enter(lane int) bool {
	g.runs[lane].Add(1)
	if g.closed.Load() {
		g.leave(lane)
		return false
	}
	return true
}

func (g *gate) leave(lane int) {
	g.runs[lane].Add(-1)
	if g.closed.Load() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.left.Broadcast()
	}
}

// close returns when every run has left.
func (g *gate) close() {
	g.closed.Store(true)
	g.mu.Lock()
	defer g.mu.Unlock()
	for lane := range g.runs {
		for g.runs[lane].Load() > 0 {
			g.left.Wait()
		}
	}
}

// idleRunners holds a runner in each lane, so a burst of callers leaves no more behind than can run at once.
type idleRunners []struct {
	atomic.Pointer[exec.Runner]
	_ padding
}

// take returns the lane's runner, or another lane's, or nil.
func (idle idleRunners) take(own *lane) *exec.Runner {
	for i := range idle {
		if slot := &idle[(own.index+i)%len(idle)]; slot.Load() != nil {
			if runner := slot.Swap(nil); runner != nil {
				return runner
			}
		}
	}
	return nil
}

// give keeps a runner for the next run. A core that finds its lane taken moves to a free one.
func (idle idleRunners) give(own *lane, runner *exec.Runner) {
	for i := range idle {
		if index := (own.index + i) % len(idle); idle[index].CompareAndSwap(nil, runner) {
			if i > 0 {
				own.index = index
			}
			return
		}
	}
}
