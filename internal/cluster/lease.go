package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-ml/runnel/internal/rpc"
)

// Graph sessions have no keep-alive, and TensorFlow's client drops a connection that is idle, only to make another.
// So a client with no connection may be alive, and the sessions that were left last are kept for a good while.
const (
	maxAbandoned   = 32
	longestAbsence = 24 * time.Hour
)

// Lease ends a session whose client has gone without closing it.
type Lease struct {
	set    *leases
	end    func()
	caller atomic.Pointer[rpc.Caller]
}

// leases holds a task's leases, and looks them over for as long as there are any.
type leases struct {
	grace time.Duration // for which any client may be without a connection

	mu    sync.Mutex
	all   map[*Lease]struct{}
	timer *time.Timer
}

// NewLease has end called, on another goroutine, some time after the caller of a handler has lost its connection.
func (t *Task) NewLease(ctx context.Context, end func()) *Lease {
	s := &t.leases
	l := &Lease{set: s, end: end}
	l.Renew(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[*Lease]struct{}{}
	}
	if s.all[l] = struct{}{}; s.timer == nil {
		s.timer = time.AfterFunc(s.grace, s.sweep)
	}
	return l
}

// Renew says that the client is now the caller of a handler. l may be nil.
func (l *Lease) Renew(ctx context.Context) {
	if l != nil {
		l.caller.Store(rpc.CallerOf(ctx))
	}
}

// Cancel is for a session that has ended. l may be nil.
func (l *Lease) Cancel() {
	if l == nil {
		return
	}
	s := l.set
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.all, l); len(s.all) == 0 && s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

func (s *leases) sweep() {
	s.mu.Lock()
	if s.timer != nil {
		s.timer.Reset(s.grace)
	}
	s.mu.Unlock()
	s.endAbandoned(s.grace, longestAbsence)
}

func (s *leases) endAbandoned(grace, longest time.Duration) {
	var abandoned []*Lease
	absences := map[*Lease]time.Duration{}
	s.mu.Lock()
	for l := range s.all {
		if absence := l.caller.Load().Absence(); absence >= grace {
			abandoned, absences[l] = append(abandoned, l), absence
		}
	}
	s.mu.Unlock()
	slices.SortFunc(abandoned, func(a, b *Lease) int { return cmp.Compare(absences[a], absences[b]) })
	for i, l := range abandoned {
		if i >= maxAbandoned || absences[l] >= longest {
			l.Cancel()
			l.end()
		}
	}
}
