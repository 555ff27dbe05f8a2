package op

import (
	"cmp"
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// attrs is the attributes of one use of an op, as values of the public types.
type attrs map[string]any

func set(name string, value any) func(attrs) { return func(a attrs) { a[name] = value } }

// with adds options to a, which stays nil if there are none.
func with[Option ~func(attrs)](a attrs, options []Option) attrs {
	for _, option := range options {
		if a == nil {
			a = attrs{}
		}
		if option != nil {
			option(a)
		}
	}
	return a
}

// Const returns a constant: a [*tf.Tensor], a [*tf.TensorHandle], or anything that [tf.NewTensor] takes.
func Const(scope *Scope, value any) (output tf.Output) {
	if scope.Err() != nil {
		return tf.Output{}
	}
	var t *tf.Tensor
	var err error
	switch v := value.(type) {
	case *tf.Tensor:
		t = v
	case *tf.TensorHandle:
		t, err = v.ToTensor()
	default:
		t, err = tf.NewTensor(value)
	}
	opened, missing := (*binding.Tensor)(t).Open()
	scope.UpdateErr("Const", cmp.Or(err, missing))
	return outputOf(unrecorded{scope}.Const(opened))
}

// AddOperation applies any op or function, and returns nil if s has failed.
//
// In a graph the name gains the scope's namespace. An operation with no name is given a free one,
// and in a trace so is one whose name is taken.
func (s *Scope) AddOperation(args tf.OpSpec) *tf.Operation {
	if s.Err() != nil {
		return nil
	}
	if len(args.ControlDependencies) > 0 {
		s = s.WithControlDependencies(args.ControlDependencies...)
	}
	if args.Device != "" && s.device == "" {
		s = s.WithDevice(args.Device)
	}
	def, err := s.signature(args.Type)
	if err == nil && len(args.Input) != len(def.InputArg) {
		err = status.Invalidf("%s takes %d input arguments, but was given %d", args.Type, len(def.InputArg), len(args.Input))
	}
	if s.fail(err) {
		return nil
	}
	lists := make([][]tf.Output, len(args.Input))
	for i, arg := range def.InputArg {
		output, isOne := args.Input[i].(tf.Output)
		outputs, isList := args.Input[i].(tf.OutputList)
		switch wantsList := arg.NumberAttr != "" || arg.TypeListAttr != ""; {
		case wantsList && isList:
			lists[i] = outputs
		case wantsList:
			s.failf("input %q of %s must be an OutputList", arg.Name, args.Type)
		case isOne:
			lists[i] = one(output)
		default:
			s.failf("input %q of %s must be an Output", arg.Name, args.Type)
		}
	}
	given := maps.Clone(args.Attrs)
	binding.NameFunctions(def, given)
	return s.applyAs(args.Type, args.Name, describeLists(def, given, lists), slices.Concat(lists...))
}

func (s *Scope) signature(op string) (*pb.OpDef, error) {
	switch {
	case s.graph != nil:
		if s.traced && s.root.engine != nil && s.root.engine.Function(op) != nil {
			if err := s.root.context.CopyFunction(op, s.graph); err != nil {
				return nil, err
			}
		}
		return s.graph.Signature(op)
	case s.isEager():
		return s.root.engine.Signature(op)
	case opdef.Lookup(op) == nil:
		return nil, status.Errorf(status.NotFound, "there is no op %q", op)
	}
	return opdef.Lookup(op), nil
}

// describeLists adds the attributes that say where one list argument ends and the next begins.
func describeLists(def *pb.OpDef, a attrs, lists [][]tf.Output) attrs {
	imply := func(name string, value any) {
		if a == nil {
			a = attrs{}
		}
		if a[name] == nil {
			a[name] = value
		}
	}
	for i, arg := range def.InputArg {
		if arg.NumberAttr != "" {
			imply(arg.NumberAttr, len(lists[i]))
		} else if arg.TypeListAttr != "" {
			imply(arg.TypeListAttr, binding.Map(lists[i], func(o tf.Output) tensor.DType { return tensor.DType(o.DataType()).Base() }))
		}
	}
	return a
}

// applyLists is apply for an op with a list among its input arguments.
func (s *Scope) applyLists(op string, a attrs, lists ...[]tf.Output) *tf.Operation {
	def := opdef.Lookup(op)
	for i, arg := range def.InputArg {
		for j, other := range def.InputArg[:i] {
			if sizer := arg.NumberAttr + arg.TypeListAttr; sizer != "" && sizer == other.NumberAttr+other.TypeListAttr && len(lists[i]) != len(lists[j]) {
				s.failf("inputs %q and %q of %s must be lists of one length", other.Name, arg.Name, op)
			}
		}
	}
	return s.applyAs(op, "", describeLists(def, a, lists), slices.Concat(lists...))
}

func (s *Scope) apply(op string, a attrs, inputs ...tf.Output) *tf.Operation {
	return s.applyAs(op, "", a, inputs)
}

// applyAs applies an op under a name, which may be empty. It takes a over.
func (s *Scope) applyAs(op, name string, a attrs, inputs []tf.Output) *tf.Operation {
	values := opdef.Values(a)
	if a != nil {
		s.UpdateErr(op, binding.LowerAttrs[tf.DataType, tf.Shape, tf.Tensor](values))
	}
	var room [8]grad.Value
	args := s.appendValues(room[:0], op, inputs)
	switch {
	case s.Err() != nil:
		return nil
	case s.isEager() && len(s.recorders) == 0: // nothing on this path but the result reaches the heap
		var room [4]*eager.Handle
		if outputs, node := s.execute(op, values, args, room[:0]); node != nil {
			return (*tf.Operation)(binding.Computed(node, outputs...))
		}
		return nil
	}
	return (*tf.Operation)(s.build(op, name, values, append([]grad.Value(nil), args...)))
}

func (s *Scope) build(op, name string, attrs opdef.Values, inputs []grad.Value) *binding.Operation {
	if s.graph == nil {
		if applied := s.builder().Apply(op, attrs, inputs...); applied != nil {
			return binding.Computed(applied.Node, applied.Outputs...)
		}
		return nil
	}
	node := s.addNode(op, name, attrs, inputs)
	if node != nil && len(s.recorders) > 0 {
		applied := node.Operation()
		applied.Inputs = inputs
		s.builder().Record(applied)
	}
	return binding.InGraph(node, attrs)
}

func valueOf(o tf.Output) grad.Value { return (*binding.Operation)(o.Op).Value(o.Index) }

// appendValues appends the value of each output, and fails for one that has none. what takes them.
func (s *Scope) appendValues(dst []grad.Value, what string, outputs []tf.Output) []grad.Value {
	for i, output := range outputs {
		value := valueOf(output)
		if value == nil && s.Err() == nil {
			s.failf("%s: value %d is missing: its Output is zero, is out of range, or comes from a scope that failed", what, i)
		}
		dst = append(dst, value)
	}
	return dst
}

func (s *Scope) values(what string, outputs []tf.Output) []grad.Value {
	return s.appendValues(make([]grad.Value, 0, len(outputs)), what, outputs)
}

func outputOf(v grad.Value) tf.Output {
	op, index := binding.Locate(v)
	return tf.Output{Op: (*tf.Operation)(op), Index: index}
}

func outputsOf(values []grad.Value) []tf.Output { return binding.Map(values, outputOf) }

// results is outputsOf, or count zero Outputs once s has failed, so that callers can index them.
func (s *Scope) results(values []grad.Value, count int) []tf.Output {
	if s.Err() != nil {
		return make([]tf.Output, count)
	}
	return outputsOf(values)
}

func one(output tf.Output) []tf.Output { return []tf.Output{output} }

// list returns the tensors of an output argument, or nil if the operation failed.
func list(op *tf.Operation, arg string) (outputs []tf.Output) {
	if op == nil {
		return nil
	}
	start, end := (*binding.Operation)(op).Bound().OutputRange(arg)
	outputs = make([]tf.Output, end-start)
	for i := range outputs {
		outputs[i] = op.Output(start + i)
	}
	return outputs
}

// single is list for an argument that is one tensor.
func single(op *tf.Operation, arg string) tf.Output {
	if op == nil {
		return tf.Output{}
	}
	return list(op, arg)[0]
}
