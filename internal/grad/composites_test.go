package grad_test

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// chain writes programs of several ops. After a failure its values are nil.
type chain struct {
	grad.Builder
	dtype tensor.DType
}

func (c chain) all(op string, a attrs, in ...grad.Value) values {
	if c.Err() == nil {
		if outputs := apply(c.Builder, op, a, in...); outputs != nil {
			return outputs
		}
	}
	return make(values, 3)
}

func (c chain) with(op string, a attrs, in ...grad.Value) grad.Value { return c.all(op, a, in...)[0] }
func (c chain) op(op string, in ...grad.Value) grad.Value            { return c.with(op, nil, in...) }
func (c chain) int(n int32) grad.Value                               { return c.Const(tensor.Scalar(n)) }
func (c chain) ints(n ...int32) grad.Value                           { return c.Const(tensor.Vector(n...)) }

// list applies a list op that must be told the type of the items.
func (c chain) list(op string, in ...grad.Value) values {
	return c.all(op, attrs{"element_dtype": c.dtype}, in...)
}

func (c chain) toList(x grad.Value) grad.Value { return c.op("TensorListFromTensor", x, c.int(-1)) }
func (c chain) stack(l grad.Value) grad.Value  { return c.list("TensorListStack", l, c.int(-1))[0] }

func chained(f func(c chain, in values) values) program {
	return func(b grad.Builder, in values) values {
		if outputs := f(chain{b, in[0].DType()}, in); b.Err() == nil {
			return outputs
		}
		return nil
	}
}

// rebuilt returns u·diag(weights)·vᴴ, in which the phases of the vectors cancel.
func (c chain) rebuilt(u, weights, v grad.Value) grad.Value {
	return c.with("BatchMatMulV2", attrs{"adj_y": true}, c.op("Mul", u, weights), v)
}

func svdProjections(a attrs) program {
	return chained(func(c chain, in values) values {
		f := c.all("Svd", a, in[0])
		first := func(m grad.Value) grad.Value { return c.op("Slice", m, c.ints(0, 0), c.ints(-1, 2)) }
		return values{f[0], c.rebuilt(first(f[1]), in[1], first(f[2])), c.rebuilt(f[1], in[2], f[1]), c.rebuilt(f[2], in[3], f[2])}
	})
}

