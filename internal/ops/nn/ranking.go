package nn

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func topOps[T tensor.Real]() []kernel.Op {
	return []kernel.Op{
		{Name: "TopK", Shape: topKShape, Run: topK[T]},
		{Name: "TopKV2", Shape: topKShape, Run: topK[T]},
		{Name: "NthElement", Shape: nthElementShape, Run: nthElement[T]},
	}
}

func rankingOps() []kernel.Op {
	return []kernel.Op{
		{Name: "InTopK", Shape: inTopKShape, Run: inTopK},
		{Name: "InTopKV2", Shape: inTopKShape, Run: inTopK},
	}
}

// ranked is an element's position, and a key that sorts greater elements first.
type ranked struct {
	key   uint64
	index int
}

var rankings = sync.Pool{New: func() any { return new([]ranked) }}

// rankKey lets one sort serve all types. NaN is the greatest value, and the two zeros are equal.
func rankKey[T tensor.Real](x T) uint64 {
	var one T = 1
	switch {
	case math.IsNaN(float64(x)):
		return 0
	case one/2 != 0:
		bits := math.Float64bits(float64(x) + 0)
		if x < 0 {
			return bits
		}
		return math.MaxInt64 - bits&math.MaxInt64
	case -one < 0:
		return math.MaxInt64 - uint64(int64(x))
	}
	return ^uint64(x)
}

func keepBest(candidates []ranked, k int) []ranked {
	slices.SortFunc(candidates, func(a, b ranked) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return a.index - b.index
	})
	return candidates[:k]
}

// greatest returns the k greatest elements of a row in order, the earlier of equals first. k is positive.
// It gathers what beats the k-th best so far, and sorts only when that has doubled the list.
func greatest[T tensor.Real](best []ranked, row []T, k int) []ranked {
	const minSlack = 8
	var bar T
	best, barred := best[:0], false
	for i, x := range row {
		if barred && x <= bar {
			continue
		}
		if best = append(best, ranked{rankKey(x), i}); len(best)-k >= max(k, minSlack) {
			best = keepBest(best, k)
			bar, barred = row[best[k-1].index], true
		}
	}
	return keepBest(best, k)
}

// selection takes the last keep of the k greatest elements in each row.
type selection[T tensor.Real] struct {
	x, values     []T
	indices       *tensor.Tensor // may be nil
	cols, k, keep int
}

func (s selection[T]) run(lo, hi int) {
	list := rankings.Get().(*[]ranked)
	defer rankings.Put(list)
	indices, memory := borrow[int64](s.keep)
	defer memory.release()
	for i := lo; i < hi; i++ {
		row := s.x[i*s.cols:][:s.cols]
		*list = greatest(*list, row, s.k)
		for j, r := range (*list)[s.k-s.keep:] {
			s.values[i*s.keep+j], indices[j] = row[r.index], int64(r.index)
		}
		if s.indices != nil {
			storeIndices(s.indices, i*s.keep, indices)
		}
	}
}

func (s selection[T]) apply(c *kernel.Context) error {
	if s.x, s.values, s.cols = kernel.In[T](c, 0), kernel.Out[T](c, 0), c.In(0).Dim(-1); len(s.values) == 0 {
		return nil
	}
	const sortCost, floatsPerRank = 64, 20 // twice k candidates, in a list that grows by copying
	rows := len(s.x) / s.cols
	if err := c.AdmitScratch(s.k * floatsPerRank * min(rows, c.Team.Threads())); err != nil {
		return err
	}
	spread(c.Team, rows, s.cols+s.k*sortCost, s)
	return nil
}

func topKShape(s *kernel.Shapes) {
	k := s.Attr.Int("k")
	if s.NumInputs() > 1 {
		s.Scalars(1)
		k = s.Size(1)
	}
	if dims, ok := s.MinRank(0, 1); ok {
		last := len(dims) - 1
		if dims[last] >= 0 && dims[last] < k {
			s.Fail("k is %d, but the rows have only %d elements", k, dims[last])
		}
		if bits := 8*s.OutTypes[1].Size() - 1; dims[last] > 0 && (dims[last]-1)>>bits > 0 {
			s.Fail("%v cannot index rows of %d elements", s.OutTypes[1], dims[last])
		}
		dims = append(dims[:last:last], k)
		s.Set(0, dims...)
		s.Set(1, dims...)
	}
}

func topK[T tensor.Real](c *kernel.Context) error {
	indices := c.Out(1)
	return selection[T]{indices: indices, k: indices.Dim(-1), keep: indices.Dim(-1)}.apply(c)
}

func nthElementShape(s *kernel.Shapes) {
	s.Scalars(1)
	n := s.Size(1)
	if dims, ok := s.MinRank(0, 1); ok {
		last := len(dims) - 1
		if dims[last] >= 0 && dims[last] <= n {
			s.Fail("n is %d, but the rows have only %d elements", n, dims[last])
		}
		s.Set(0, dims[:last]...)
	}
}

func nthElement[T tensor.Real](c *kernel.Context) error {
	k := c.In(0).Dim(-1) - c.Int(1)
	if c.Attr.Bool("reverse") {
		k = c.Int(1) + 1
	}
	return selection[T]{k: k, keep: 1}.apply(c)
}

func inTopKShape(s *kernel.Shapes) {
	if s.NumInputs() > 2 {
		s.Scalars(2)
	}
	s.Set(0, s.Merge("the batch sizes of the predictions and the targets", s.Rank(0, 2)[0], s.Rank(1, 1)[0]))
}

func inTopK(c *kernel.Context) error {
	k, classes, out := c.Attr.Int("k"), c.In(0).Dim(1), kernel.Zeros[bool](c, 0)
	if len(c.Inputs) > 2 {
		k = c.Int(2)
	}
	for i, target := range c.Ints(1) {
		if target < 0 || target >= classes {
			continue
		}
		row, ahead, finite := kernel.In[float32](c, 0)[i*classes:][:classes], 0, true
		for _, p := range row {
			ahead += bit(p > row[target])
			finite = finite && abs(p) <= math.MaxFloat32
		}
		out[i] = finite && ahead < k
	}
	return nil
}
