package autodiff

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// batch is several values of one shape, stacked. To a gradient rule it looks like one of them.
type batch struct {
	id      grad.ID
	stacked grad.Value
}

func newBatch(stacked grad.Value) grad.Value {
	if stacked == nil {
		return nil
	}
	return &batch{grad.NewIDs(1), stacked}
}

func (b *batch) ID() grad.ID              { return b.id }
func (b *batch) DType() tensor.DType      { return b.stacked.DType() }
func (b *batch) Constant() *tensor.Tensor { return nil }

func (b *batch) Shape() tensor.Partial {
	if dims := b.stacked.Shape().Dims; len(dims) > 0 {
		return tensor.Ranked(dims[1:]...)
	}
	return tensor.Partial{}
}

func isBatch(v grad.Value) bool {
	_, ok := v.(*batch)
	return ok
}

// vectorizer is a builder whose values may be batches of a size. It applies an op once to a whole
// batch where it knows how, and otherwise to each member. What involves no batch is computed once.
type vectorizer struct {
	grad.Builder
	size int
}

// Apply implements grad.Builder.
func (v vectorizer) Apply(op string, attrs opdef.Values, inputs ...grad.Value) *grad.Operation {
	if !slices.ContainsFunc(inputs, isBatch) {
		return v.Builder.Apply(op, attrs, inputs...)
	}
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		types[i] = input.DType()
	}
	node, err := opdef.New(op, op, attrs, types...)
	if err != nil {
		v.Fail(status.Errorf(status.CodeOf(err), "with batched tangents: %w", err))
		return nil
	}
	var outputs []grad.Value
	if whole := v.whole(node, attrs, inputs); whole != nil {
		outputs = []grad.Value{whole}
	} else {
		outputs = v.each(node, attrs, inputs)
	}
	if v.Err() != nil {
		return nil
	}
	return &grad.Operation{Node: node, Inputs: inputs, Outputs: outputs}
}

// op applies an op with one output to values that are not batches.
func (v vectorizer) op(op string, attrs opdef.Values, inputs ...grad.Value) grad.Value {
	if v.Err() != nil {
		return nil
	}
	if applied := v.Builder.Apply(op, attrs, inputs...); applied != nil {
		return applied.Outputs[0]
	}
	return nil
}

func (v vectorizer) ints(values ...int) grad.Value {
	wide := make([]int64, len(values))
	for i, value := range values {
		wide[i] = int64(value)
	}
	return v.Const(tensor.Vector(wide...))
}

// stack returns a batch as one tensor, or any other value repeated.
func (v vectorizer) stack(value grad.Value) grad.Value {
	if b, ok := value.(*batch); ok {
		return b.stacked
	}
	return v.op("Pack", nil, slices.Repeat([]grad.Value{value}, v.size)...)
}

// each applies an op to each member of the batches among its inputs.
func (v vectorizer) each(node *opdef.Node, attrs opdef.Values, inputs []grad.Value) []grad.Value {
	members := make([][]grad.Value, len(inputs))
	for i, input := range inputs {
		members[i] = slices.Repeat([]grad.Value{input}, v.size)
		if b, ok := input.(*batch); ok {
			if unpacked := v.Builder.Apply("Unpack", opdef.Values{"num": v.size}, b.stacked); unpacked != nil {
				members[i] = unpacked.Outputs
			}
		}
	}
	results := make([][]grad.Value, len(node.OutTypes))
	for k := range v.size {
		args := make([]grad.Value, len(inputs))
		for i := range args {
			args[i] = members[i][k]
		}
		applied := v.Builder.Apply(node.Op, attrs, args...)
		if applied == nil {
			return nil
		}
		for i, output := range applied.Outputs {
			results[i] = append(results[i], output)
		}
	}
	outputs := make([]grad.Value, len(results))
	for i, result := range results {
		if outputs[i] = result[0]; !slices.Contains(shapeOps, node.Op) {
			outputs[i] = newBatch(v.op("Pack", nil, result...))
		}
	}
	return outputs
}

var (
	// shapeOps give the same for every member.
	shapeOps = []string{"Shape", "ShapeN", "Size", "Rank"}
	// broadcastOps work element by element on inputs that broadcast.
	broadcastOps = []string{
		"Add", "AddV2", "Sub", "Mul", "MulNoNan", "Div", "RealDiv", "DivNoNan", "SelectV2", "Complex",
		"Neg", "Conj", "Real", "Imag", "Cast", "Identity",
	}
	// alignedOps work element by element on inputs of one shape.
	alignedOps = []string{
		"AddN", "ReluGrad", "Relu6Grad", "LeakyReluGrad", "EluGrad", "SeluGrad", "SoftplusGrad", "SoftsignGrad",
		"TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad",
	}
	// imageOps treat each element of their first input's first dimension apart from the others.
	imageOps = []string{"Conv2D", "Conv3D", "DepthwiseConv2dNative", "AvgPool", "AvgPool3D"}
)

