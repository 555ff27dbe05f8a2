package compile

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

var reshapeOps = []string{"Reshape", "Squeeze", "ExpandDims"}

// simplifyLayout removes and merges the ops that only rearrange a tensor.
func (r *rewriter) simplifyLayout(n *ir.Node) {
	switch n.Op {
	case "Reshape", "Squeeze", "ExpandDims":
		r.simplifyReshape(n)
	case "Transpose":
		r.simplifyTranspose(n)
	case "MatMul":
		r.absorbTransposes(n, "transpose_a", "transpose_b")
	case "BatchMatMul", "BatchMatMulV2":
		r.absorbTransposes(n, "adj_x", "adj_y")
	case "Cast":
		if n.InTypes[0] == n.OutTypes[0] {
			r.become(n.Inputs[0])
		}
	case "BroadcastTo", "Tile", "Pad", "PadV2", "EnsureShape":
		// A rule that merges two sizes keeps the known one, so equal shapes prove that nothing is left to check.
		if sameShape(n.Inputs[0], n.Out(0)) && (n.Op != "BroadcastTo" || n.Inputs[1].Constant() != nil) {
			r.become(n.Inputs[0])
		}
	case "AddN", "ConcatV2":
		if n.Attr.Int("N") == 1 {
			r.become(n.Inputs[0])
		}
	}
}

func (r *rewriter) simplifyReshape(n *ir.Node) {
	if r.provenReshape(n) {
		if value, ok := r.reshape(n.Inputs[0], n.Facts[0].Shape.Dims); ok {
			r.become(value)
		}
	}
}

// unreshaped returns the value that a chain of reshapes starts from, and whether that chain is its only user.
func (r *rewriter) unreshaped(v ir.Value) (source ir.Value, sole bool) {
	sole = v.Uses() == 1
	for inner := v.From(reshapeOps...); inner != nil && r.provenReshape(inner); inner = v.From(reshapeOps...) {
		v = inner.Inputs[0]
		sole = sole && v.Uses() == 1
	}
	return v, sole
}

// reshape returns a value with other dimensions, known to have its element count,
// if it has them already or if they can be written with at most one -1.
func (r *rewriter) reshape(v ir.Value, dims tensor.Shape) (ir.Value, bool) {
	v, _ = r.unreshaped(v)
	if have, ranked := v.Dims(); ranked && have.Equal(dims) && !slices.Contains(dims, tensor.Unknown) {
		return v, true
	}
	spelt, unknowns := dims.Clone(), 0
	for axis, size := range dims {
		if size < 0 {
			spelt[axis] = -1
			unknowns++
		}
	}
	if unknowns > 1 || unknowns == 1 && slices.Contains(dims, 0) {
		return v, false
	}
	return r.op("Reshape", nil, v, r.ints(spelt...)), true
}

// provenReshape reports whether a reshaping node is known not to fail, and to need nothing but its input.
func (r *rewriter) provenReshape(n *ir.Node) bool {
	in, inRanked := n.Inputs[0].Dims()
	out, outRanked := n.Out(0).Dims()
	if !inRanked || !outRanked || r.symbols.Div(in, out) != 1 {
		return false
	}
	return len(n.Inputs) == 1 || n.Inputs[1].Constant() != nil || n.Op == "Reshape" && !n.Conditional && spelledOut(n.Inputs[1])
}

// spelledOut reports whether each element of a shape is a symbol or a constant, such as -1.
func spelledOut(shape ir.Value) bool {
	known := func(v ir.Value) bool {
		sizes := sizesOf(v)
		return v.Constant() != nil || sizes != nil && !slices.Contains(sizes, tensor.Unknown)
	}
	parts := shape.From("Pack", "ConcatV2")
	return known(shape) || parts != nil && !slices.ContainsFunc(parts.Inputs, func(v ir.Value) bool { return !known(v) })
}

// permutationOf returns a Transpose's input, whose rank is known, and its permutation; or the value itself and nil.
func permutationOf(v ir.Value) (ir.Value, []int) {
	transpose := v.From("Transpose")
	if transpose == nil || transpose.Inputs[1].Constant() == nil {
		return v, nil
	}
	dims, ranked := transpose.Inputs[0].Dims()
	if perm := intsOf(transpose.Inputs[1]); ranked && transpose.Facts[0].Shape.Ranked && len(perm) == len(dims) && !slices.ContainsFunc(perm, func(p int) bool { return p < 0 }) {
		return transpose.Inputs[0], perm
	}
	return v, nil
}

func permute[T any](values []T, perm []int) []T {
	permuted := make([]T, len(perm))
	for i, p := range perm {
		permuted[i] = values[p]
	}
	return permuted
}

func (r *rewriter) simplifyTranspose(n *ir.Node) {
	source, perm := permutationOf(n.Out(0))
	if perm == nil {
		return
	}
	deeper, first := permutationOf(source)
	if first != nil {
		source, perm = deeper, permute(first, perm)
	}
	if dims, _ := source.Dims(); slices.IsSorted(perm) {
		r.become(source)
		return
	} else if slices.IsSorted(slices.DeleteFunc(slices.Clone(perm), func(p int) bool { return dims[p] == 1 })) {
		if value, ok := r.reshape(source, permute(dims, perm)); ok {
			r.become(value)
			return
		}
	}
	if first != nil {
		r.become(r.op("Transpose", nil, source, r.ints(perm...)))
	}
}

// absorbTransposes lets a product read an operand's last two axes the other way round itself.
func (r *rewriter) absorbTransposes(n *ir.Node, flags ...string) {
	if !n.OutTypes[0].IsFloat() {
		return
	}
	inputs, attrs, changed := slices.Clone(n.Inputs), opdef.Values{}, false
	for i, flag := range flags {
		source, perm := permutationOf(inputs[i])
		last := len(perm) - 1
		swaps := last >= 1 && perm[last] == last-1 && perm[last-1] == last && slices.IsSorted(perm[:last-1])
		if attrs[flag] = n.Attr.Bool(flag) != swaps; swaps {
			inputs[i], changed = source, true
		}
	}
	if changed {
		r.become(r.op(n.Op, attrs, inputs...))
	}
}
