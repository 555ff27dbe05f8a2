package remote

import (
	"math"
	"sync"
	"time"
)

// lifetime ends a context that goes unused for too long. A Python client never closes its own.
type lifetime struct {
	mu       sync.Mutex
	timer    *time.Timer
	calls    int
	lastUsed time.Time
}

// start has expire called after so many seconds without a call. With none, it never is.
func (l *lifetime) start(seconds int64, expire func()) {
	if seconds <= 0 {
		return
	}
	limit := time.Duration(min(seconds, math.MaxInt32)) * time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastUsed = time.Now()
	l.timer = time.AfterFunc(limit, func() {
		if l.expired(limit) {
			expire()
		}
	})
}

// expired sets the timer again if it reports false.
func (l *lifetime) expired(limit time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := limit - time.Since(l.lastUsed)
	if l.calls > 0 {
		left = limit
	}
	if left > 0 && l.timer != nil {
		l.timer.Reset(left)
	}
	return left <= 0
}

func (l *lifetime) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls++
}

func (l *lifetime) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls--
	l.lastUsed = time.Now()
}

func (l *lifetime) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}
