package bench

import (
	"math"
	"math/bits"
	"time"
)

// significantBits of each duration are kept, so a quantile is within 0.1% of the truth.
const significantBits = 10

// histogram counts durations in a few kilobytes, however many there are, so that
// measuring adds nothing to the memory that is measured.
type histogram struct {
	// counts is indexed by the number of low bits dropped, and then by the bits kept.
	counts [64 - significantBits]*[1 << significantBits]uint32
	total  int
}

func (h *histogram) add(d time.Duration) {
	dropped := max(0, bits.Len64(uint64(d))-significantBits)
	h.level(dropped)[d>>dropped]++
	h.total++
}

func (h *histogram) level(dropped int) *[1 << significantBits]uint32 {
	if h.counts[dropped] == nil {
		h.counts[dropped] = new([1 << significantBits]uint32)
	}
	return h.counts[dropped]
}

// each visits the buckets that are not empty, shortest durations first.
func (h *histogram) each(visit func(dropped, kept int, count uint32)) {
	for dropped, level := range h.counts {
		if level == nil {
			continue
		}
		for kept, count := range level {
			if count > 0 {
				visit(dropped, kept, count)
			}
		}
	}
}

func (h *histogram) merge(other *histogram) {
	other.each(func(dropped, kept int, count uint32) { h.level(dropped)[kept] += count })
	h.total += other.total
}

// quantile returns the least duration that this share of the samples do not exceed.
func (h *histogram) quantile(share float64) (d time.Duration) {
	left := int(math.Ceil(share * float64(h.total)))
	h.each(func(dropped, kept int, count uint32) {
		if left > 0 {
			d = time.Duration(kept)<<dropped + time.Duration(1)<<dropped/2
			left -= int(count)
		}
	})
	return d
}
