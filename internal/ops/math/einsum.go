package math

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/product"
	"github.com/runnel-ml/runnel/internal/ops/math/einsum"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func einsumShape(s *kernel.Shapes) {
	equation, err := einsum.Parse(s.Attr.String("equation"))
	if !s.Check(err) {
		return
	}
	shapes, ranks := make([]tensor.Shape, s.NumInputs()), make([]int, s.NumInputs())
	for i := range shapes {
		dims, ranked := s.In(i)
		if !ranked && i < len(equation.Inputs) {
			term := equation.Inputs[i]
			if strings.Contains(term, einsum.Ellipsis) && strings.Contains(equation.Output, einsum.Ellipsis) {
				return
			}
			dims = tensor.UnknownDims(len(einsum.Named(term)))
		}
		shapes[i], ranks[i] = dims, len(dims)
	}
	inputs, output, err := equation.Labels(ranks...)
	if !s.Check(err) {
		return
	}
	sizes := map[einsum.Label]int{}
	for i, labels := range inputs {
		for axis, label := range labels {
			size := shapes[i][axis]
			if before, seen := sizes[label]; seen && label.Broadcasts() {
				size = s.Broadcast(tensor.Shape{before}, tensor.Shape{size})[0]
			} else if seen && before >= 0 && size >= 0 && before != size {
				s.Fail("label %c needs dimension %d at axis %d of the input shaped %v", rune(label), before, axis, shapes[i])
			} else if seen {
				size = s.Merge("the sizes labelled "+string(rune(label)), before, size)
			}
			sizes[label] = size
		}
	}
	dims := make(tensor.Shape, len(output))
	mapInto(dims, output, func(label einsum.Label) int { return sizes[label] })
	setChecked(s, dims)
}

// planCache remembers a node's plan for the input shapes that it saw last. Plans are immutable.
type planCache struct {
	equation einsum.Equation
	last     atomic.Pointer[contraction]
}

func (cache *planCache) plan(c *kernel.Context) *contraction {
	p := cache.last.Load()
	if p != nil && slices.EqualFunc(p.shapes, c.Inputs, func(dims tensor.Shape, t *tensor.Tensor) bool { return dims.Equal(t.Shape()) }) {
		return p
	}
	shapes := make([]tensor.Shape, len(c.Inputs))
	mapInto(shapes, c.Inputs, func(t *tensor.Tensor) tensor.Shape { return t.Shape().Clone() })
	p = planContraction(cache.equation, c.OutShape(0), shapes)
	cache.last.Store(p)
	return p
}

func newEinsum[T tensor.Number](n *kernel.Node, sum *reducer[T]) (kernel.Kernel, error) {
	equation, err := einsum.Parse(n.Attr.String("equation"))
	cache := &planCache{equation: equation}
	return func(c *kernel.Context) error {
		dst, a, b := kernel.Out[T](c, 0), kernel.In[T](c, 0), kernel.In[T](c, len(c.Inputs)-1)
		if len(a) == 0 || len(b) == 0 {
			clear(dst)
			return nil
		}
		p := cache.plan(c)
		if err := c.AdmitScratch(p.copied() * c.OutTypes[0].Size() / 4); err != nil {
			return err
		}
		if p.sparse {
			clear(dst)
		}
		if p.swapped {
			a, b = b, a
		}
		dense := dst
		if move := p.moves[result]; move != nil {
			var memory *scratch
			dense, memory = borrow[T](move.count)
			defer memory.release()
		}
		if len(c.Inputs) == 1 {
			condense(c.Team, p, left, sum, dense, a)
		} else {
			contract(c.Team, p, sum, dense, a, b)
		}
		if move := p.moves[result]; move != nil {
			transfer(dense, dst, move.loops, false)
		}
		return nil
	}, err
}

// condense fills dst with an input's dense copy, summed over the labels that only it has.
func condense[T any](team *cpu.Team, p *contraction, t int, sum *reducer[T], dst, src []T) {
	move := p.moves[t]
	if p.summed[t] == 1 {
		transfer(dst, src, move.loops, true)
		return
	}
	terms, memory := borrow[T](move.count)
	transfer(terms, src, move.loops, true)
	sum.reduce(team, dst, terms, pass{len(dst), p.summed[t], 1})
	memory.release()
}

// transfer copies from strided to dense if gather is true, and otherwise back.
func transfer[T any](dense, strided []T, loops []moveLoop, gather bool) {
	switch l := loops[0]; {
	case len(loops) > 1:
		for i := range l.size {
			transfer(dense[i*l.denseStride:], strided[i*l.stride:], loops[1:], gather)
		}
	case gather && l.stride == 1:
		copy(dense[:l.size], strided)
	case gather:
		for i := range dense[:l.size] {
			dense[i] = strided[i*l.stride]
		}
	default:
		for i, x := range dense[:l.size] {
			strided[i*l.stride] = x
		}
	}
}

func contract[T tensor.Number](team *cpu.Team, p *contraction, sum *reducer[T], dst, a, b []T) {
	operands := [2][]T{a, b}
	var memory [2]*scratch
	for t, move := range p.moves[:result] {
		if move != nil {
			src := operands[t]
			operands[t], memory[t] = borrow[T](move.count / p.summed[t])
			condense(team, p, t, sum, operands[t], src)
		}
	}
	x, y, calls := operands[left], operands[right], 1
	for _, l := range p.outer {
		calls *= l.size
	}
	if cost := p.callCost(); calls < 2*team.Threads() || staysSerial(calls, cost) {
		multiplyRange(team, p, dst, x, y, 0, calls)
	} else {
		team.For(calls, cost, func(lo, hi int) { multiplyRange(team, p, dst, x, y, lo, hi) })
	}
	for _, m := range memory {
		if m != nil {
			m.release()
		}
	}
}

// callCost estimates one call's work, at several multiplications a cycle.
func (p *contraction) callCost() int {
	return int(min(float64(p.batch.size*p.m.size*p.n.size)*float64(p.k.size)/16+costly, 1<<30))
}

// multiplyRange makes the calls [lo, hi) of a contraction.
func multiplyRange[T tensor.Number](team *cpu.Team, p *contraction, dst, a, b []T, lo, hi int) {
	for call := lo; call < hi; call++ {
		at := p.offsets(call)
		x, y := product.Operand[T]{Data: a[at[left]:], BatchStride: p.batch.strides[left]}, product.Operand[T]{Data: b[at[right]:], BatchStride: p.batch.strides[right]}
		x.Stride, x.Transposed = storage(left, p.m, p.k)
		y.Stride, y.Transposed = storage(right, p.k, p.n)
		product.MultiplyStrided(team, p.batch.size, p.m.size, p.n.size, p.k.size, x, y, dst[at[result]:], p.m.strides[result])
	}
}

func (p *contraction) offsets(call int) (at [3]int) {
	for _, l := range slices.Backward(p.outer) {
		for t, stride := range l.strides {
			at[t] += call % l.size * stride
		}
		call /= l.size
	}
	return at
}

// storage says how a matrix with these rows and columns lies in a tensor.
func storage(t int, rows, cols loop) (stride int, transposed bool) {
	if cols.size == 1 || cols.strides[t] == 1 {
		return max(rows.strides[t], cols.size), false
	}
	return max(cols.strides[t], rows.size), true
}
