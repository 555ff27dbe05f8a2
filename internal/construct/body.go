package construct

import (
	"slices"
	"strconv"
	"sync"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Body is the graph of a function that is being built. A value from outside that a node uses
// becomes an extra argument. Ops with effects keep the order in which they were added, as far as
// they touch the same things, and run whenever the function does.
type Body struct {
	*Graph
	effects effects // guarded by the graph's lock

	// forward is set in the body of a gradient: it is the body being differentiated.
	forward *Body
	// These are set in a body that was made from a function.
	results     []Output
	resultIndex map[Output]int  // by the origins of results
	successors  map[*Node]*Node // from the nodes that the function's custom gradients know
	call        *expansion

	capturing sync.Mutex
	params    []Output
	captures  []grad.Value
	standIns  map[grad.ID]Output
}

// NewBody returns an empty body.
func NewBody() *Body {
	b := &Body{Graph: NewGraph(), standIns: map[grad.ID]Output{}}
	b.body = b
	return b
}

// Param adds an argument. The name is only a hint.
func (b *Body) Param(name string, dtype tensor.DType, shape tensor.Partial) (Output, error) {
	return b.param(name, dtype, shaped(shape))
}

// ParamLike adds an argument with the type, shape and content of v.
func (b *Body) ParamLike(name string, v grad.Value) (Output, error) {
	if v == nil {
		return Output{}, errNoValue()
	}
	return b.param(name, v.DType(), outline(v))
}

func errNoValue() error { return status.Invalidf("a value is missing") }

func (b *Body) param(name string, dtype tensor.DType, known fact) (Output, error) {
	b.capturing.Lock()
	defer b.capturing.Unlock()
	o, err := b.placeholder(name, dtype, known)
	if err == nil {
		b.params = append(b.params, o)
	}
	return o, err
}

func (b *Body) placeholder(name string, dtype tensor.DType, known fact) (Output, error) {
	n, err := b.Add(Spec{Op: "Placeholder", Name: argumentName(name), Unique: true, Attrs: opdef.Values{"dtype": dtype.Base(), "shape": known.Shape}})
	if err != nil {
		return Output{}, err
	}
	n.Output(0).assume(known)
	return n.Output(0), nil
}

// Capture returns the output that stands for v in the body: v itself if it is already there.
// v may be of any graph, or not of a graph at all. Small integer constants are copied in.
func (b *Body) Capture(v grad.Value) (Output, error) {
	if o, ok := v.(Output); v == nil || ok && o.ID() == 0 {
		return Output{}, errNoValue()
	} else if ok && o.Node.graph == b.Graph {
		return o, nil
	} else if ok && b.forward != nil {
		v = b.forward.resolve(o)
	}
	return b.standIn(v, func() (Output, error) {
		if spec, ok := b.literal(v); ok {
			n, err := b.Add(spec)
			return Output{n, 0}, err
		}
		return b.captureParam(v)
	})
}

// standIn returns the output that stands for v, calling create the first time.
func (b *Body) standIn(v grad.Value, create func() (Output, error)) (Output, error) {
	b.capturing.Lock()
	defer b.capturing.Unlock()
	if o, found := b.standIns[v.ID()]; found {
		return o, nil
	}
	o, err := create()
	if err == nil {
		b.standIns[v.ID()] = o
	}
	return o, err
}

func (b *Body) captureParam(v grad.Value) (Output, error) {
	o, err := b.placeholder("captured", v.DType(), outline(v))
	if err == nil {
		b.captures = append(b.captures, v)
	}
	return o, err
}

// literal returns a Const that can stand for v, if no gradient could be lost that way.
func (b *Body) literal(v grad.Value) (Spec, bool) {
	spec := Spec{Op: "Const", Unique: true, Attrs: opdef.Values{"dtype": v.DType()}}
	if o, ok := v.(Output); ok && b.forward != nil && o.Node.graph == b.forward.Graph && o.Node.op == "Const" {
		spec.Attrs["value"] = o.Node.Bound().Attr.Value("value")
		return spec, true
	}
	if o, ok := v.(Output); ok && b.forward == nil && o.Node.op != "Const" {
		return spec, false // it may be fed, or wait for something
	}
	if !isIndex(v.DType()) || !worthKnowing(v.DType(), v.Shape()) {
		return spec, false
	}
	value := v.Constant()
	spec.Attrs["value"] = value
	return spec, value != nil
}

// adopt captures the inputs of a new node, and drops its control inputs from other graphs.
func (b *Body) adopt(n *Node) (err error) {
	for i, input := range n.inputs {
		if input.Node != nil && input.Node.graph != b.Graph {
			if n.inputs[i], err = b.Capture(input); err != nil {
				return err
			}
		}
	}
	n.controls = slices.DeleteFunc(n.controls, func(control *Node) bool { return control != nil && control.graph != b.Graph })
	return nil
}

// Captures returns the outside values that the body uses. A call passes them after the arguments.
func (b *Body) Captures() []grad.Value {
	b.capturing.Lock()
	defer b.capturing.Unlock()
	return slices.Clone(b.captures)
}

// Finish returns the function, whose name is this one with a digest of its definition.
// Results may be captured too, so call Captures afterwards.
func (b *Body) Finish(name string, results ...grad.Value) (*Function, error) {
	outputs, err := b.captureAll(results)
	if err != nil {
		return nil, err
	}
	return b.finish(name, b.Captures(), outputs)
}

func (b *Body) captureAll(values []grad.Value) (outputs []Output, err error) {
	outputs = make([]Output, len(values))
	for i, v := range values {
		if outputs[i], err = b.Capture(v); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// standInsFor returns an argument for each value, be it one that the body uses or not.
func (b *Body) standInsFor(captures []grad.Value) (params []Output, err error) {
	params = make([]Output, len(captures))
	for i, v := range captures {
		if params[i], err = b.standIn(v, func() (Output, error) { return b.captureParam(v) }); err != nil {
			return nil, err
		}
	}
	return params, nil
}

// finish returns the function that takes the body's arguments and then captures, which include its own.
func (b *Body) finish(name string, captures []grad.Value, results []Output) (*Function, error) {
	captured, err := b.standInsFor(captures)
	if err != nil {
		return nil, err
	}
	b.capturing.Lock()
	inputs := slices.Concat(b.params, captured)
	b.capturing.Unlock()
	names := make([]string, len(results))
	for i := range names {
		names[i] = "output_" + strconv.Itoa(i)
	}
	return b.ToFunction(FunctionSpec{
		Name: name, Hash: true, Inputs: inputs, Outputs: results, OutputNames: names,
		ControlOutputs: read(b.Graph, b.effects.mustRun), declareShapes: true,
	})
}

// resolve returns the earliest output of the body that is known to equal o. One of another
// graph is returned as it is, unless the body's function was made from that graph.
func (b *Body) resolve(o Output) Output {
	if successor := b.successors[o.Node]; successor != nil {
		o.Node = successor
	}
	if o.Node.graph != b.Graph {
		return o
	}
	return inspect(o, o.origin)
}
