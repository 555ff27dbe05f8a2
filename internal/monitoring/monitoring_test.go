package monitoring

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/status"
)

func TestNamesAndCells(t *testing.T) {
	var registry Registry
	create := func() (*Metric[*int], error) {
		return New(&registry, "calls", "", []string{"a", "b"}, func() *int { return new(int) })
	}
	m, err := create()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := create(); !errors.Is(err, status.AlreadyExists) {
		t.Errorf("a second metric of one name gave %v", err)
	}
	first, _ := m.Cell("x y", "z")
	same, _ := m.Cell("x y", "z")
	other, _ := m.Cell("x", "y z")
	if first != same || first == other {
		t.Error("cells do not follow their labels")
	}
	if _, err := m.Cell("x"); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("too few labels gave %v", err)
	}
	if cells := m.Close(); len(cells) != 2 {
		t.Errorf("closing gave %d cells, want 2", len(cells))
	}
	if _, err := create(); err != nil {
		t.Errorf("the name of a closed metric is not free: %v", err)
	}
}

func TestHistogram(t *testing.T) {
	buckets, err := ExponentialBuckets(1, 2, 3)
	if err != nil {
		t.Fatal(err)
	}
	h := NewHistogram(buckets)
	for _, sample := range []float64{-1, 1, 1.5, 4} {
		h.Add(sample)
	}
	got := h.Proto()
	if !slices.Equal(got.BucketLimit, []float64{1, 2, 4, math.MaxFloat64}) || !slices.Equal(got.Bucket, []float64{1, 2, 0, 1}) ||
		got.Min != -1 || got.Max != 4 || got.Num != 4 || got.Sum != 5.5 || got.SumSquares != 20.25 {
		t.Errorf("got %v", got)
	}
	if h.Add(math.Inf(1)); h.Proto().Bucket[3] != 2 {
		t.Error("infinity is not in the last bucket")
	}
	if _, err := ExponentialBuckets(1, 0.5, 3); err == nil {
		t.Error("descending bounds were accepted")
	}
}
