package cpu

import (
	"fmt"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/hugepage"
)

// scratch is one thread's working memory.
type scratch struct {
	a, b, c buffer
	rows    []rowOffsets
	taps    []windowTap
	masks   []int
	// kept outlives an item, so that the thread's next one can go on from it.
	kept    buffer
	keptKey keptKey
}

// A keptKey says what scratch.kept holds.
type keptKey struct {
	job  uint64 // from jobSerial
	part int
}

var jobSerial atomic.Uint64

// jobs is a team's storage for the job in hand, which saves allocating it. Each is
// cleared after use, so as not to keep the caller's data alive.
type jobs struct {
	ranges    rangeJob
	product   productJob
	matMul    matMulJob
	pad       padJob
	winograd  winogradJob
	block     blockJob
	pool      poolJob
	attention attentionJob

	// Memory that all the threads of a job share.
	input, middle, sums buffer
	taps, masks         []int
}

// A buffer is memory that is reused, and grows on demand.
type buffer []float32

// get returns n floats, aligned to a cache line, with whatever they last held.
func (b *buffer) get(n int) []float32 {
	if n > len(*b) {
		*b = aligned(n + n/8)
	}
	return (*b)[:n:n]
}

func aligned(n int) []float32 {
	s := hugepage.Make[float32](n + maxLanes)
	skip := int(-uintptr(unsafe.Pointer(&s[0])) / 4 % maxLanes)
	return s[skip : skip+n : skip+n]
}

// resize sets the length of a reused slice, whose contents do not matter.
func resize[T any](s *[]T, n int) []T {
	if n > cap(*s) {
		*s = Apart[T](max(n, 2*cap(*s)))
	}
	*s = (*s)[:n]
	return *s
}

// Apart returns n zeros that share no cache line with other memory. Go packs small
// objects together, so one core's writes would otherwise evict what another is reading.
func Apart[T any](n int) []T {
	var element T
	margin := ceilDiv(2*len(cacheLine{}), int(unsafe.Sizeof(element))) // processors fetch lines in pairs
	return make([]T, n+2*margin)[margin : margin+n : margin+n]
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// volume multiplies sizes, and panics if one is negative or the product overflows.
func volume(sizes ...int) int {
	product := uint(1)
	for _, size := range sizes {
		high, low := bits.Mul(product, uint(size))
		if size < 0 || high != 0 || int(low) < 0 {
			panic("cpu: a size is negative or too large")
		}
		product = low
	}
	return int(product)
}

// extent returns how many elements rows of cols elements span when they are stride apart.
func extent(rows, stride, cols int) int {
	if volume(rows, cols) == 0 {
		return 0
	}
	return volume(volume(rows-1, stride) + cols)
}

// need panics unless s has at least n elements. It stands between callers and the assembly.
func need[T any](s []T, n int) {
	if len(s) < n {
		tooShort(len(s), n)
	}
}

func tooShort(have, want int) {
	panic(fmt.Sprintf("cpu: a slice has %d elements, but its sizes call for %d", have, want))
}

// needOrNil is need for an optional slice.
func needOrNil(s []float32, n int) {
	if s != nil {
		need(s, n)
	}
}

// from returns s[i:], or nil for nil.
func from(s []float32, i int) []float32 {
	if s == nil {
		return nil
	}
	return s[i:]
}

// pointer returns the address of s[i], or nil for nil.
func pointer(s []float32, i int) *float32 {
	if s == nil {
		return nil
	}
	return &s[i]
}

// offset returns the address i floats after p, or nil for nil.
func offset(p *float32, i int) *float32 {
	if p == nil {
		return nil
	}
	return (*float32)(unsafe.Add(unsafe.Pointer(p), 4*i))
}

// view returns the n floats that start i after p, or nil for nil.
func view(p *float32, i, n int) []float32 {
	if p == nil {
		return nil
	}
	return unsafe.Slice(offset(p, i), n)
}
