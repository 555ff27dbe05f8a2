package construct

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func names(nodes []*Node) []string { return mapSlice(nodes, (*Node).Name) }

func (s sketch) expectNames(what string, got []string, want ...string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestAddWiresANode(t *testing.T) {
	s := newSketch(t)
	x, before := s.placeholder("x", tensor.Float64, -1, 3), s.op("NoOp").Node
	sum := s.add(Spec{
		Op: "AddN", Name: "sum", Args: []Arg{List(x, x)}, Controls: []*Node{before, before}, Device: "/cpu:0", Colocate: []*Node{x.Node},
	}).Node
	s.expectNames("inputs", sum.Def().Input, "x", "x", "^NoOp")
	s.expectNames("control outputs", names(before.ControlOutputs()), "sum")
	s.expectNames("colocation", sum.Bound().Attr.Strings("_class"), "loc:@x")
	if attr := sum.Bound().Attr; attr.Int("N") != 2 || attr.Type("T") != tensor.Float64 || sum.Device() != "/cpu:0" {
		t.Errorf("got %v", sum.Def())
	}
	if got := x.Consumers(); !slices.Equal(got, []Input{{sum, 0}, {sum, 1}}) || s.Node("sum") != sum {
		t.Errorf("consumers: %v", got)
	}
	if s.with("MatMul", opdef.Values{"transpose_b": true}, x, x).Node.Def().Attr["transpose_a"] == nil {
		t.Error("a default attribute is missing")
	}
	s.expectNames("unique names", names([]*Node{s.op("NoOp").Node, s.op("NoOp").Node}), "NoOp_1", "NoOp_2")
}

func TestAddRefusals(t *testing.T) {
	s := newSketch(t)
	x, n := s.placeholder("x", tensor.Float64, 2, 3), s.int(1)
	for what, spec := range map[string]Spec{
		"unknown op":          {Op: "NoSuchOp"},
		"duplicate name":      {Op: "Neg", Name: "x", Inputs: one(x)},
		"bad name":            {Op: "Neg", Name: "a b", Inputs: one(x)},
		"missing input":       {Op: "Add", Inputs: one(x)},
		"extra input":         {Op: "Neg", Inputs: []Output{x, x}},
		"mixed types":         {Op: "Add", Inputs: []Output{x, n}},
		"mismatched shapes":   {Op: "MatMul", Inputs: []Output{x, x}},
		"missing attribute":   {Op: "Placeholder"},
		"tensor for a list":   {Op: "AddN", Args: []Arg{One(x)}},
		"list for a tensor":   {Op: "Neg", Args: []Arg{List(x)}},
		"no node":             {Op: "Neg", Inputs: one(Output{})},
		"another graph":       {Op: "Neg", Inputs: one(newSketch(t).number(1))},
		"wrong recorded size": {Op: "Neg", Inputs: one(x), Attrs: opdef.Values{"_output_shapes": []tensor.Partial{tensor.Ranked(9)}}},
	} {
		_, err := s.Add(spec)
		s.refuses(what, err, status.InvalidArgument)
	}
	_, err := s.Add(Spec{Op: "Neg", Inputs: one(x.Node.Output(1))})
	s.refuses("no such output", err, status.OutOfRange)
	if len(s.Nodes()) != 2 || len(x.Consumers()) != 0 {
		t.Errorf("refused nodes left traces: %v", s)
	}
}

func TestShapesAreInferred(t *testing.T) {
	s := newSketch(t)
	x := s.placeholder("x", tensor.Float64, -1, 4, 6)
	sizes := s.with("Unpack", opdef.Values{"num": 3}, s.op("Shape", x)).Node
	s.expectShape(s.op("Reshape", x, s.op("Pack", sizes.Output(0), s.op("Mul", sizes.Output(1), sizes.Output(2)))), "[?,24]")
	head := s.op("StridedSlice", s.op("Shape", x), s.ints(0), s.ints(2), s.ints(1))
	s.expectShape(s.op("Fill", s.op("ConcatV2", head, s.ints(5), s.int(0)), s.number(0)), "[?,4,5]")

	v := s.op("Identity", s.variable("v", 8, 2))
	s.expectShape(s.read(v), "[8,2]")
	s.expectShape(s.with("ResourceGather", doubles(), v, s.ints(1, 2, 3)), "[3,2]")
	items := opdef.Values{"element_dtype": tensor.Float64}
	s.expectShape(s.with("TensorListGetItem", items, s.op("TensorListFromTensor", x, s.int(-1)), s.int(0), s.int(-1)), "[4,6]")

	s.expectShape(s.call(func(s sketch, a []Output) []Output { return one(s.read(a[0])) }, v)[0], "[8,2]")
	grow := func(s sketch, a []Output) []Output { return []Output{s.op("ConcatV2", a[0], a[0], s.int(1)), a[1]} }
	for _, outputs := range [][]Output{s.times(2, grow, x, x), v1Loop(s, 2, grow, x, x)} {
		s.expectShape(outputs[0], "[?,?,6]")
		s.expectShape(outputs[1], "[?,4,6]")
	}
	s.expectShape(s.op("XlaOptimizationBarrier", x), "<unknown>")
	s.expectShape(s.with("XlaOptimizationBarrier", opdef.Values{"_output_shapes": []tensor.Partial{tensor.Ranked(9)}}, x), "[9]")
}

func TestEvaluate(t *testing.T) {
	s := newSketch(t)
	x := s.placeholder("x", tensor.Float64, 2)
	value, err := s.Evaluate(s.op("Fill", s.op("Shape", x), s.op("Neg", s.number(2))))
	s.must(err)
	s.expect("folded", tensor.Data[float64](value), -2, -2)
	for _, o := range []Output{s.op("Neg", x), s.with("RandomUniform", doubles(), s.ints(1)), s.with("PlaceholderWithDefault", opdef.Values{"shape": tensor.Ranked()}, s.int(1))} {
		if value, err := s.Evaluate(o); value != nil || err != nil {
			t.Errorf("%v gave %v, %v", o, value, err)
		}
	}
}

func TestEdits(t *testing.T) {
	s := newSketch(t)
	x := s.with("Placeholder", doubles())
	s.must(s.SetShape(x, tensor.Ranked(2, -1)))
	s.must(s.SetShape(x, tensor.Ranked(-1, 5)))
	s.expectShape(x, "[2,5]")
	s.refuses("conflicting shape", s.SetShape(x, tensor.Ranked(3, 5)), status.InvalidArgument)

	old, sess := s.number(1), s.session()
	y, unaffected := s.op("Neg", old), s.op("Square", old)
	z := s.op("Neg", y)
	s.expect("before", s.fetch(sess, nil, z), 1)
	kept, err := sess.Callable(Request{Fetches: one(unaffected)})
	s.must(err)
	s.must(s.UpdateEdge(s.number(7), Input{y.Node, 0}))
	s.expect("after", s.fetch(sess, nil, z), 7)
	if again, _ := sess.Callable(Request{Fetches: one(unaffected)}); again != kept || len(old.Consumers()) != 1 {
		t.Error("the edit dropped a plan that it does not touch, or left the old edge")
	}
	s.refuses("another shape", s.UpdateEdge(x, Input{y.Node, 0}), status.InvalidArgument)
	s.refuses("another type", s.UpdateEdge(s.int(1), Input{y.Node, 0}), status.InvalidArgument)
	s.refuses("no such input", s.UpdateEdge(old, Input{y.Node, 1}), status.OutOfRange)
	s.must(s.UpdateEdge(z, Input{y.Node, 0}))
	_, err = s.try(sess, nil, z)
	s.refuses("a cycle", err, status.InvalidArgument)
}

func tripler(t *testing.T) *pb.GraphDef {
	s := newSketch(t)
	x := s.placeholder("x", tensor.Float64, -1)
	three := s.add(Spec{Op: "Const", Name: "three", Attrs: opdef.Values{"dtype": tensor.Float64, "value": tensor.Scalar(3.0)}})
	s.add(Spec{Op: "Mul", Name: "y", Inputs: []Output{x, three}, Colocate: []*Node{three.Node}})
	return s.Def()
}

func TestImportOptions(t *testing.T) {
	s, def := newSketch(t), tripler(t)
	_, err := s.Import(def, ImportOptions{})
	s.must(err)
	_, err = s.Import(def, ImportOptions{})
	s.refuses("the same names", err, status.InvalidArgument)

	y, gate := s.Node("y").Output(0), s.op("NoOp").Node
	copied, err := s.Import(def, ImportOptions{
		Prefix: "copy", Device: "/cpu:0", Controls: []*Node{gate},
		InputMap:      map[Endpoint]Output{{Node: "x"}: y, {Node: "ghost", Index: 2}: y, {Node: "y", Index: 1}: y},
		ReturnOutputs: []Endpoint{{Node: "y"}, {Node: "x"}}, ReturnNodes: []string{"three"},
	})
	s.must(err)
	chained := copied.Outputs[0]
	s.expectShape(chained, "[?]")
	s.expectNames("inputs", chained.Node.Def().Input, "y", "copy/three")
	s.expectNames("colocation", chained.Node.Bound().Attr.Strings("_class"), "loc:@copy/three")
	s.expectNames("controls", names(copied.Nodes[0].ControlInputs()), "NoOp")
	if want := []Endpoint{{Node: "ghost", Index: 2}, {Node: "y", Index: 1}}; !slices.Equal(copied.MissingInputs, want) || copied.Outputs[1] != y || chained.Node.Device() != "/cpu:0" {
		t.Errorf("got %+v", copied)
	}
	s.expect("chained", s.fetch(s.session(), feeds{s.Node("x").Output(0): tensor.Vector(1.0, -2.0)}, chained), 9, -18)

	for want, options := range map[string]ImportOptions{"y_1": {UniquifyNames: true}, "copy_1/y": {Prefix: "copy", UniquifyPrefix: true}} {
		options.ReturnNodes = []string{"y"}
		imported, err := s.Import(def, options)
		s.must(err)
		s.expectNames("renamed", names(imported.Nodes), want)
	}
}

func TestFailedImportChangesNothing(t *testing.T) {
	node := func(name, op string, inputs ...string) *pb.NodeDef {
		attrs, _ := opdef.Values{"T": tensor.Float64}.Encode()
		return &pb.NodeDef{Name: name, Op: op, Input: inputs, Attr: attrs}
	}
	for what, extra := range map[string][]*pb.NodeDef{
		"unknown op":     {node("a", "NoSuchOp")},
		"dangling input": {node("a", "NoOp", "^nowhere")},
		"no such output": {node("a", "Neg", "y:1")},
		"cycle":          {node("a", "Neg", "b"), node("b", "Neg", "a")},
		"shapes":         {node("a", "MatMul", "y", "y")},
		"same name":      {node("y", "NoOp")},
		"late input":     {node("a", "Neg", "^y", "y")},
		"nil node":       {nil},
	} {
		s, def := newSketch(t), tripler(t)
		x := s.placeholder("own", tensor.Float64, 2)
		def.Node, def.Library.Function = append(def.Node, extra...), []*pb.FunctionDef{{Signature: &pb.OpDef{Name: "f"}}}
		before := s.Def()
		_, err := s.Import(def, ImportOptions{InputMap: map[Endpoint]Output{{Node: "x"}: x}})
		if what == "unknown op" {
			s.refuses(what, err, status.NotFound)
		} else {
			s.refuses(what, err, status.InvalidArgument)
		}
		if !proto.Equal(before, s.Def()) || len(x.Consumers()) > 0 {
			t.Errorf("%s: the graph changed", what)
		}
	}
}

func TestExportKeepsUnknownFields(t *testing.T) {
	s, def := newSketch(t), tripler(t)
	field := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "kept")
	for _, message := range []proto.Message{def, def.Library, def.Node[2]} {
		message.ProtoReflect().SetUnknown(field)
	}
	_, err := s.Import(def, ImportOptions{})
	if s.must(err); !proto.Equal(s.Def(), def) {
		t.Errorf("got %v, want %v", s.Def(), def)
	}
}

func TestLongChainIsImportedAndInferredLazily(t *testing.T) {
	original := newSketch(t)
	y := original.placeholder("x", tensor.Float64, 7)
	for range 5000 {
		y = original.op("Neg", y)
	}
	s, def := newSketch(t), original.Def()
	slices.Reverse(def.Node)
	_, err := s.Import(def, ImportOptions{Lazy: true})
	s.must(err)
	s.expectShape(s.Node(y.Node.Name()).Output(0), "[7]")
}
