package remote

import (
	"math"
	"runtime"
	"sync"
)

// minFootprint is how much other tasks may hold for a member before it looks for garbage.
const minFootprint = 256 << 20

// ledger records what other tasks hold for a member. The zero value is empty.
type ledger struct {
	mu         sync.Mutex
	lastID     int64
	outputs    map[int64]int // how many of each op's
	bytes, low int64         // now, and the least since the last collection
}

// nextID returns a positive int32 that no value has. A busy client goes through them all in a day.
func (l *ledger) nextID() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if l.lastID = l.lastID%math.MaxInt32 + 1; l.outputs[l.lastID] == 0 {
			return l.lastID
		}
	}
}

// enter starts a collection whenever the total has doubled. The collector sees only the
// small handles, and left alone might not run before the other tasks are out of memory.
func (l *ledger) enter(c *claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outputs == nil {
		l.outputs = map[int64]int{}
	}
	l.outputs[c.id.op]++
	if l.bytes += c.bytes; l.bytes > 2*l.low+minFootprint {
		l.low = l.bytes
		go runtime.GC()
	}
}

func (l *ledger) strike(c *claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outputs[c.id.op]--; l.outputs[c.id.op] == 0 {
		delete(l.outputs, c.id.op)
	}
	l.bytes -= c.bytes
	l.low = min(l.low, l.bytes)
}
