package construct

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// inferValues works out the small outputs that shapes may depend on, wholly or in part.
func (n *Node) inferValues(in, out []fact) {
	types := n.bound.OutTypes
	for i := range out {
		if out[i].Value != nil || !worthKnowing(types[i], out[i].Shape) {
			return
		}
	}
	switch n.op {
	case "Shape", "ShapeN":
		for i := range out {
			out[i].setSizes(types[i], in[i].Shape.Dims)
		}
	case "Size", "Rank":
		if shape := in[0].Shape; n.op == "Rank" && shape.Ranked {
			out[0].setSizes(types[0], []int{len(shape.Dims)})
		} else if shape.Ranked {
			out[0].setSizes(types[0], []int{tensor.MulDims(shape.Dims...)})
		}
	default:
		n.fold(in, out)
	}
}

// movedInputs returns how many of the first inputs an op only rearranges.
func (n *Node) movedInputs() int {
	switch n.op {
	case "Pack":
		return len(n.inputs)
	case "ConcatV2":
		return len(n.inputs) - 1
	case "StridedSlice", "Slice", "Gather", "GatherV2", "Unpack", "Reshape", "ExpandDims", "Squeeze", "ReverseV2", "Cast":
		return 1
	}
	return 0
}

// fold runs the node on known values. An op that moves sizes about runs with -1 for the unknown ones.
func (n *Node) fold(in, out []fact) {
	if len(in) == 0 || len(out) == 0 || !n.foldable() {
		return
	}
	inputs, partial := make([]*tensor.Tensor, len(in)), false
	for i, known := range in {
		if inputs[i] = known.Value; known.Value != nil {
			continue
		}
		dtype := n.inputs[i].dtype()
		if i >= n.movedInputs() || !isIndex(dtype) || !worthKnowing(dtype, known.Shape) {
			return
		}
		if known.Sizes == nil {
			known.Sizes = tensor.UnknownDims(known.Shape.Dims.Len())
		}
		inputs[i], partial = indexTensor(dtype, known.Sizes, known.Shape.Dims), true
	}
	outputs, _ := n.invoke(inputs) // a failure belongs to the run
	for i, value := range outputs {
		if !partial {
			out[i].Value = value
		} else if isIndex(value.DType()) {
			out[i].setSizes(value.DType(), tensor.Ints(value))
		}
	}
}

// foldable reports whether the node's outputs follow from its inputs.
func (n *Node) foldable() bool {
	return !n.bound.Stateful() && !graph.IsPlaceholder(n.op) && n.op != "ReadFile" && n.op != "MatchingFiles" &&
		ops.Builtin().Lookup(n.op) != nil && !slices.ContainsFunc(n.bound.InTypes, tensor.DType.IsRef)
}

func (n *Node) invoke(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	impl, err := ops.Builtin().Resolve(n.bound)
	if err != nil {
		return nil, err
	}
	return kernel.Invoke(&kernel.Run{Env: new(kernel.Env), Ctx: context.Background()}, n.bound, impl, inputs...)
}

// Evaluate returns the value of an output that depends only on constants and known shapes,
// and nil for any other.
func (g *Graph) Evaluate(o Output) (_ *tensor.Tensor, err error) {
	defer status.Recover(&err)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.check(o); err != nil {
		return nil, err
	}
	computed := map[*Node][]*tensor.Tensor{}
	valueOf := func(o Output) *tensor.Tensor {
		if outputs := computed[o.Node]; outputs != nil {
			return outputs[o.Index]
		}
		return o.fact().Value
	}
	unknown := func(outputs []Output) []*Node {
		return mapSlice(slices.DeleteFunc(slices.Clone(outputs), func(o Output) bool { return valueOf(o) != nil }), producer)
	}
	var order []*Node
	constant := true
	err = walk(unknown([]Output{o}), func(n *Node) []*Node { return unknown(n.inputs) }, func(n *Node) bool {
		constant = constant && (n.op == "Const" || n.foldable())
		return constant
	}, func(n *Node) { order = append(order, n) })
	if err != nil || !constant {
		return nil, err
	}
	for _, n := range order {
		if n.op == "Const" {
			computed[n] = make([]*tensor.Tensor, 1)
			computed[n][0], err = n.bound.Attr.Tensor("value")
		} else {
			computed[n], err = n.invoke(mapSlice(n.inputs, valueOf))
		}
		if err != nil {
			return nil, n.bound.Blame(err)
		}
	}
	return valueOf(o).Clone(), nil
}
