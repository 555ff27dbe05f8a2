package construct

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Loop is a while loop of Enter, Merge, Switch, NextIteration and Exit nodes that is being built.
// The caller builds the condition in Cond and the body in Body, from their inputs, and then calls
// Finish. A loop that is abandoned leaves no trace.
type Loop struct {
	Cond, Body             *Graph
	CondInputs, BodyInputs []Output

	parent        *Graph
	inputs, exits []Output
	condition     Output
	results       []Output
}

// NewLoop starts a loop whose variables begin as inputs.
func (g *Graph) NewLoop(inputs []Output) (*Loop, error) {
	if len(inputs) == 0 {
		return nil, status.Invalidf("a loop needs at least one variable")
	}
	if err := g.Check(inputs...); err != nil {
		return nil, err
	}
	l := &Loop{Cond: NewGraph(), Body: NewGraph(), parent: g, inputs: slices.Clone(inputs)}
	var err error
	if l.CondInputs, err = l.open(l.Cond, "cond_input"); err != nil {
		return nil, err
	}
	l.BodyInputs, err = l.open(l.Body, "body_input")
	return l, err
}

func (l *Loop) open(g *Graph, name string) (inputs []Output, err error) {
	g.library.parent = l.parent.library
	for i, input := range l.inputs {
		n, err := g.Add(Spec{Op: "Placeholder", Name: name + strconv.Itoa(i), Attrs: opdef.Values{"dtype": input.DType().Base()}})
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, n.Output(0))
	}
	return inputs, nil
}

// Finish adds the loop to its graph under a name, and returns the final values of the variables.
// condition is an output of Cond, and results, outputs of Body, are the variables' next values.
func (l *Loop) Finish(name string, condition Output, results []Output) ([]Output, error) {
	if err := l.check(condition, results); err != nil {
		return nil, err
	}
	l.condition, l.results = condition, slices.Clone(results)
	scope, err := l.parent.reserveScope(name, false)
	if err != nil {
		return nil, err
	}
	b := &Builder{Graph: l.parent, Scope: scope}
	merges := mapSlice(l.inputs, func(input Output) grad.Value {
		enter := first(apply(b, "Enter", opdef.Values{"frame_name": scope}, input))
		return first(apply(b, "Merge", nil, enter, enter))
	})
	pivot := first(apply(b, "LoopCond", nil, first(l.copyIn(b, "cond", l.CondInputs, merges, []Output{condition}))))
	var exits, current []grad.Value
	for _, merge := range merges {
		routed := apply(b, "Switch", nil, merge, pivot)
		exits, current = append(exits, first(apply(b, "Exit", nil, first(routed)))), append(current, first(apply(b, "Identity", nil, nth(routed, 1))))
	}
	next := l.copyIn(b, "body", l.BodyInputs, current, results)
	for i := range next {
		next[i] = first(apply(b, "NextIteration", nil, next[i]))
	}
	if b.err != nil {
		return nil, b.err
	}
	return l.close(outputsOf(merges), outputsOf(next), outputsOf(exits))
}

func outputsOf(values []grad.Value) []Output {
	return mapSlice(values, func(v grad.Value) Output { return v.(Output) })
}

func (l *Loop) check(condition Output, results []Output) error {
	if l.exits != nil {
		return status.Invalidf("the loop is finished already")
	}
	if err := cmp.Or(l.Cond.Check(condition), l.Body.Check(results...)); err != nil {
		return status.Errorf(status.CodeOf(err), "the loop's condition or results: %w", err)
	}
	if shape := condition.Shape(); condition.DType() != tensor.Bool || len(shape.Dims) > 0 {
		return status.Invalidf("the loop's condition must be a bool scalar, but is %v%v", condition.DType(), shape)
	}
	if got, want := typesOf(values(results)), typesOf(values(l.inputs)); !slices.Equal(got, want) {
		return status.Invalidf("the loop's body must return %v, but returns %v", want, got)
	}
	return nil
}

// copyIn copies the graph of params into b's, with args in their place, and returns the copies of results.
func (l *Loop) copyIn(b *Builder, scope string, params []Output, args []grad.Value, results []Output) []grad.Value {
	if b.err != nil {
		return nil
	}
	// A node without inputs is in the loop's frame only if it waits for one that is.
	options := ImportOptions{
		Prefix: b.Scope + "/" + scope, Controls: []*Node{args[0].(Output).Node}, InputMap: map[Endpoint]Output{},
		Lazy: true, IgnoreColocation: true,
	}
	for i, arg := range outputsOf(args) {
		options.InputMap[Endpoint{Node: params[i].Node.name}] = arg
		options.InputMap[Endpoint{Node: params[i].Node.name, Index: ControlIndex}] = Output{arg.Node, ControlIndex}
	}
	options.ReturnOutputs = mapSlice(results, func(o Output) Endpoint { return Endpoint{Node: o.Node.name, Index: o.Index} })
	def := params[0].Node.graph.Def()
	def.Node = def.Node[len(params):]
	imported, err := b.Graph.Import(def, options)
	b.err = err
	return values(imported.Outputs)
}

// close adds the back edges, and keeps only the shapes that hold on every trip.
func (l *Loop) close(merges, next, exits []Output) ([]Output, error) {
	for i, merge := range merges {
		if err := merge.Node.edit(func(r *revision) error {
			r.inputs[1] = next[i]
			return nil
		}); err != nil {
			return nil, err
		}
	}
	l.parent.mu.Lock()
	defer l.parent.mu.Unlock()
	known, inside := mapSlice(merges, Output.fact), downstream(mapSlice(merges, producer))
	for !relax(known, mapSlice(next, Output.fact)) {
		for n := range inside {
			n.inferred = false
		}
		for i, merge := range merges {
			merge.Node.inferred, merge.outlet().fact = true, known[i]
		}
	}
	for _, exit := range exits {
		exit.Node.loop = l
	}
	l.exits = exits
	return slices.Clone(exits), nil
}
