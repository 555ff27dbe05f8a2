package construct

import (
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// derivation is the differentiating of one call, If, Case or While.
//
// The node's functions are made into bodies, and the gradient is built in other bodies, which
// capture the forward values that they need. The node is then changed to return those too.
// So nothing runs twice, and the gradient sees the same random draws and variable values.
type derivation struct {
	b    grad.Builder
	node *Node
	op   *grad.Operation
	kind opKind

	sites    []site
	inputs   []grad.Value    // the operation's, and then those that the node has gained since
	args     []fact          // of the inputs that the functions get
	wanted   []bool          // by argument
	upstream []grad.Gradient // by output of the node
	recorded int             // the outputs that whoever recorded the operation knows of
}

// backwardFrom returns the backward function of an operation whose outputs are the node's from start on.
func (n *Node) backwardFrom(start int) grad.Backward {
	return func(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, wanted []bool) []grad.Gradient {
		d := &derivation{b: b, node: n, op: op, recorded: start + len(op.Outputs)}
		finish, err := d.derive(start, upstream, wanted)
		if err != nil {
			b.Fail(n.Bound().Blame(err))
			return nil
		}
		gradients := make([]grad.Gradient, len(op.Inputs))
		copy(gradients[d.kind.firstArg():], finish())
		return gradients
	}
}

// emit adds the backward nodes, once the node returns all that they need, and returns a gradient per argument.
type emit func() []grad.Gradient

func (d *derivation) derive(start int, upstream []grad.Gradient, wanted []bool) (emit, error) {
	d.node.deriving.Lock()
	defer d.node.deriving.Unlock()
	if err := read(d.node.graph, d.describe); err != nil {
		return nil, err
	}
	d.wanted = make([]bool, len(d.args))
	copy(d.wanted, wanted[d.kind.firstArg():])
	copy(d.upstream[start:], upstream)
	switch d.kind {
	case callOp:
		return d.call()
	case whileOp:
		return d.loop()
	default:
		return d.branches()
	}
}

// describe notes the node as it now is. The graph is locked.
func (d *derivation) describe() (err error) {
	n := d.node
	d.kind, d.upstream = n.kind(), make([]grad.Gradient, len(n.outlets))
	d.inputs = append(slices.Clip(d.op.Inputs), values(n.inputs[len(d.op.Inputs):])...)
	d.args = mapSlice(n.inputs[d.kind.firstArg():], func(o Output) fact { return o.fact().outline() })
	d.sites, err = n.sites()
	return err
}

// forward makes a body of one of the node's functions.
func (d *derivation) forward(s site, args []fact) (*Body, error) {
	body, err := s.instantiate(args)
	if err == nil && len(body.results) != len(d.upstream) {
		err = status.Invalidf("function %q has %d results, but the node has %d outputs", s.Name(), len(body.results), len(d.upstream))
	}
	return body, err
}

// backprop builds the gradients of some arguments in a new body, whose arguments are the gradients of
// some results. It returns the body's builder too.
func backprop(forward *Body, results []int, seeds []fact, args []int) (*Builder, []grad.Gradient, error) {
	body := NewBody()
	body.forward = forward
	targets, weights := pick(forward.results, results), make([]grad.Gradient, len(results))
	for i, target := range targets {
		dtype := target.DType()
		if dtype == tensor.Resource {
			dtype = seeds[i].held.dtype
			seeds[i] = shaped(seeds[i].held.shape)
		}
		seed, err := body.param("upstream", dtype, seeds[i])
		if err != nil {
			return nil, nil, err
		}
		weights[i].Values = seed
	}
	b := body.Builder()
	gradients, err := forward.Gradients(b, targets, pick(forward.params, args), weights)
	return b, gradients, err
}

func pick[T any](all []T, indices []int) []T {
	return mapSlice(indices, func(i int) T { return all[i] })
}

// where returns the indices of the elements that pass a test.
func where[T any](all []T, test func(T) bool) (indices []int) {
	for i, element := range all {
		if test(element) {
			indices = append(indices, i)
		}
	}
	return indices
}

func flows(g grad.Gradient) bool { return !g.None() }
func isTrue(flag bool) bool      { return flag }

// seeds returns the outputs that have gradients, and what is known of those outputs.
func (d *derivation) seeds() (outputs []int, known []fact) {
	outputs = where(d.upstream, flows)
	return outputs, mapSlice(outputs, func(i int) fact {
		known := outline(d.node.Output(i))
		if gradient := d.upstream[i].Values; d.node.Output(i).DType() == tensor.Resource {
			known.held.dtype = gradient.DType()
		}
		return known
	})
}

func (d *derivation) denseUpstream(outputs []int) []grad.Value {
	return mapSlice(outputs, func(i int) grad.Value { return d.upstream[i].Dense(d.b) })
}

// source says where a backward function gets a value that it captured: it is an argument of the
// forward function, one of its results, or a value from elsewhere.
type source struct {
	arg, result int
	value       grad.Value
}

// sourceOf returns v's source, adding it to the results if it is inside the body.
func (b *Body) sourceOf(v grad.Value) source {
	o, ok := v.(Output)
	if !ok || o.Node.graph != b.Graph {
		return source{-1, -1, v}
	}
	if i := slices.Index(b.params, o); i >= 0 {
		return source{arg: i, result: -1}
	}
	if b.resultIndex == nil {
		b.resultIndex = map[Output]int{}
		for i, result := range b.results {
			b.resultIndex[b.resolve(result)] = i
		}
	}
	if _, found := b.resultIndex[o]; !found {
		b.resultIndex[o], b.results = len(b.results), append(b.results, o)
	}
	return source{arg: -1, result: b.resultIndex[o]}
}

// fetch returns the values of sources, as the node's graph has them.
func (d *derivation) fetch(sources []source) []grad.Value {
	if slices.ContainsFunc(sources, func(s source) bool { return s.result >= d.recorded }) {
		// A tape that watches the gradient must learn what these outputs depend on.
		late := &grad.Operation{
			Node: d.node.Bound(), Inputs: d.op.Inputs, Outputs: values(d.node.Outputs()[d.recorded:]),
			Backward: d.node.backwardFrom(d.recorded),
		}
		d.b.Apply(late.Node.Op, opdef.Values{lateOutputsAttr: late}, late.Inputs...)
	}
	return mapSlice(sources, func(s source) grad.Value {
		switch {
		case s.arg >= 0:
			return d.inputs[d.kind.firstArg()+s.arg]
		case s.result >= 0:
			return d.node.Output(s.result)
		}
		return s.value
	})
}

// extend makes the node run these bodies, which return more than its functions do.
// known describes the new outputs, and a While gains inputs for them.
func (d *derivation) extend(bodies []*Body, inputs []Output, known []fact) (err error) {
	if len(known) == 0 {
		return nil
	}
	functions := make([]*Function, len(bodies))
	for i, body := range bodies {
		if functions[i], err = body.finish("forward", nil, body.results); err != nil {
			return err
		}
	}
	n, types := d.node, typesOf(values(bodies[len(bodies)-1].results))
	changes := functionAttrs(d.kind, functions)
	if d.kind == whileOp {
		changes["T"] = types
	} else {
		changes["Tout"] = types
	}
	shapes := append(mapSlice(n.Outputs(), Output.Shape), mapSlice(known, func(f fact) tensor.Partial { return f.Shape })...)
	for _, name := range []string{"output_shapes", recordedShapesAttr} {
		if len(n.Bound().Attr.Shapes(name)) > 0 {
			changes[name] = shapes
		}
	}
	attrs, err := n.graph.encode(changes)
	if err != nil {
		return err
	}
	if err := n.edit(func(r *revision) error { return n.reviseCall(r, attrs, inputs) }); err != nil {
		return err
	}
	for i, f := range known {
		n.Output(len(d.upstream) + i).assume(f)
	}
	return nil
}

func (n *Node) reviseCall(r *revision, attrs map[string]*pb.AttrValue, inputs []Output) error {
	r.def.ProtoReflect().SetUnknown(nil) // which may hold the full types of the old outputs
	r.inputs = append(r.inputs, inputs...)
	if n.callsItsOp() {
		r.def.Op = callOpFor(n.stateful())
		r.signature = opdef.Lookup(r.def.Op)
		maps.DeleteFunc(r.def.Attr, func(name string, _ *pb.AttrValue) bool { return !strings.HasPrefix(name, "_") })
		if err := setAttrs(attrs, opdef.Values{"Tin": n.bound.InTypes}); err != nil {
			return err
		}
	}
	maps.Copy(r.def.Attr, attrs)
	return nil
}

func (d *derivation) call() (emit, error) {
	if gradient := d.sites[0].library.gradientOf(d.sites[0].Name()); gradient != nil {
		return func() []grad.Gradient { return d.callGiven(gradient) }, nil
	}
	forward, err := d.forward(d.sites[0], d.args)
	if err != nil {
		return nil, err
	}
	outputs, seeds := d.seeds()
	args := where(d.wanted, isTrue)
	b, gradients, err := backprop(forward, outputs, seeds, args)
	if err != nil {
		return nil, err
	}
	var results []grad.Value
	for i := range gradients {
		for _, part := range partsOf(&gradients[i]) {
			results = append(results, *part)
		}
	}
	if len(results) == 0 {
		return func() []grad.Gradient { return nil }, nil
	}
	backward, err := b.Graph.body.Finish("backward", results...)
	if err != nil {
		return nil, err
	}
	sources := mapSlice(b.Graph.body.Captures(), forward.sourceOf)
	return func() []grad.Gradient {
		results := Call(d.b, backward, append(d.denseUpstream(outputs), d.fetch(sources)...)...)
		byArg, next := make([]grad.Gradient, len(d.args)), 0
		for i, arg := range args {
			byArg[arg] = gradients[i]
			for _, part := range partsOf(&byArg[arg]) {
				*part, next = nth(results, next), next+1
			}
		}
		return byArg
	}, d.extend([]*Body{forward}, nil, mapSlice(values(forward.results[len(d.upstream):]), outline))
}

// partsOf returns the fields of a gradient that are set.
func partsOf(g *grad.Gradient) []*grad.Value {
	return slices.DeleteFunc([]*grad.Value{&g.Values, &g.Indices, &g.DenseShape}, func(v *grad.Value) bool { return *v == nil })
}

// callGiven calls the function that was given as the callee's gradient.
func (d *derivation) callGiven(gradient *Function) []grad.Gradient {
	args := slices.Clone(d.inputs)
	for i, upstream := range d.upstream {
		args = append(args, denseOrZeros(d.b, upstream, d.node.Output(i)))
	}
	results := Call(d.b, gradient, args...)
	if len(results) != len(d.args) {
		d.b.Fail(status.Invalidf("the gradient function %q must have %d results", gradient.Name(), len(d.args)))
	}
	return mapSlice(results, func(v grad.Value) grad.Gradient { return grad.Gradient{Values: v} })
}
