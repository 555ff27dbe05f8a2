package cpu

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestForVisitsEachItemOnce(t *testing.T) {
	for _, cores := range []int{1, 4} {
		useCores(t, cores)
		var callers sync.WaitGroup
		for _, team := range []*Team{nil, NewTeam(1), NewTeam(2), NewTeam(4), NewTeam(9)} {
			callers.Go(func() {
				for n := range 300 {
					visits := make([]int, n)
					if n%2 == 0 {
						team.Begin(nil)
					}
					team.For(n, 1<<(n%24), func(lo, hi int) {
						team.For(hi-lo, minShare, func(from, to int) {
							for i := from; i < to; i++ {
								visits[lo+i]++
							}
						})
					})
					team.End()
					if slices.ContainsFunc(visits, func(v int) bool { return v != 1 }) {
						t.Errorf("%d threads: visits are %v", team.Threads(), visits)
					}
				}
			})
		}
		callers.Wait()
	}
	if runs := pool.runs.Load(); runs != 0 {
		t.Errorf("%d runs are still counted", runs)
	}
}

// meet runs fn in two items that can only finish if they run at the same time.
func meet(team *Team, fn func(item int)) {
	var arrived sync.WaitGroup
	arrived.Add(2)
	team.For(2, minShare, func(lo, _ int) {
		arrived.Done()
		arrived.Wait()
		fn(lo)
	})
}

// awaitIdlePool returns once every worker sleeps.
func awaitIdlePool(t *testing.T) {
	deadline := time.Now().Add(time.Minute)
	for _, w := range pool.workers[:pool.started.Load()] {
		for !w.parked.Load() {
			if time.Now().After(deadline) {
				t.Fatal("an idle worker is still awake")
			}
			time.Sleep(time.Millisecond)
		}
	}
}

func TestWorkersSleepAndWake(t *testing.T) {
	useCores(t, 2)
	team := NewTeam(2)
	for range 3 {
		awaitIdlePool(t)
		// The worker outlasts the caller's polling, so the caller must sleep and be woken too.
		meet(team, func(item int) { time.Sleep(time.Duration(item) * 3 * spinInRun) })
	}
}

func TestPanicReachesTheCaller(t *testing.T) {
	useCores(t, 2)
	team := NewTeam(2)
	for culprit := range 2 {
		awaitIdlePool(t)
		got := panicOf(func() {
			meet(team, func(item int) {
				if item == culprit {
					panic("item failed")
				}
			})
		})
		if got != "item failed" {
			t.Errorf("recovered %q", got)
		}
	}
}

func panicOf(fn func()) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	fn()
	return ""
}

func TestCancellationSkipsTheRest(t *testing.T) {
	useCores(t, 2)
	for _, team := range []*Team{NewTeam(1), NewTeam(2)} {
		done := make(chan struct{})
		cancel := sync.OnceFunc(func() { close(done) })
		var items atomic.Int32
		count := func(lo, hi int) {
			cancel()
			items.Add(int32(hi - lo))
		}
		team.Begin(done)
		team.For(100, maxItemCycles, count)
		if !team.Cancelled() || int(items.Load()) > team.Threads() {
			t.Errorf("%d items ran after cancellation", items.Load())
		}
		team.End()
		items.Store(0)
		if team.For(100, maxItemCycles, count); items.Load() != 100 {
			t.Errorf("the next run did %d items", items.Load())
		}
	}
}

func TestPackingIgnoresCancellation(t *testing.T) {
	useCores(t, 2)
	const n = 256
	team, done, weights := NewTeam(2), make(chan struct{}), slices.Repeat([]float32{1}, n*n)
	close(done)
	team.Begin(done)
	defer team.End()
	if packed := PackMatrix(team, weights, n, n, n, false, nil); !slices.Equal(packed.data, weights) || !team.Cancelled() {
		t.Error("the weights are incomplete, or the cancellation was lost")
	}
}

func TestRunsShareTheCores(t *testing.T) {
	useCores(t, 4)
	for i, want := range []int{4, 2, 1, 1, 1} {
		team := NewTeam(0)
		team.Begin(nil)
		t.Cleanup(team.End)
		if got := team.width(100); got != want {
			t.Errorf("run %d gets %d threads, want %d", i, got, want)
		}
	}
}

