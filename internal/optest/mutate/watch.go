package mutate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/runnel-ml/runnel/internal/status"
)

// MemoryLimit is what a fuzzed run may hold.
func MemoryLimit() int { return *scale << 22 }

// Flags for a longer or stricter search than that of an ordinary test.
var (
	Seed   = flag.Uint64("mutate.seed", 1, "the seed of the random cases")
	Effort = flag.Int("mutate.effort", 1, "try this many times the usual number of cases")

	scale    = flag.Int("mutate.scale", 1, "let tensors and the memory limit be this many times as large")
	patience = flag.Duration("mutate.patience", 20*time.Second, "the processor time that a case may take once it is cancelled")
)

// Watch runs a case, cancels it after some processor time, and returns its error. The fault is not nil if
// the case panicked, even where that was recovered, or made an allocation far above MemoryLimit. A case that
// ignores its context is one too; if it goes on and on, that ends the process, with its description and every stack.
func Watch(allowed time.Duration, describe func() string, run func(context.Context) error) (err, fault error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	before, start, done := heapBytes(), processorTime(), make(chan struct{})
	defer close(done)
	var cancelledAt atomic.Int64
	watchdog := time.AfterFunc(allowed, func() {
		// A blocked case uses no processor, so the clock bounds each wait too.
		if outlasts(done, start+allowed, 20*allowed) {
			cancelledAt.Store(int64(processorTime()))
			cancel()
		}
		if outlasts(done, processorTime()+*patience+20*time.Second, 5*time.Minute) {
			stacks := make([]byte, 1<<20)
			panic(fmt.Sprintf("a case ignores its deadline: %s\n\n%s", describe(), stacks[:runtime.Stack(stacks, true)]))
		}
	})
	defer watchdog.Stop()
	err = run(ctx)
	if errors.Is(err, status.ErrPanic) {
		return err, err
	}
	if at := time.Duration(cancelledAt.Load()); at > 0 && processorTime()-at > *patience {
		return err, fmt.Errorf("it went on for %v after it was cancelled", processorTime()-at)
	}
	// Mere garbage grows the heap only to a multiple of what was alive, so that much is allowed too.
	if grown := heapBytes() - before; grown > 16*int64(MemoryLimit())+2*before {
		return err, fmt.Errorf("the heap grew by %d bytes under a limit of %d; the error is %v", grown, MemoryLimit(), err) //nolint:errorlint // err may be nil
	}
	return err, nil
}

// outlasts reports whether a case is still running at a processor time, or after the longest wait.
func outlasts(done <-chan struct{}, until, longest time.Duration) bool {
	for began := time.Now(); processorTime() < until && time.Since(began) < longest; {
		select {
		case <-done:
			return false
		case <-time.After(min(longest/20, 20*time.Millisecond)):
		}
	}
	return true
}

// heapBytes returns what the heap holds, garbage included.
func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
