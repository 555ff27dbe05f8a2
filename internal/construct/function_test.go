package construct

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func argNames(args []*pb.OpDef_ArgDef) []string { return mapSlice(args, (*pb.OpDef_ArgDef).GetName) }

func TestToFunction(t *testing.T) {
	inner := newSketch(t)
	in := []Output{inner.placeholder("Left", tensor.Float64), inner.placeholder("scope/right", tensor.Float64)}
	out := []Output{inner.add(Spec{Op: "Add", Name: "add", Inputs: in}), inner.op("Mul", in...)}
	for what, spec := range map[string]FunctionSpec{
		"repeated names":  {Inputs: in, Outputs: out, OutputNames: []string{"same", "same"}},
		"bad name":        {Inputs: in, Outputs: out[:1], OutputNames: []string{"Bad-name"}},
		"missing input":   {Inputs: in[:1], Outputs: out[:1], Nodes: []*Node{out[0].Node}},
		"missing output":  {Inputs: in, Outputs: out, Nodes: []*Node{}},
		"repeated input":  {Inputs: []Output{in[0], in[0]}},
		"outside control": {Inputs: in, ControlOutputs: []*Node{in[0].Node}},
	} {
		_, err := inner.ToFunction(spec)
		inner.refuses(what, err, status.InvalidArgument)
	}
	f, err := inner.ToFunction(FunctionSpec{Name: "both", Inputs: in, Outputs: out})
	inner.must(err)
	encoded, err := proto.Marshal(f.Def())
	inner.must(err)
	f, err = ParseFunction(encoded)
	inner.must(err)
	s := newSketch(t)
	s.expectNames("arguments", argNames(f.Def().Signature.InputArg), "left", "scope_right")
	s.expectNames("results", argNames(f.Def().Signature.OutputArg), "add", "mul")
	s.expectNames("body", mapSlice(f.Def().NodeDef, (*pb.NodeDef).GetName), "add_0", "Mul")
	s.must(s.AddFunction(f, nil))
	s.expect("call", s.fetch(s.session(), nil, s.op("both", s.number(3), s.number(6)).Node.Outputs()...), 9, 18)

	s.must(s.AddFunction(f, nil))
	s.refuses("another body", s.AddFunction(f.WithAttr("note", stringsAttr(nil)), nil), status.InvalidArgument)
	clash, err := inner.ToFunction(FunctionSpec{Name: "MatMul", Inputs: in})
	s.must(err)
	s.refuses("an op's name", s.AddFunction(clash, nil), status.InvalidArgument)
	s.expectNames("functions", mapSlice(s.Functions(), (*Function).Name), "both")
}

func TestAttributePlaceholders(t *testing.T) {
	inner := newSketch(t)
	a := inner.placeholder("a", tensor.Float64)
	slope := &pb.AttrValue{Value: &pb.AttrValue_Placeholder{Placeholder: "slope"}}
	f, err := inner.ToFunction(FunctionSpec{Name: "leak", Inputs: one(a), Outputs: one(inner.with("LeakyRelu", opdef.Values{"alpha": slope}, a))})
	inner.must(err)
	s := newSketch(t)
	s.must(s.AddFunction(f, nil))
	x := s.number(-8)
	y := s.with("leak", opdef.Values{"slope": 0.25}, x)
	s.expect("value and gradient", s.fetch(s.session(), nil, y, s.gradient(y, x)), -2, 0.25)
}

// counter reads a variable between writes that no result depends on.
func counter(v Output) block {
	return func(s sketch, _ []Output) []Output {
		s.assign(v, s.number(1))
		before := s.read(v)
		s.times(3, func(s sketch, _ []Output) []Output {
			s.op("AssignAddVariableOp", s.op("Identity", v), s.number(2))
			return nil
		})
		after := s.read(s.op("Identity", v))
		s.assign(v, s.number(50))
		return []Output{after, before}
	}
}

func TestEffectsKeepProgramOrder(t *testing.T) {
	s := newSketch(t)
	v := s.variable("v")
	reads := s.call(counter(v))
	// Control inputs alone must keep the order, whatever that of the nodes in the file.
	def := proto.CloneOf(s.Def())
	for _, f := range def.Library.Function {
		slices.Reverse(f.NodeDef)
	}
	shuffled := newSketch(t)
	imported, err := shuffled.Import(def, ImportOptions{ReturnNodes: []string{reads[0].Node.Name(), v.Node.Name()}})
	s.must(err)
	sess := shuffled.session()
	s.expect("reads", s.fetch(sess, nil, imported.Nodes[0].Outputs()...), 7, 1)
	s.expect("last write", s.fetch(sess, nil, shuffled.read(imported.Nodes[1].Output(0))), 50)
}

func TestControlFlowRefusals(t *testing.T) {
	s := newSketch(t)
	number := s.trace(func(s sketch, _ []Output) []Output { return one(s.number(1)) })
	integer := s.trace(func(s sketch, _ []Output) []Output { return one(s.int(1)) })
	for what, build := range map[string]func(*Builder) []grad.Value{
		"unequal branches": func(b *Builder) []grad.Value { return If(b, s.int(1), number, integer) },
		"no branches":      func(b *Builder) []grad.Value { return Case(b, s.int(1)) },
		"changed type":     func(b *Builder) []grad.Value { return While(b, values(one(s.int(1))), integer, number) },
	} {
		b := s.Builder()
		build(b)
		s.refuses(what, b.Err(), status.InvalidArgument)
	}
	_, err := s.NewLoop(nil)
	s.refuses("no variables", err, status.InvalidArgument)
	l, err := s.NewLoop(one(s.int(0)))
	s.must(err)
	for _, condition := range []Output{{}, l.CondInputs[0]} {
		_, err = l.Finish("loop", condition, l.BodyInputs)
		s.refuses("condition", err, status.InvalidArgument)
	}
}

func TestRecursionIsRefused(t *testing.T) {
	double := []*pb.OpDef_ArgDef{{Name: "x", Type: pb.DataType(tensor.Float64)}}
	f, err := NewFunction(&pb.FunctionDef{
		Signature: &pb.OpDef{Name: "again", InputArg: double, OutputArg: double},
		NodeDef:   []*pb.NodeDef{{Name: "inner", Op: "again", Input: []string{"x"}}},
		Ret:       map[string]string{"x": "inner:x:0"},
	})
	s := newSketch(t)
	s.must(err)
	s.must(s.AddFunction(f, nil))
	x := s.number(1)
	y := s.op("again", x)
	s.expectShape(y, "<unknown>")
	_, err = s.AddGradients("", one(y), one(x), nil)
	s.refuses("gradient", err, status.InvalidArgument)
}