func TestSetISARejectsUnknownNames(t *testing.T) {
	if err := SetISA("mmx"); err == nil || !strings.Contains(err.Error(), "portable") {
		t.Errorf("error is %v", err)
	}
	if got := bestISA("portable"); got != portable {
		t.Errorf("the limit chose %s", got.name)
	}
}

// kernelCalls returns a call of each kind of kernel that reads all of in and writes
// all of out, when they hold 16×16 pixels of 32 channels.
func kernelCalls(team *Team, in, out []float32) map[string]func() {
	const side, n = 16, 32
	weights, three := make([]float32, 9*n*n), Window{KH: 3, KW: 3}
	plain, same := Geometry{N: 1, H: side, W: side}, Geometry{1, side, side, 1, 1, 1, 1}
	matrix, spec := PackMatrix(nil, weights, n, n, n, false, nil), FilterSpec{Window: three.normal(), In: n, Out: n, Groups: 1}
	direct, winograd := packFilter(nil, weights, spec, nil, 0), packFilter(nil, weights, spec, nil, 4)
	pointwise := PackFilter(nil, weights, FilterSpec{Window: Window{KH: 1, KW: 1}, In: n, Out: n}, nil)
	depthwise, transposed := PackDepthwise(weights, three, n, 1, nil), PackTransposed(nil, weights, three, n, n, nil)
	heads := func(s []float32) Heads { return Heads{Data: s, RowStride: n} }
	return map[string]func(){
		"Gemm": func() { Gemm(team, side*side, in, n, matrix, out, n, &Epilogue{Act: Relu()}) },
		"MatMul": func() {
			MatMul(team, 1, side*side, n, n, Operand{Data: in, Stride: n}, Operand{Data: weights, Stride: n}, out, n, nil)
		},
		"Conv2D":       func() { Conv2D(team, direct, in, same, out, nil) },
		"Winograd":     func() { Conv2D(team, winograd, in, same, out, nil) },
		"Conv2DScaled": func() { Conv2DScaled(team, pointwise, in, weights, plain, out, nil) },
		"Depthwise":    func() { Depthwise(team, depthwise, in, same, out, nil, nil) },
		"ConvBlock": func() {
			ConvBlock(team, &Block{Expand: pointwise, Depthwise: depthwise, Project: pointwise}, in, same, out, nil)
		},
		"ConvTranspose": func() { ConvTranspose(team, transposed, in, same, out, nil) },
		"MaxPool":       func() { MaxPool(team, three, n, in, same, out) },
		"Attention": func() {
			Attention(team, AttentionSpec{1, 1, side * side, 9, n, n, 1}, heads(in), heads(weights), heads(weights), Heads{}, heads(out))
		},
		"Transpose":  func() { Transpose(out, n, in, side*side, n, side*side) },
		"Add":        func() { Add(out[:side*side*n], in, in) },
		"Softmax":    func() { Softmax(out[:side*side*n], in, n) },
		"LayerNorm":  func() { LayerNorm(out[:side*side*n], in, nil, n, nil, nil, 1) },
		"MulAddRows": func() { MulAddRows(out[:side*side*n], in, 2, weights, weights, Relu()) },
	}
}

func TestWarmKernelsDoNotAllocate(t *testing.T) {
	eachISA(t, func(f *fixture) {
		for name, run := range kernelCalls(NewTeam(1), f.floats(8192), f.floats(8192)) {
			if allocations := testing.AllocsPerRun(3, run); allocations != 0 {
				f.Errorf("%s allocates %v times", name, allocations)
			}
		}
	})
}

func TestShortSlicesPanic(t *testing.T) {
	whole, short := make([]float32, 8192), make([]float32, 8191)
	for _, calls := range []map[string]func(){kernelCalls(nil, short, whole), kernelCalls(nil, whole, short)} {
		for name, run := range calls {
			if got := panicOf(run); !strings.Contains(got, "8191") {
				t.Errorf("%s: recovered %q", name, got)
			}
		}
	}
}
