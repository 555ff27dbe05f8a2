package compile

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// planMemory shares buffers between values that are never alive together.
//
// It assigns buffers, not offsets: each grows to its largest tenant at run time. So
// the likely sizes only guide it, and the plan holds for any batch or any data.
func (c *compiler) planMemory(plan *Plan, nodes []*ir.Node) {
	owner := make([]int, len(plan.Constants)) // the slot whose memory each slot uses
	lastUse := make([]int, len(owner))
	for slot := range owner {
		owner[slot] = slot
	}
	for i, step := range plan.Steps {
		for _, slot := range step.Inputs {
			lastUse[owner[slot]] = i
		}
		for j := range step.Node.OutTypes {
			lastUse[step.Output+j] = i
		}
		if c.isView(nodes[i]) {
			owner[step.Output] = owner[step.Inputs[0]]
		}
	}
	forever := len(plan.Steps)
	for _, result := range plan.Results {
		lastUse[owner[result.Slot]] = forever
	}

	var pool bufferPool
	bufferOf := slices.Repeat([]int{NoBuffer}, len(owner))
	expiring := make([][]int, forever+1)
	for i := range plan.Steps {
		step := &plan.Steps[i]
		for j, dtype := range step.Node.OutTypes {
			if slot := step.Output + j; owner[slot] == slot && dtype.Size() > 0 {
				bufferOf[slot] = pool.take(c.likelyBytes(nodes[i].Out(j)), lastUse[slot] == forever)
				expiring[lastUse[slot]] = append(expiring[lastUse[slot]], bufferOf[slot])
			}
		}
		step.Buffers = bufferOf[step.Output:][:len(step.Node.OutTypes)]
		for _, buffer := range expiring[i] {
			pool.give(buffer)
		}
	}
	plan.Buffers = len(pool.sizes)
	for i := range plan.Results {
		result := &plan.Results[i]
		if result.Buffer = bufferOf[owner[result.Slot]]; owner[result.Slot] < plan.Params {
			result.Param = owner[result.Slot]
		}
	}
}

// likelyBytes guesses a value's size.
func (c *compiler) likelyBytes(v ir.Value) int {
	const typicalDim, typicalBytes = 32, 1 << 16
	dims, ranked := v.Dims()
	if !ranked {
		return typicalBytes
	}
	size := v.DType().Size()
	for _, d := range dims {
		if d < 0 {
			d = cmp.Or(c.symbols.Hint(d), typicalDim)
		}
		size = tensor.MulDims(size, d)
	}
	return max(size, 0)
}

// bufferPool hands out buffers of about the size asked for, the most recently freed first: it is still in cache.
type bufferPool struct {
	sizes []int
	free  []int
}

func (p *bufferPool) take(size int, exclusive bool) int {
	// A small value must not tie up a large buffer, or the next large value needs one more.
	const slack, smallBytes, mostTried = 4, 4096, 16
	best := -1
	for i := len(p.free) - 1; !exclusive && i >= max(len(p.free)-mostTried, 0); i-- {
		have := p.sizes[p.free[i]]
		if have >= size && (have/slack <= size || have <= smallBytes) {
			best = i
			break
		}
		if have < size && (best < 0 || have > p.sizes[p.free[best]]) {
			best = i
		}
	}
	if best < 0 {
		p.sizes = append(p.sizes, size)
		return len(p.sizes) - 1
	}
	buffer := p.free[best]
	p.free, p.sizes[buffer] = slices.Delete(p.free, best, best+1), max(p.sizes[buffer], size)
	return buffer
}

func (p *bufferPool) give(buffer int) { p.free = append(p.free, buffer) }
