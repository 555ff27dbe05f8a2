package limits

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/status"
)

// unlimited stands for a bound that is not set.
const unlimited = min(1<<60, math.MaxInt/2)

var capacity = sync.OnceValue(func() int { return min(machineMemory(), addressRoom()) })

// Capacity returns the bytes that the process can hold: the least of
// the machine's memory, the container's, and what the rlimits leave.
func Capacity() int { return capacity() }

// maxCredit is how much may be allocated between two looks at the heap.
const maxCredit = 64 << 20

var heap struct {
	credit, reserved atomic.Int64

	mu      sync.Mutex
	granted int // lately, so perhaps not allocated yet
}

// Reserve returns an error unless the process has room for size more bytes. Go cannot
// recover from a failed allocation, so call it before making one whose size comes from outside.
// It collects garbage before it refuses. Nothing needs to be given back.
func Reserve(size int) error {
	heap.reserved.Add(int64(size))
	if 0 <= size && size <= maxCredit && heap.credit.Add(-int64(size)) > 0 {
		return nil
	}
	return reserveSlowly(size)
}

// Reserved returns the sum of all that was asked of Reserve, which tests compare with what was allocated.
func Reserved() int64 { return heap.reserved.Load() }

// Note counts bytes that may have been allocated with no reservation, so that the heap is looked at in time.
func Note(size int) { heap.credit.Add(-int64(size)) }

func reserveSlowly(size int) error {
	if size < 0 || size > Capacity() {
		return noRoom(size, Capacity())
	}
	heap.mu.Lock()
	defer heap.mu.Unlock()
	// Growing the heap uses up address space for good, so collect while there is still some.
	room, mappable := measure()
	if size >= room-heap.granted || size > mappable/2 {
		runtime.GC()
		room, _ = measure()
		heap.granted = 0
	}
	if size > room || room <= 0 {
		heap.credit.Store(0)
		return noRoom(size, room)
	}
	heap.granted = heap.granted/2 + size
	heap.credit.Store(int64(min((room-size)/4, maxCredit)))
	return nil
}

// measure returns how much more can be allocated, and how much as far as address space alone goes.
// Both leave a margin for small objects and for the runtime itself.
func measure() (room, mappable int) {
	held, idle := heapBytes()
	// Idle memory may lie in pieces, so only part of it is counted on.
	mappable = max(addressRoom()-min(2*maxCredit, Capacity()/8), idle/3*2)
	return min(Capacity()-Capacity()/16-held, mappable), mappable
}

func noRoom(size, room int) error {
	return status.Errorf(status.ResourceExhausted,
		"%d more bytes are above the process's memory limit: it has room for %d of its %d", uint(size), max(room, 0), Capacity())
}

// heapBytes returns what the runtime holds, garbage included, and what it has mapped and could use again.
func heapBytes() (held, idle int) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	free := samples[1].Value.Uint64() + samples[2].Value.Uint64()
	return clamp(samples[0].Value.Uint64() - free), clamp(free)
}

func clamp(bytes uint64) int { return int(min(bytes, unlimited)) }
