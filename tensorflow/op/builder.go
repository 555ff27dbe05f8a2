package op

import (
	"cmp"

	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// builder returns what applies ops as s does, in sight of its tapes and accumulators.
func (s *Scope) builder() autodiff.Builder {
	b := autodiff.Builder{Builder: unrecorded{s}, Recorders: s.recorders}
	if s.isEager() && s.root.engine != nil {
		b.Interpreter = s.root.context.Interpreter()
	}
	return b
}

// caller is builder for ops that may have functions as attributes, as those of a custom gradient may.
func (s *Scope) caller() grad.Builder {
	if s.isEager() {
		return registrar{s.builder(), s.root.context}
	}
	return s.builder()
}

// registrar puts the functions among an op's attributes into an eager context, and their names in their place.
type registrar struct {
	autodiff.Builder
	context *binding.Context
}

func (r registrar) Apply(op string, attrs opdef.Values, inputs ...grad.Value) *grad.Operation {
	attrs, functions := construct.NameFunctions(attrs)
	for _, f := range functions {
		r.Fail(r.context.Register(f))
	}
	return r.Builder.Apply(op, attrs, inputs...)
}

// unrecorded is a scope as a grad.Builder, without its recorders.
type unrecorded struct{ *Scope }

func (b unrecorded) Fail(err error) { b.fail(err) }

func (b unrecorded) Const(t *tensor.Tensor) grad.Value {
	if b.Err() != nil {
		return nil
	}
	switch {
	case b.isEager():
		handle := eager.NewHandle(t)
		if b.placement == nil {
			return handle
		}
		placed, err := handle.CopyTo(b.placement)
		if b.fail(err) {
			return nil
		}
		return placed
	case b.foreign != nil:
		value := b.foreign.Const(t)
		b.fail(b.foreign.Err())
		return value
	}
	if node := b.addNode("Const", "", opdef.Values{"dtype": t.DType(), "value": t}, nil); node != nil {
		return node.Output(0)
	}
	return nil
}

func (b unrecorded) Apply(op string, attrs opdef.Values, inputs ...grad.Value) *grad.Operation {
	switch {
	case b.Err() != nil:
		return nil
	case b.foreign != nil:
		applied := b.foreign.Apply(op, attrs, inputs...)
		b.fail(b.foreign.Err())
		return applied
	case b.graph != nil:
		return b.applyInGraph(op, attrs, inputs)
	}
	var room [4]*eager.Handle
	outputs, node := b.execute(op, attrs, inputs, room[:0])
	if node == nil {
		return nil
	}
	applied := &grad.Operation{Node: node, Inputs: inputs, Outputs: make([]grad.Value, len(outputs))}
	for i, output := range outputs {
		applied.Outputs[i] = output
	}
	return applied
}

// execute runs an op eagerly and appends its outputs to dst. The node is nil if that fails.
func (s *Scope) execute(op string, attrs opdef.Values, inputs []grad.Value, dst []*eager.Handle) ([]*eager.Handle, *opdef.Node) {
	var room [8]*eager.Handle
	handles := room[:0]
	for i, input := range inputs {
		handle := binding.Eager(input)
		if handle == nil {
			s.failf("input %d of %s is not an eager value: it belongs to a graph or a trace", i, op)
		}
		handles = append(handles, handle)
	}
	if s.Err() != nil {
		return nil, nil
	}
	dst, node, err := s.root.engine.Execute(s.root.ctx, &eager.Op{Name: op, Attrs: attrs, Inputs: handles, Device: s.placement}, dst)
	if s.fail(err) {
		return nil, nil
	}
	return dst, node
}

func (s *Scope) graphBuilder() *construct.Builder {
	return &construct.Builder{Graph: s.graph, Scope: s.namespace, Device: s.device, Controls: s.controls}
}

func (s *Scope) applyInGraph(op string, attrs opdef.Values, inputs []grad.Value) *grad.Operation {
	used := s.useAll(inputs)
	if s.Err() != nil {
		return nil
	}
	b := s.graphBuilder()
	applied := b.Apply(op, attrs, binding.Map(used, func(o construct.Output) grad.Value { return o })...)
	if s.fail(b.Err()) {
		return nil
	}
	if len(inputs) > 0 {
		applied.Inputs = inputs // recorders know captured values as they are outside
	}
	return applied
}

// addNode adds a node to the scope's graph, or returns nil. Without a name it gets a free one.
func (s *Scope) addNode(op, name string, attrs opdef.Values, inputs []grad.Value) *construct.Node {
	spec := construct.Spec{
		Op: op, Name: s.qualify(cmp.Or(name, op)), Unique: name == "" || s.traced, AnyName: !s.traced,
		Inputs: s.useAll(inputs), Attrs: attrs, Controls: s.controls, Device: s.device,
	}
	if s.Err() != nil {
		return nil
	}
	node, err := s.graph.Add(spec)
	s.fail(err)
	return node
}

// useAll returns values as outputs of the scope's graph. A trace captures those from outside,
// and any other graph copies eager ones.
func (s *Scope) useAll(values []grad.Value) []construct.Output {
	return binding.Map(values, func(v grad.Value) construct.Output {
		if handle := binding.Eager(v); handle != nil && !s.traced {
			if handle.DType() == tensor.Resource {
				s.fail(status.Errorf(status.Unimplemented, "a graph cannot use an eager variable or other resource; a Function can"))
			}
			v = binding.Literal(unrecorded{s}, v)
		}
		output, err := s.graph.Use(v)
		s.fail(err)
		return output
	})
}
