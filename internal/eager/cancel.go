package eager

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Canceller ends a context.Context, and runs callbacks on the goroutine that cancels it.
// It is safe for concurrent use.
type Canceller struct {
	ctx    context.Context
	stop   context.CancelFunc
	done   chan struct{} // closed once the callbacks have run
	tokens atomic.Int64

	mu        sync.Mutex
	callbacks map[int64]func() // nil once cancelling has begun
}

// NewCanceller returns a canceller with no callbacks.
func NewCanceller() *Canceller {
	c := &Canceller{done: make(chan struct{}), callbacks: map[int64]func(){}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Context returns the context that Cancel ends.
func (c *Canceller) Context() context.Context { return c.ctx }

// Token returns a new name for a callback.
func (c *Canceller) Token() int64 { return c.tokens.Add(1) - 1 }

// Register sets a token's callback, and reports false if it is too late.
func (c *Canceller) Register(token int64, callback func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.callbacks != nil {
		c.callbacks[token] = callback
	}
	return c.callbacks != nil
}

// TryDeregister drops a token's callback, and reports false if it is too late.
func (c *Canceller) TryDeregister(token int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.callbacks, token)
	return c.callbacks != nil
}

// Deregister is TryDeregister that, if it is too late, waits for the callbacks. They must not call it.
func (c *Canceller) Deregister(token int64) bool {
	inTime := c.TryDeregister(token)
	if !inTime {
		<-c.done
	}
	return inTime
}

// Cancel ends the context and runs the callbacks in the order of their tokens. Only the first call does anything.
func (c *Canceller) Cancel() {
	c.mu.Lock()
	callbacks := c.callbacks
	c.callbacks = nil
	c.mu.Unlock()
	if callbacks == nil {
		return
	}
	defer close(c.done)
	c.stop()
	for _, token := range slices.Sorted(maps.Keys(callbacks)) {
		callbacks[token]()
	}
}

// Cancelling reports whether Cancel has begun and not finished.
func (c *Canceller) Cancelling() bool { return c.ctx.Err() != nil && !c.Cancelled() }

// Cancelled reports whether Cancel has finished.
func (c *Canceller) Cancelled() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
