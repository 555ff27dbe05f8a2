package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxThreads = 256
	// An idle thread polls for this long before it sleeps: longer while a run is in
	// flight, because waking a sleeper takes tens of microseconds.
	spinInRun = time.Millisecond
	spinIdle  = 100 * time.Microsecond
	// yieldEvery is how often a polling thread lets other goroutines have its core.
	yieldEvery = 50 * time.Microsecond
)

type cacheLine [64]byte

// pool is the process's set of workers. They start on demand and never exit.
var pool struct {
	runs    atomic.Int32 // runs in flight
	_       cacheLine
	mu      sync.Mutex // guards starting a worker
	started atomic.Int32
	workers [maxThreads]*worker
}

// A seat is one thread's share of a job. Its holder takes items from the front, so
// that from one job to the next a core sees the same part of the data; threads
// that have finished their own share steal from the back.
type seat struct {
	team   *Team
	index  int
	worker *worker       // the last holder; only the team's goroutine uses it
	items  atomic.Uint64 // first<<32 | end
	_      cacheLine
}

func (s *seat) take(front bool) (item int, ok bool) {
	for {
		old := s.items.Load()
		first, end := old>>32, old&(1<<32-1)
		if first >= end {
			return 0, false
		}
		if front && s.items.CompareAndSwap(old, old+1<<32) {
			return int(first), true
		}
		if !front && s.items.CompareAndSwap(old, old-1) {
			return int(end - 1), true
		}
	}
}

// failure carries a panic from a worker to the caller.
type failure struct{ value any }

// run does items [0, items) of j on up to width threads.
func (t *Team) run(j job, items, width int) {
	width = min(width, items)
	if width <= 1 {
		for i := 0; i < items && (i == 0 || !t.Cancelled()); i++ {
			j.do(i, &t.scratch)
		}
		return
	}
	if t.seats == nil {
		t.wake = make(chan struct{}, 1)
		t.seats = make([]seat, t.threads)
		for i := range t.seats {
			t.seats[i].team, t.seats[i].index = t, i
		}
	}
	t.job, t.busy = j, true
	t.pending.Store(int64(items))
	for i := range width {
		lo, hi := share(items, width, i)
		t.seats[i].items.Store(uint64(lo)<<32 | uint64(hi))
	}
	for i := 1; i < width; i++ {
		t.seats[i].fill(t.procs - 1)
	}
	t.drain(0, &t.scratch)
	t.await()
	t.busy = false
	if f := t.failure.Load(); f != nil {
		t.failure.Store(nil)
		panic(f.value)
	}
}

// drain does items until none is left to claim. The job is read only after a
// claim, since a late worker may arrive during a later job than it was called for.
func (t *Team) drain(home int, s *scratch) {
	finished := int64(0)
	for i := range t.seats {
		from := &t.seats[(home+i)%len(t.seats)]
		for item, ok := from.take(i == 0); ok; item, ok = from.take(i == 0) {
			t.attempt(item, s)
			finished++
		}
	}
	if finished > 0 && t.pending.Add(-finished) == 0 && t.waiting.CompareAndSwap(true, false) {
		t.wake <- struct{}{}
	}
}

func (t *Team) attempt(item int, s *scratch) {
	defer func() {
		if value := recover(); value != nil {
			t.failure.CompareAndSwap(nil, &failure{value})
		}
	}()
	if t.failure.Load() == nil && !t.Cancelled() {
		t.job.do(item, s)
	}
}

// await returns when the items that other threads claimed are finished.
func (t *Team) await() {
	var spin spinner
	for t.pending.Load() != 0 {
		if spin.again(spinInRun) {
			continue
		}
		t.waiting.Store(true)
		if t.pending.Load() != 0 || !t.waiting.CompareAndSwap(true, false) {
			<-t.wake
		}
	}
}

// fill finds a worker for the seat, starting one if fewer than limit exist. If all
// are taken, the seat's items are stolen instead.
func (s *seat) fill(limit int) {
	if w := s.worker; w != nil && (w.seat.Load() == s || w.hire(s)) {
		return
	}
	started := int(pool.started.Load())
	for _, w := range pool.workers[:started] {
		if w.hire(s) {
			s.worker = w
			return
		}
	}
	if started >= min(limit, maxThreads) {
		return
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if int(pool.started.Load()) == started {
		s.worker = &worker{wake: make(chan struct{}, 1)}
		s.worker.seat.Store(s)
		pool.workers[started] = s.worker
		pool.started.Add(1)
		go s.worker.serve()
	}
}

type worker struct {
	seat    atomic.Pointer[seat] // nil when free
	parked  atomic.Bool
	wake    chan struct{}
	_       cacheLine
	scratch scratch
}

func (w *worker) hire(s *seat) bool {
	if !w.seat.CompareAndSwap(nil, s) {
		return false
	}
	if w.parked.Load() && w.parked.CompareAndSwap(true, false) {
		w.wake <- struct{}{}
	}
	return true
}

func (w *worker) serve() {
	for {
		s := w.next()
		s.team.drain(s.index, &w.scratch)
		w.seat.Store(nil)
		// The team may have started another job while it still saw this worker seated.
		if items := s.items.Load(); items>>32 < items&(1<<32-1) {
			w.seat.CompareAndSwap(nil, s)
		}
	}
}

// next waits to be hired. It polls only while there is a core to spare.
func (w *worker) next() *seat {
	var spin spinner
	for {
		if s := w.seat.Load(); s != nil {
			return s
		}
		limit := spinIdle
		if pool.runs.Load() == 1 {
			limit = spinInRun
		}
		if spin.again(limit) {
			continue
		}
		w.parked.Store(true)
		if w.seat.Load() == nil || !w.parked.CompareAndSwap(true, false) {
			<-w.wake
		}
		spin = spinner{}
	}
}

// A spinner paces a polling loop.
type spinner struct {
	polls   int
	start   time.Time
	yielded time.Duration
}

// again reports whether the loop has polled for less than limit.
func (s *spinner) again(limit time.Duration) bool {
	pause()
	if s.polls++; s.polls%64 != 0 {
		return true
	}
	if s.start.IsZero() {
		s.start = time.Now()
	}
	elapsed := time.Since(s.start)
	if elapsed-s.yielded > yieldEvery {
		s.yielded = elapsed
		runtime.Gosched()
	}
	return elapsed < limit
}