// whole applies an op to whole batches, or returns nil if it does not know how.
func (v vectorizer) whole(node *opdef.Node, attrs opdef.Values, inputs []grad.Value) grad.Value {
	if slices.ContainsFunc(inputs, func(in grad.Value) bool { return !in.Shape().Known() }) {
		return nil
	}
	onlyFirst := !slices.ContainsFunc(inputs[1:], isBatch)
	switch op := node.Op; {
	case slices.Contains(broadcastOps, op):
		return newBatch(v.op(op, attrs, v.align(inputs)...))
	case slices.Contains(alignedOps, op):
		stacks := make([]grad.Value, len(inputs))
		for i, input := range inputs {
			stacks[i] = v.stack(input)
		}
		return newBatch(v.op(op, attrs, stacks...))
	case op == "MatMul":
		return v.product(node.Attr.Bool("transpose_a"), node.Attr.Bool("transpose_b"), inputs)
	case op == "BatchMatMulV2":
		return newBatch(v.op(op, attrs, v.align(inputs)...))
	case op == "BiasAdd" && node.Attr.String("data_format") == "NHWC":
		return newBatch(v.op("AddV2", nil, v.align(inputs)...))
	case onlyFirst && slices.Contains(imageOps, op):
		return v.images(op, attrs, inputs)
	case onlyFirst && len(inputs) == 2 && inputs[1].Constant() != nil:
		return v.alongAxes(op, attrs, inputs[0], inputs[1].Constant())
	}
	return nil
}

// align gives the batches among inputs the rank at which they broadcast with the others.
func (v vectorizer) align(inputs []grad.Value) []grad.Value {
	rank := 0
	for _, input := range inputs {
		rank = max(rank, len(input.Shape().Dims))
	}
	aligned := slices.Clone(inputs)
	for i, input := range inputs {
		if dims := input.Shape().Dims; isBatch(input) && len(dims) < rank {
			aligned[i] = v.reshape(v.stack(input), slices.Concat([]int{v.size}, slices.Repeat([]int{1}, rank-len(dims)), dims))
		} else if isBatch(input) {
			aligned[i] = v.stack(input)
		}
	}
	return aligned
}

func (v vectorizer) reshape(value grad.Value, dims []int) grad.Value {
	return v.op("Reshape", nil, value, v.ints(dims...))
}

func (v vectorizer) product(transposeA, transposeB bool, inputs []grad.Value) grad.Value {
	if inputs[0].DType().IsComplex() { // the batched op would conjugate as well
		return nil
	}
	return newBatch(v.op("BatchMatMulV2", opdef.Values{"adj_x": transposeA, "adj_y": transposeB}, v.align(inputs)...))
}

// images merges the batch into the first dimension of the first input.
func (v vectorizer) images(op string, attrs opdef.Values, inputs []grad.Value) grad.Value {
	dims := inputs[0].Shape().Dims
	if len(dims) == 0 {
		return nil
	}
	merged := v.reshape(v.stack(inputs[0]), slices.Concat([]int{v.size * dims[0]}, dims[1:]))
	result := v.op(op, attrs, slices.Concat([]grad.Value{merged}, inputs[1:])...)
	if result == nil || !result.Shape().Known() {
		return nil
	}
	return newBatch(v.reshape(result, slices.Concat([]int{v.size, dims[0]}, result.Shape().Dims[1:])))
}

// alongAxes handles the ops whose second input lists sizes or axes of the first.
func (v vectorizer) alongAxes(op string, attrs opdef.Values, input grad.Value, parameter *tensor.Tensor) grad.Value {
	if !parameter.DType().IsInteger() {
		return nil
	}
	values := tensor.Ints(parameter)
	shifted := slices.Clone(values)
	for i, axis := range values {
		if axis >= 0 {
			shifted[i]++
		}
	}
	switch op {
	case "Reshape":
		return newBatch(v.reshape(v.stack(input), append([]int{v.size}, values...)))
	case "Sum", "Mean":
		keep := opdef.Values{}
		if value, given := attrs["keep_dims"]; given {
			keep["keep_dims"] = value
		}
		return newBatch(v.op(op, keep, v.stack(input), v.ints(shifted...)))
	case "Transpose":
		return newBatch(v.op(op, nil, v.stack(input), v.ints(append([]int{0}, shifted...)...)))
	}
	return nil
}
