package queue

import (
	"container/heap"
	"slices"

	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// element is a tensor for each of a queue's components.
type element []*tensor.Tensor

// order stores elements, and decides which leaves next.
type order interface {
	Len() int
	add(e element)
	next() element
	// restore takes back elements that next gave.
	restore(taken []element)
}

type fifo []element

func (f *fifo) Len() int { return len(*f) }

func (f *fifo) add(e element) { *f = append(*f, e) }

func (f *fifo) restore(taken []element) { *f = slices.Insert(*f, 0, taken...) }

func (f *fifo) next() element {
	e := (*f)[0]
	(*f)[0], *f = nil, (*f)[1:]
	return e
}

type shuffled struct {
	fifo
	random philox.Sampler
}

func (s *shuffled) next() element {
	last := len(s.fifo) - 1
	i := s.random.Uint32() % uint32(last+1)
	e := s.fifo[i]
	s.fifo[i] = s.fifo[last]
	s.fifo = slices.Delete(s.fifo, last, last+1)
	return e
}

// prioritized is a heap, with the lowest first component on top.
type prioritized struct{ fifo }

func (p *prioritized) Less(i, j int) bool {
	return tensor.Data[int64](p.fifo[i][0])[0] < tensor.Data[int64](p.fifo[j][0])[0]
}

func (p *prioritized) Swap(i, j int) { p.fifo[i], p.fifo[j] = p.fifo[j], p.fifo[i] }

func (p *prioritized) Push(e any) { p.fifo.add(e.(element)) }

func (p *prioritized) Pop() any {
	last := len(p.fifo) - 1
	e := p.fifo[last]
	p.fifo = slices.Delete(p.fifo, last, last+1)
	return e
}

func (p *prioritized) add(e element) { heap.Push(p, e) }

func (p *prioritized) next() element { return heap.Pop(p).(element) }

func (p *prioritized) restore(taken []element) {
	for _, e := range taken {
		p.add(e)
	}
}
