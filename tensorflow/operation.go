package tensorflow

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
)

const noOperation = "the output has no operation, perhaps because making it failed; see Scope.Err() for details"

// Operation is a node of a graph, or an op that was run eagerly.
// An eager one holds its outputs, and not its inputs.
type Operation binding.Operation

func wrapNode(node *construct.Node) *Operation { return (*Operation)(binding.InGraph(node, nil)) }

func (op *Operation) open() *binding.Operation { return (*binding.Operation)(op) }

func (op *Operation) node() *construct.Node { return op.open().Node() }

// Name returns the name that the operation has in its graph. An eager one has its type's.
func (op *Operation) Name() string {
	if node := op.node(); node != nil {
		return node.Name()
	}
	return op.Type()
}

// Type returns the name of the op, such as MatMul. It is empty for an eager value that is
// no op's own output, such as a constant or a gradient.
func (op *Operation) Type() string {
	if bound := op.open().Bound(); bound != nil {
		return bound.Op
	}
	return ""
}

// Device returns the device that a node asks for, if any, or that on which an eager result lies.
func (op *Operation) Device() string {
	if node := op.node(); node != nil {
		return node.Device()
	}
	if handle := binding.Eager(op.open().Value(0)); handle != nil {
		return handle.Device().Name
	}
	return ""
}

// NumInputs returns the number of inputs, with each tensor of a list counted.
func (op *Operation) NumInputs() int {
	if bound := op.open().Bound(); bound != nil {
		return len(bound.InTypes)
	}
	return 0
}

// NumOutputs returns the number of outputs, with each tensor of a list counted.
func (op *Operation) NumOutputs() int { return op.open().NumOutputs() }

// OutputListSize returns the number of tensors in the output argument with this name.
func (op *Operation) OutputListSize(output string) (int, error) {
	if bound := op.open().Bound(); bound != nil {
		if start, end := bound.OutputRange(output); start >= 0 {
			return end - start, nil
		}
	}
	return 0, binding.Error(status.Invalidf("operation %q has no output %q", op.Name(), output))
}

// Output returns output i.
func (op *Operation) Output(i int) Output { return Output{op, i} }

// Output is one result of an operation: a tensor that a graph will compute, or an eager value.
type Output struct {
	// Op gives the result. It is nil if making the operation failed.
	Op *Operation
	// Index counts Op's outputs from zero, with each tensor of a list counted.
	Index int
}

func wrapOutput(o construct.Output) Output { return Output{wrapNode(o.Node), o.Index} }

func (p Output) inGraph() construct.Output {
	return construct.Output{Node: p.Op.node(), Index: p.Index}
}

func (p Output) value() grad.Value { return p.Op.open().Value(p.Index) }

// DataType returns the type of the elements, or zero if there is no such output.
func (p Output) DataType() DataType {
	if value := p.value(); value != nil {
		return DataType(value.DType())
	}
	return 0
}

// Shape returns what is known of the shape. For an eager value that is all of it, once it is computed.
//
// As in the official binding, it panics if p.Op is nil, which it is once a scope has failed.
func (p Output) Shape() Shape {
	if p.Op == nil {
		panic(noOperation)
	}
	if value := p.value(); value != nil {
		return shapeOf(value.Shape())
	}
	return Shape{}
}

// Tensor returns an eager value, without copying it. In an asynchronous context
// it waits for the value, and returns the error of the op that was to compute it.
func (p Output) Tensor() (*Tensor, error) {
	value := p.value()
	switch handle := binding.Eager(value); {
	case handle != nil:
		return (&TensorHandle{handle}).ToTensor()
	case p.Op == nil:
		return nil, binding.Error(status.Errorf(status.FailedPrecondition, noOperation))
	case value == nil:
		return nil, binding.Error(status.Errorf(status.OutOfRange, "operation %q has no output %d", p.Op.Name(), p.Index))
	}
	return nil, binding.Error(status.Errorf(status.FailedPrecondition,
		"%q is in a graph or a trace, and has no value until that runs", p.Op.Name()))
}

// Consumers returns the inputs of a graph that p feeds.
func (p Output) Consumers() []Consumer {
	return binding.Map(p.inGraph().Consumers(), func(in construct.Input) Consumer { return Consumer{wrapNode(in.Node), in.Index} })
}

// Consumer is one input of an operation in a graph.
type Consumer struct {
	// Op has the input.
	Op *Operation
	// Index counts Op's inputs from zero, with each tensor of a list counted.
	Index int
}

// DataType returns the type that the input takes.
func (p Consumer) DataType() DataType {
	if p.Index < 0 || p.Index >= p.Op.NumInputs() {
		return 0
	}
	return DataType(p.Op.open().Bound().InTypes[p.Index])
}

// Producer returns the output that feeds the input, or the zero Output if there is no such input.
func (p Consumer) Producer() Output {
	if p.Op.node() == nil || p.Index < 0 || p.Index >= p.Op.NumInputs() {
		return Output{}
	}
	return wrapOutput(p.Op.node().Inputs()[p.Index])
}

// Input is what one input argument of an op is given: an [Output] or an [OutputList].
type Input interface{ arg() construct.Arg }

// OutputList is the [Input] for an argument that is a list.
type OutputList []Output

func (p Output) arg() construct.Arg { return construct.One(p.inGraph()) }

func (l OutputList) arg() construct.Arg { return construct.List(binding.Map(l, Output.inGraph)...) }
