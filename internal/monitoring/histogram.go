package monitoring

import (
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

const maxBuckets = 1 << 20

// Buckets is the ascending upper bounds of a histogram. The last is the largest float.
type Buckets struct{ limits []float64 }

// ExponentialBuckets returns count bounds, from scale on, each growth times the last.
func ExponentialBuckets(scale, growth float64, count int) (Buckets, error) {
	if count < 1 || count > maxBuckets {
		return Buckets{}, status.Invalidf("a histogram needs from 1 to %d buckets, not %d", maxBuckets, count)
	}
	limits := append(make([]float64, 0, count+1), scale)
	for i := 1; i < count; i++ {
		if limits = append(limits, limits[i-1]*growth); !(limits[i] > limits[i-1]) {
			return Buckets{}, status.Invalidf("bounds from %v with a growth of %v do not ascend", scale, growth)
		}
	}
	if limits[count-1] < math.MaxFloat64 {
		limits = append(limits, math.MaxFloat64)
	}
	return Buckets{limits}, nil
}

// Histogram counts samples by bucket. It is safe for concurrent use.
type Histogram struct {
	mu    sync.Mutex
	state pb.HistogramProto
}

// NewHistogram returns a histogram with no samples.
func NewHistogram(b Buckets) *Histogram {
	return &Histogram{state: pb.HistogramProto{
		Min: math.MaxFloat64, Max: -math.MaxFloat64, BucketLimit: b.limits, Bucket: make([]float64, len(b.limits)),
	}}
}

// Add counts a sample in the first bucket whose bound is above it, or else in the last.
func (h *Histogram) Add(sample float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.state
	s.Bucket[sort.Search(len(s.Bucket)-1, func(i int) bool { return sample < s.BucketLimit[i] })]++
	if !math.IsNaN(sample) {
		s.Min, s.Max = min(s.Min, sample), max(s.Max, sample)
	}
	s.Num++
	s.Sum += sample
	s.SumSquares += sample * sample
}

// Proto returns a copy of the histogram, with its empty buckets.
func (h *Histogram) Proto() *pb.HistogramProto {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.state
	return &pb.HistogramProto{
		Min: s.Min, Max: s.Max, Num: s.Num, Sum: s.Sum, SumSquares: s.SumSquares,
		BucketLimit: slices.Clone(s.BucketLimit), Bucket: slices.Clone(s.Bucket),
	}
}
