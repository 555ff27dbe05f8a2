package cpu

import (
	"math"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// minShare is the least work worth handing to another thread, in the units of
	// [Team.For]: about five microseconds.
	minShare = 16 << 10
	// minKernelShare is the same for this package's kernels, whose estimates are tighter.
	minKernelShare = 3 << 10
)

// A Team is one run's handle on the process's worker pool. It is cheap, should be
// reused from run to run, and serves one goroutine at a time. A nil *Team is valid
// everywhere and means a single thread.
type Team struct {
	_       cacheLine
	threads int
	done    <-chan struct{}
	begun   bool // between Begin and End
	counted bool // this run is included in pool.runs
	procs   int  // GOMAXPROCS when the run was counted
	busy    bool // a job is spread over the pool
	spare   bool // borrowed from spareTeams

	scratch scratch // the calling goroutine's; workers have their own
	jobs    jobs

	job     job
	seats   []seat
	failure atomic.Pointer[failure]
	wake    chan struct{}
	waiting atomic.Bool
	_       cacheLine
	pending atomic.Int64 // items of the job not yet finished
	_       cacheLine
}

// A job is work cut into independent items.
type job interface {
	do(item int, s *scratch)
}

// NewTeam returns a team of at most threads threads, the caller included. Zero or
// less means GOMAXPROCS.
func NewTeam(threads int) *Team {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return &Team{threads: min(threads, maxThreads)}
}

// Threads returns the most threads that the team will use.
func (t *Team) Threads() int {
	if t == nil {
		return 1
	}
	return t.threads
}

// Begin starts a run; End must follow. Runs in flight share the cores fairly. Once
// done (which may be nil) is closed, For and the kernels skip their remaining work
// and leave their outputs undefined, so check [Team.Cancelled] before using a
// result. Packing always finishes. A team also works outside Begin and End.
func (t *Team) Begin(done <-chan struct{}) {
	if t != nil {
		t.done, t.begun = done, true
	}
}

// End finishes the run that Begin started.
func (t *Team) End() {
	if t == nil {
		return
	}
	if t.counted {
		pool.runs.Add(-1)
	}
	t.done, t.begun, t.counted = nil, false, false
}

// Cancelled reports whether the channel given to Begin is closed. The function
// given to For may call it.
func (t *Team) Cancelled() bool {
	if t == nil || t.done == nil {
		return false
	}
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// For calls fn on disjoint ranges that cover [0, n), perhaps concurrently, and
// returns when all are done. cost estimates one item's work in simple scalar
// operations (about a cycle each); small totals stay on the caller. A panic in fn
// is raised again in the caller. fn may itself use the team.
func (t *Team) For(n, cost int, fn func(lo, hi int)) {
	if n <= 0 {
		return
	}
	total := work(n, max(cost, 1))
	if t == nil || t.busy || total < 2*minShare {
		fn(0, n)
		return
	}
	width := t.width(total / minShare)
	chunks := min(n, total/maxItemCycles+1)
	if width == 1 || n == 1 {
		for i := 0; i < chunks && (i == 0 || !t.Cancelled()); i++ {
			fn(share(n, chunks, i))
		}
		return
	}
	chunks = min(n, max(chunks, width*itemsPerThread))
	j := &t.jobs.ranges
	*j = rangeJob{fn, n, chunks}
	t.run(j, chunks, width)
	j.fn = nil
}

// forAll is For without cancellation, for results that outlive the run.
func (t *Team) forAll(n, cost int, fn func(lo, hi int)) {
	if t != nil && !t.busy {
		defer func(done <-chan struct{}) { t.done = done }(t.done)
		t.done = nil
	}
	t.For(n, cost, fn)
}

type rangeJob struct {
	fn        func(lo, hi int)
	n, chunks int
}

func (j *rangeJob) do(item int, _ *scratch) {
	j.fn(share(j.n, j.chunks, item))
}

// share returns the bounds of part i when n things are cut into nearly equal parts.
func share(n, parts, i int) (lo, hi int) {
	size, extra := n/parts, n%parts
	return i*size + min(i, extra), (i+1)*size + min(i+1, extra)
}

// work multiplies sizes into an estimate of cost that saturates instead of overflowing.
func work(factors ...int) int {
	const limit = math.MaxInt >> 2
	product := uint(1)
	for _, f := range factors {
		high, low := bits.Mul(product, uint(f))
		if product = low; high != 0 || low > limit {
			product = limit
		}
	}
	return int(product)
}

// kernelWidth returns how many threads a kernel that takes so many cycles should use.
func (t *Team) kernelWidth(cycles int) int { return t.width(cycles / minKernelShare) }

// width returns how many threads a job worth so many shares should use now. A run
// counts as load on the pool only from its first large job, so that tiny models
// never touch shared memory.
func (t *Team) width(shares int) int {
	if shares < 2 || t.spare {
		return 1
	}
	if !t.counted {
		t.procs = runtime.GOMAXPROCS(0)
		if t.begun {
			t.counted = true
			pool.runs.Add(1)
		}
	}
	runs := int(pool.runs.Load())
	if !t.counted {
		runs++
	}
	return max(1, min(t.threads, t.procs/runs, shares))
}

// spareTeams lends scratch memory to kernels called with a nil or busy team.
var spareTeams = sync.Pool{New: func() any { return &Team{threads: 1, spare: true} }}

// acquire returns a team whose jobs and scratch the caller may use until release.
func (t *Team) acquire() *Team {
	if t == nil || t.busy {
		return spareTeams.Get().(*Team)
	}
	return t
}

func (t *Team) release() {
	if t.spare {
		spareTeams.Put(t)
	}
}
