package fuzz

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// spareBytes is what any kernel may take without asking.
const spareBytes = 4 << 20

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func allocated() int64 { return metric("/gc/heap/allocs:bytes") }

// checkAppetite runs a node again, and fails if it holds much memory that it did not reserve. Half as much
// as its tensors is allowed: by default those fill at most half of the process, so that always has room.
func (w *world) checkAppetite(n *kernel.Node, inputs []*tensor.Tensor) error {
	impl, err := ops.Builtin().Resolve(n)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	run := &kernel.Run{Env: w.harness.Env, Ctx: ctx, Team: w.harness.Team}
	run.Team.Begin(ctx.Done())
	defer run.Team.End()
	var size, reserved int64
	invoke := func() {
		before := limits.Reserved()
		outputs, _ := kernel.Invoke(run, n, impl, inputs...) // a failure must be as modest
		size, reserved = 0, limits.Reserved()-before
		for _, t := range append(outputs, inputs...) {
			size += int64(t.Footprint() + t.TextBytes())
		}
	}
	modest := func(held int64) bool { return held-reserved <= size/2+spareBytes }
	before := allocated()
	invoke()
	if modest(allocated() - before) {
		return nil
	}
	if held := peakOf(invoke); !modest(held) {
		return fmt.Errorf("it held %d bytes, but reserved %d and has tensors of %d", held, reserved, size)
	}
	return nil
}

// peakOf returns about the most memory that a function holds at once, garbage aside.
func peakOf(run func()) int64 {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	runtime.GC()
	live := func() int64 { return metric("/gc/heap/live:bytes") }
	base, peak, done := live(), make(chan int64), atomic.Bool{}
	go func() {
		most := base
		for !done.Load() {
			time.Sleep(50 * time.Microsecond)
			most = max(most, live())
		}
		peak <- most
	}()
	run()
	done.Store(true)
	return <-peak - base
}
