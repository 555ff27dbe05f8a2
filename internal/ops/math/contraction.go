package math

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/ops/math/einsum"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The tensors of a contraction.
const left, right, result = 0, 1, 2

// A loop is one label of an equation: its size, and its stride in each tensor.
// The stride is zero where the label is absent, and runs along a diagonal where it repeats.
type loop struct {
	size    int
	strides [3]int
}

// A move copies elements between a tensor and a dense array that has the loops as dimensions.
type move struct {
	loops []moveLoop // outermost first
	count int
}

type moveLoop struct{ size, stride, denseStride int }

// A contraction is the plan of an Einsum on inputs of given shapes, none of them empty:
// products of matrices that are read and written in place wherever their strides allow.
type contraction struct {
	shapes  []tensor.Shape
	swapped bool // left is the second input
	// moves holds, for each tensor that cannot be used in place, how it maps to a dense copy.
	moves [3]*move
	// summed is how many adjacent elements of an input's copy are added up, for labels that only it has.
	summed  [2]int
	m, n, k loop
	batch   loop   // one call's matrices
	outer   []loop // of calls
	sparse  bool   // the output has a repeated label, so it is zero off its diagonal
}

// planContraction plans an equation whose rule has passed.
func planContraction(equation einsum.Equation, out tensor.Shape, shapes []tensor.Shape) *contraction {
	p := &contraction{shapes: shapes}
	loops := labelLoops(equation, out, shapes)
	// The products write rows, so the output's last dimension should come from the right.
	if i := slices.IndexFunc(loops, func(l *loop) bool { return l.strides[result] == 1 }); len(shapes) == 2 && i >= 0 && loops[i].strides[right] == 0 {
		p.swapped = true
		for _, l := range loops {
			l.strides[left], l.strides[right] = l.strides[right], l.strides[left]
		}
	}
	having := func(order int, tensors ...int) []*loop {
		group := slices.DeleteFunc(slices.Clone(loops), func(l *loop) bool {
			for t, stride := range l.strides {
				if (stride != 0) != slices.Contains(tensors, t) {
					return true
				}
			}
			return false
		})
		slices.SortFunc(group, func(a, b *loop) int { return cmp.Compare(b.strides[order], a.strides[order]) })
		return group
	}
	batch, m, n, k := having(result, left, right, result), having(result, left, result), having(result, right, result), having(left, left, right)
	only := [2][]*loop{having(left, left), having(right, right)}
	p.sparse = extent(batch)*extent(m)*extent(n) != out.Len()

	for t, groups := range [2][2][]*loop{{m, k}, {k, n}} {
		p.summed[t] = extent(only[t])
		if len(shapes) == 1 || p.summed[t] > 1 || !isMatrix(t, groups[0], groups[1]) && !isMatrix(t, groups[1], groups[0]) {
			p.moves[t] = newMove(t, slices.Concat(batch, groups[0], groups[1], only[t]))
			makeDense(t, slices.Concat(batch, groups[0], groups[1]))
		}
	}
	if !isMatrix(result, m, n) || len(shapes) == 1 && p.sparse {
		p.moves[result] = newMove(result, slices.Concat(batch, m, n))
		makeDense(result, slices.Concat(batch, m, n))
	}
	p.m, p.n, p.k = merged(m), merged(n), merged(k)
	p.splitBatch(batch)
	return p
}

// copied returns the elements of the dense copies.
func (p *contraction) copied() (count int) {
	for _, m := range p.moves {
		if m != nil {
			count += m.count
		}
	}
	return count
}

// labelLoops returns a loop for each label whose size is not one.
func labelLoops(equation einsum.Equation, out tensor.Shape, shapes []tensor.Shape) (loops []*loop) {
	ranks := make([]int, len(shapes))
	mapInto(ranks, shapes, func(dims tensor.Shape) int { return len(dims) })
	inputs, output, _ := equation.Labels(ranks...)
	byLabel := map[einsum.Label]*loop{}
	visit := func(t int, labels []einsum.Label, dims tensor.Shape) {
		for i, stride := range dims.Strides() {
			if dims[i] == 1 {
				continue
			}
			if byLabel[labels[i]] == nil {
				byLabel[labels[i]] = &loop{size: dims[i]}
				loops = append(loops, byLabel[labels[i]])
			}
			byLabel[labels[i]].strides[t] += stride
		}
	}
	for t, labels := range inputs {
		visit(t, labels, shapes[t])
	}
	visit(result, output, out)
	return loops
}

// splitBatch gives one call as many of the innermost batch loops as it can take.
func (p *contraction) splitBatch(batch []*loop) {
	if p.m.size == 1 { // the row stride is then free to be the batch's
		p.m.strides[result] = max(merged(batch).strides[result], p.n.size)
	}
	split := len(batch)
	if merged(batch).strides[result] == p.m.size*p.m.strides[result] {
		for split > 0 && adjoin(left, batch[split-1:]) && adjoin(right, batch[split-1:]) && adjoin(result, batch[split-1:]) {
			split--
		}
	}
	p.batch = merged(batch[split:])
	for _, l := range batch[:split] {
		p.outer = append(p.outer, *l)
	}
}

func extent(loops []*loop) int {
	size := 1
	for _, l := range loops {
		size *= l.size
	}
	return size
}

// merged returns the one loop that adjoining loops amount to.
func merged(loops []*loop) loop {
	if len(loops) == 0 {
		return loop{size: 1}
	}
	return loop{extent(loops), loops[len(loops)-1].strides}
}

// adjoin reports whether loops, outermost first, walk a tensor with one stride.
func adjoin(t int, loops []*loop) bool {
	for i := 1; i < len(loops); i++ {
		if loops[i-1].strides[t] != loops[i].size*loops[i].strides[t] {
			return false
		}
	}
	return true
}

// isMatrix reports whether two groups of loops walk a tensor as the rows and the adjacent columns of a matrix.
func isMatrix(t int, rows, cols []*loop) bool {
	return adjoin(t, rows) && adjoin(t, cols) && (len(cols) == 0 || merged(cols).strides[t] == 1)
}

func makeDense(t int, loops []*loop) {
	stride := 1
	for _, l := range slices.Backward(loops) {
		l.strides[t] = stride
		stride *= l.size
	}
}

func newMove(t int, loops []*loop) *move {
	m := &move{count: 1}
	for _, l := range slices.Backward(loops) {
		if last := len(m.loops) - 1; last >= 0 && l.strides[t] == m.loops[last].size*m.loops[last].stride {
			m.loops[last].size *= l.size
		} else {
			m.loops = append(m.loops, moveLoop{l.size, l.strides[t], m.count})
		}
		m.count *= l.size
	}
	if len(m.loops) == 0 {
		m.loops = []moveLoop{{1, 1, 1}}
	}
	slices.Reverse(m.loops)
	return m
}