// composites checks the ops that cannot be checked alone.
var composites = []struct {
	name    string
	inputs  string
	program program
}{
	{"one value twice", "2x2", chained(func(c chain, in values) values {
		x := in[0]
		return values{c.op("Mul", x, x), c.op("MatMul", x, c.op("AddN", x, x, x)), x}
	})},
	{"many uses", "3x2", chained(func(c chain, in values) (out values) {
		for i := range int32(20) {
			if out = append(out, c.op("Gather", in[0], c.ints(i%3))); i%2 == 0 {
				out = append(out, c.op("Sin", in[0]))
			}
		}
		return out
	})},
	{"labels", "2x3~ 2x3", chained(func(c chain, in values) values {
		return c.all("SoftmaxCrossEntropyWithLogits", nil, in[0], c.op("Softmax", in[1]))[:2]
	})},
	{"broadcast logits", "1x3~ 2x3", chained(func(c chain, in values) values {
		return c.all("SoftmaxCrossEntropyWithLogits", nil, in[0], c.op("Softmax", in[1]))[:2]
	})},
	{"BlockLSTM states", "2x2x1~ 2x2~ 2x2~ 3x8~ 2~ 8~", chained(func(c chain, in values) values {
		var out values
		for _, op := range []string{"BlockLSTM", "BlockLSTMV2"} {
			operands := values{c.Const(tensor.Scalar[int64](2)), in[0], in[1], in[2], in[3], in[4], in[4], in[4], in[5]}
			out = append(out, slices.Concat(c.all(op, attrs{"use_peephole": op == "BlockLSTM"}, operands...), make(values, 4))[6])
		}
		return out
	})},
	{"fused normalization", "2x2x1x3~ 3 3 !3+", chained(func(c chain, in values) (out values) {
		for i, op := range []string{"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "FusedBatchNormV3"} {
			out = append(out, c.with(op, attrs{"epsilon": 0.5, "is_training": i < 3}, in[0], in[1], in[2], in[3], in[3]))
		}
		return out
	})},
	{"eigenvectors", "3x3D 3", chained(func(c chain, in values) values {
		vectors := c.all("SelfAdjointEigV2", nil, in[0])[1]
		return values{c.rebuilt(vectors, in[1], vectors)}
	})},
	{"general eigenvectors", "3x3D 3", chained(func(c chain, in values) values {
		vectors := c.all("Eig", attrs{"Tout": tensor.Complex128}, in[0])[1]
		return values{c.rebuilt(vectors, c.with("Cast", attrs{"DstT": tensor.Complex128}, in[1]), vectors)}
	})},
	{"full Qr", "2x4D", single("Qr", attrs{"full_matrices": true})},
	{"ClipByValue", "20~ .", chained(func(c chain, in values) values {
		bound := c.op("Abs", in[1])
		return values{c.op("ClipByValue", in[0], c.op("Neg", bound), bound)}
	})},
	{"singular vectors", "4x2D 2 2 2", svdProjections(nil)},
	{"full singular vectors", "2x3D 2 2 3", svdProjections(attrs{"full_matrices": true})},
	{"Print", "2", chained(func(c chain, in values) values {
		return values{c.with("Print", attrs{"first_n": 0}, in[0], in[0])}
	})},
	{"push and pop", "2 2 3", chained(func(c chain, in values) values {
		l := c.list("EmptyTensorList", c.int(-1), c.int(-1))[0]
		for _, x := range in {
			l = c.op("TensorListPushBack", l, x)
		}
		popped := c.list("TensorListPopBack", l, c.int(-1))
		return values{c.op("Sin", popped[1]), c.stack(popped[0]), c.list("TensorListPopBack", popped[0], c.int(-1))[1]}
	})},
	{"get and set", "3x2 2", chained(func(c chain, in values) values {
		l := c.op("TensorListSetItem", c.toList(in[0]), c.int(1), in[1])
		l = c.with("TensorListSetItem", attrs{"resize_if_index_out_of_bounds": true}, l, c.int(3), in[1])
		item := c.list("TensorListGetItem", l, c.int(2), c.int(-1))[0]
		return values{c.op("Sin", item), c.stack(l), c.stack(c.op("TensorListResize", l, c.int(2)))}
	})},
	{"gather and scatter", "2x2 2x2", chained(func(c chain, in values) values {
		l := c.op("TensorListScatterV2", in[0], c.ints(2, 0), c.int(-1), c.int(3))
		l = c.op("TensorListScatterIntoExistingList", l, in[1], c.ints(0, 3))
		rows := c.list("TensorListGather", l, c.ints(3, 2, 3, 1), c.int(-1))[0]
		return values{c.op("Sin", rows), c.stack(c.op("TensorListScatter", in[1], c.ints(1, 0), c.int(-1)))}
	})},
	{"split and join", "4x2", chained(func(c chain, in values) values {
		l := c.op("TensorListSplit", in[0], c.ints(-1, 2), c.Const(tensor.Vector[int64](1, 3)))
		return values{c.op("Sin", c.list("TensorListConcat", l)[0]), c.list("TensorListGetItem", l, c.int(1), c.int(-1))[0]}
	})},
	{"optional", "2 3", chained(func(c chain, in values) values {
		a := attrs{"output_types": []tensor.DType{c.dtype, tensor.Int32, c.dtype}, "output_shapes": make([]tensor.Partial, 3)}
		optional := c.op("OptionalFromValue", in[0], c.int(7), in[1])
		return values{c.op("Sin", c.all("OptionalGetValue", a, optional)[2]), c.with("OptionalGetValue", a, optional)}
	})},
}
