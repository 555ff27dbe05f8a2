package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// countLoops lets the executor count the trips of a loop whose condition is that counters are
// below their limits. In a small recurrent cell, the counting is otherwise half of the steps.
//
// It must come last: the body of such a loop passes its counters on as if they were invariant.
func (c *compiler) countLoops(main *ir.Graph) {
	main.Walk(func(g *ir.Graph) {
		g.Rewrite(func(e *ir.Editor, n *ir.Node) {
			if n.Kind == ir.While && !g.Dataflow {
				(&loopRewriter{&rewriter{c, e, n}, n, n.Bodies[0], n.Bodies[1]}).count()
			}
		})
	})
}

func (l *loopRewriter) count() {
	tests := conjuncts(l.cond.Results[0])
	if l.cond.Dataflow || l.body.Dataflow || slices.ContainsFunc(l.cond.Nodes, func(n *ir.Node) bool { return n.Pinned }) {
		return
	}
	for _, test := range tests {
		less := test.From("Less")
		if less == nil || !l.isCounter(slices.Index(l.cond.Params, less.Inputs[0].Node)) || !isInt32Scalar(less.Inputs[1]) {
			return
		}
		if limit := slices.Index(l.cond.Params, less.Inputs[1].Node); less.Inputs[1].Constant() == nil && (limit < 0 || !l.loop.Invariant(limit)) {
			return
		}
	}
	counting := new(ir.Counting)
	for _, test := range tests {
		counter, limit := test.Node.Inputs[0], test.Node.Inputs[1]
		bound := ir.Bound{Counter: slices.Index(l.cond.Params, counter.Node), Limit: slices.Index(l.cond.Params, limit.Node)}
		if bound.Limit < 0 {
			bound.Limit = len(l.loop.Inputs)
			l.AddInvariant(l.loop, l.add(ir.NewConst(limit.Node.Name, limit.Constant())))
		}
		counting.Bounds = append(counting.Bounds, bound)
	}
	for i, param := range l.body.Params {
		if l.isCounter(i) {
			counting.Counters, l.body.Results[i] = append(counting.Counters, i), param.Out(0)
		}
	}
	l.loop.Counting = counting
	l.cond.Results[0] = l.cond.Params[counting.Counters[0]].Out(0) // it is never run
}

// conjuncts returns a few values that must all be true for v to be.
func conjuncts(v ir.Value) []ir.Value {
	const most = 64
	all := []ir.Value{v}
	for i := 0; i < len(all) && len(all) < most; {
		if and := all[i].OnlyFrom("LogicalAnd"); and != nil {
			all = slices.Replace(all, i, i+1, and.Inputs...)
		} else {
			i++
		}
	}
	return all
}

func isInt32Scalar(v ir.Value) bool {
	dims, ranked := v.Dims()
	return ranked && len(dims) == 0 && v.DType() == tensor.Int32
}

// isCounter reports whether each trip adds one to argument i.
func (l *loopRewriter) isCounter(i int) bool {
	if i < 0 || !isInt32Scalar(l.body.Params[i].Out(0)) {
		return false
	}
	if add := l.body.Results[i].From("Add", "AddV2"); add != nil {
		for counter, step := range eitherWay(add) {
			if counter.Node == l.body.Params[i] && step.Constant() != nil && slices.Equal(intsOf(step), []int{1}) {
				return true
			}
		}
	}
	return false
}
