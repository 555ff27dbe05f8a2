package fused

import (
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
)

// Expr is a tree of element-wise functions on float32. It is immutable.
type Expr struct {
	Name string
	// A leaf is Values, repeated along the tensor, or if those are nil the op's input number Input.
	Values []float32
	Input  int
	// A node applies Unary or Act to X, or if there is a Y, Binary to both.
	X, Y   *Expr
	Unary  func(dst, src []float32)
	Act    cpu.Activation
	Binary cpu.BinaryOp
}

// Size counts the functions of the tree.
func (e *Expr) Size() int {
	if e == nil || e.X == nil {
		return 0
	}
	return 1 + e.X.Size() + e.Y.Size()
}

// MapLeaves returns a copy of the tree with each leaf changed by change.
func (e *Expr) MapLeaves(change func(leaf *Expr)) *Expr {
	if e == nil {
		return nil
	}
	mapped := *e
	mapped.X, mapped.Y = e.X.MapLeaves(change), e.Y.MapLeaves(change)
	if e.X == nil {
		change(&mapped)
	}
	return &mapped
}

// MaxPeriod is the most Values that a leaf may have.
const MaxPeriod = 4096

// MaxExprSize is the most functions that one Elementwise may have.
const MaxExprSize = 12

// blockLen keeps a few blocks within the first-level cache.
const blockLen = 1024

// Elementwise evaluates a tree over inputs of one shape, a block at a time, so that
// each input is read once and nothing between is written to memory.
type Elementwise struct {
	Plain
	Expr *Expr
}

// Shape implements ir.Fused.
func (w *Elementwise) Shape(s *kernel.Shapes) {
	shape := s.Partial(0)
	for i := 1; i < s.NumInputs(); i++ {
		shape = s.Same(0, i)
	}
	if period := w.period(); period > 1 {
		if dims, ok := s.MinRank(0, 1); ok {
			s.Merge("the last sizes of the operands", dims[len(dims)-1], period)
		}
	}
	s.SetPartial(0, shape)
}

func (w *Elementwise) period() int {
	period := 1
	w.Expr.MapLeaves(func(leaf *Expr) { period = max(period, len(leaf.Values)) })
	return period
}

var scratchPool = sync.Pool{New: func() any { return new([MaxExprSize / 2 * MaxPeriod]float32) }}

// Prepare implements ir.Fused.
func (w *Elementwise) Prepare() (kernel.Impl, error) {
	period := w.period()
	block := period * max(blockLen/period, 1)
	if period > 1 { // each leaf may become a block
		if err := limits.Reserve(4 * block * (w.Expr.Size() + 1)); err != nil {
			return kernel.Impl{}, err
		}
	}
	expr := w.Expr.MapLeaves(func(leaf *Expr) {
		if len(leaf.Values) > 1 {
			leaf.Values = slices.Repeat(leaf.Values, block/period)
		}
	})
	evaluate := func(c *kernel.Context, out []float32, lo, hi int) {
		scratch := scratchPool.Get().(*[MaxExprSize / 2 * MaxPeriod]float32)
		for start := lo * block; start < min(hi*block, len(out)); start += block {
			expr.eval(c, start, out[start:min(start+block, len(out))], scratch[:])
		}
		scratchPool.Put(scratch)
	}
	cost := block * expr.Size() / 4
	return kernel.Impl{Run: func(c *kernel.Context) error {
		out := kernel.Out[float32](c, 0)
		if blocks := (len(out) + block - 1) / block; blocks <= 4 {
			evaluate(c, out, 0, blocks)
		} else {
			c.Team.For(blocks, cost, func(lo, hi int) { evaluate(c, out, lo, hi) })
		}
		return nil
	}}, nil
}

// eval returns the tree's value for the block at start: in dst, unless the tree is a leaf.
func (e *Expr) eval(c *kernel.Context, start int, dst, scratch []float32) []float32 {
	switch {
	case e.Values != nil:
		return e.Values
	case e.X == nil:
		return kernel.In[float32](c, e.Input)[start:]
	}
	x := e.X.eval(c, start, dst, scratch)
	switch {
	case e.Y == nil && e.Unary != nil:
		e.Unary(dst, x)
	case e.Y == nil:
		cpu.Activate(dst, x, e.Act)
	case len(e.Y.Values) == 1:
		cpu.BinaryScalar(e.Binary, dst, x, e.Y.Values[0])
	case len(e.X.Values) == 1:
		cpu.ScalarBinary(e.Binary, dst, x[0], e.Y.eval(c, start, dst, scratch))
	case e.X.X == nil: // dst is still free
		cpu.Binary(e.Binary, dst, x, e.Y.eval(c, start, dst, scratch))
	default:
		cpu.Binary(e.Binary, dst, x, e.Y.eval(c, start, scratch[:len(dst)], scratch[len(dst):]))
	}
	return dst
}

func (w *Elementwise) String() string { return strings.Join(w.Expr.names(nil), " ") }

func (e *Expr) names(names []string) []string {
	if e == nil || e.X == nil {
		return names
	}
	return append(e.Y.names(e.X.names(names)), e.Name)
}
