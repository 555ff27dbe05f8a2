package construct

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func lower(t *testing.T, limit limits.Limit, value int) {
	bounds[limit] = value
	t.Cleanup(func() { bounds = limits.Set{} })
}

func (s sketch) nodeDef(name, op string, attrs opdef.Values, inputs ...string) *pb.NodeDef {
	encoded, err := attrs.Encode()
	s.must(err)
	return &pb.NodeDef{Name: name, Op: op, Attr: encoded, Input: inputs}
}

// define adds a function from x to y, both float64.
func (s sketch) define(name string, attrs []*pb.OpDef_AttrDef, y string, nodes ...*pb.NodeDef) {
	arg := func(name string) []*pb.OpDef_ArgDef {
		return []*pb.OpDef_ArgDef{{Name: name, Type: pb.DataType(tensor.Float64)}}
	}
	f, err := NewFunction(&pb.FunctionDef{
		Signature: &pb.OpDef{Name: name, InputArg: arg("x"), OutputArg: arg("y"), Attr: attrs}, NodeDef: nodes, Ret: map[string]string{"y": y},
	})
	s.must(err)
	s.must(s.AddFunction(f, nil))
}

// tower defines functions that each call the one below a number of times, and returns the highest.
func (s sketch) tower(height, calls int, attrs ...*pb.OpDef_AttrDef) string {
	s.define("f1", attrs, "n:y:0", s.nodeDef("n", "Neg", opdef.Values{"T": tensor.Float64}, "x"))
	for level := 2; level <= height; level++ {
		last, nodes := "x", []*pb.NodeDef(nil)
		for i := range calls {
			nodes = append(nodes, s.nodeDef(fmt.Sprint("n", i), fmt.Sprint("f", level-1), nil, last))
			last = fmt.Sprint("n", i, ":y:0")
		}
		s.define(fmt.Sprint("f", level), attrs, last, nodes...)
	}
	return fmt.Sprint("f", height)
}

func (s sketch) refusesGradient(y, x Output, code status.Code, words string) {
	s.t.Helper()
	if _, err := s.AddGradients("", []Output{y}, []Output{x}, nil); status.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		s.t.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func TestGradientsObeyTheCallDepth(t *testing.T) {
	lower(t, limits.CallDepth, 5)
	s := newSketch(t)
	x := s.placeholder("x", tensor.Float64)
	s.refusesGradient(s.op(s.tower(6, 1), x), x, status.InvalidArgument, "call-depth limit of 5")
	s.expect("the slope", s.fetch(s.session(), feeds{x: tensor.Scalar(2.0)}, s.gradient(s.op("f5", x), x)), -1)
}

func TestGradientOfCallsThatDoubleMeetsTheNodesLimit(t *testing.T) {
	lower(t, limits.Nodes, 1000)
	s := newSketch(t)
	x := s.placeholder("x", tensor.Float64)
	s.refusesGradient(s.op(s.tower(60, 2), x), x, status.ResourceExhausted, "nodes limit of 1000")
}

func TestShapesOfCallsThatDoubleAreInferredOnce(t *testing.T) {
	lower(t, limits.Nodes, 1000)
	s := newSketch(t)
	attr := &pb.OpDef_AttrDef{Name: "unused", Type: "int", DefaultValue: &pb.AttrValue{Value: &pb.AttrValue_I{}}}
	s.expectShape(s.op(s.tower(60, 2, attr), s.placeholder("x", tensor.Float64, 3)), "[3]")
}

func TestShapesOfCallsFollowTheirAttributes(t *testing.T) {
	s := newSketch(t)
	shape := &pb.AttrValue{Value: &pb.AttrValue_Placeholder{Placeholder: "S"}}
	s.define("ensure", []*pb.OpDef_AttrDef{{Name: "S", Type: "shape"}}, "n:output:0",
		s.nodeDef("n", "EnsureShape", opdef.Values{"T": tensor.Float64, "shape": shape}, "x"))
	x := s.placeholder("x", tensor.Float64, -1)
	s.expectShape(s.with("ensure", opdef.Values{"S": tensor.Ranked(2)}, x), "[2]")
	s.expectShape(s.with("ensure", opdef.Values{"S": tensor.Ranked(3)}, x), "[3]")
}

func TestImportCountsLongLists(t *testing.T) {
	lower(t, limits.Nodes, 1000)
	s := newSketch(t)
	def := &pb.GraphDef{Node: []*pb.NodeDef{s.nodeDef("x", "Placeholder", doubles())}}
	for i := range 10 {
		def.Node = append(def.Node, s.nodeDef(fmt.Sprint("n", i), "Unpack", opdef.Values{"T": tensor.Float64, "num": 1000}, "x"))
	}
	_, err := s.Import(def, ImportOptions{Lazy: true})
	s.refuses("10,000 outputs", err, status.ResourceExhausted)
}

func TestAListCannotBeNamedWithoutEnd(t *testing.T) {
	s := newSketch(t)
	s.define("f", nil, "sum:sum:0",
		s.nodeDef("parts", "Unpack", opdef.Values{"T": tensor.Float64, "num": 50_000}, "x"),
		s.nodeDef("sum", "AddN", opdef.Values{"T": tensor.Float64, "N": 2}, slices.Repeat([]string{"parts:output"}, 1_000_000)...))
	x := s.placeholder("x", tensor.Float64, -1)
	s.refusesGradient(s.op("f", x), x, status.InvalidArgument, "more than the 2 tensors")
}

func TestASignatureCannotHaveEndlessLists(t *testing.T) {
	s := newSketch(t)
	list := &pb.OpDef_ArgDef{Name: "y", Type: pb.DataType(tensor.Float64), NumberAttr: "N"}
	f, err := NewFunction(&pb.FunctionDef{Signature: &pb.OpDef{
		Name: "f", OutputArg: slices.Repeat([]*pb.OpDef_ArgDef{list}, 1_000_000), Attr: []*pb.OpDef_AttrDef{{Name: "N", Type: "int"}},
	}})
	s.must(err)
	s.must(s.AddFunction(f, nil))
	_, err = s.Add(Spec{Op: "f", Attrs: opdef.Values{"N": 1 << 20}})
	s.refuses("a million lists of a million", err, status.InvalidArgument)
}

func TestInferredRankIsBounded(t *testing.T) {
	s := newSketch(t)
	attrs := opdef.Values{"dtype": tensor.Int32, "shape": tensor.Ranked(slices.Repeat([]int{1}, 200)...)}
	table, rows := s.with("VarHandleOp", attrs), s.ints(0)
	for range 2 {
		rows = s.with("ResourceGather", opdef.Values{"dtype": tensor.Int32}, table, rows)
	}
	if rank := len(rows.Shape().Dims); rank > tensor.MaxRank {
		t.Errorf("the rank is %d", rank)
	}
}

func TestGradientOfALoopWithoutACondition(t *testing.T) {
	s := newSketch(t)
	silent, err := NewFunction(&pb.FunctionDef{Signature: &pb.OpDef{
		Name: "silent", InputArg: []*pb.OpDef_ArgDef{{Name: "x", Type: pb.DataType(tensor.Float64)}},
	}})
	s.must(err)
	x := s.placeholder("x", tensor.Float64)
	y := s.with("StatelessWhile", opdef.Values{"cond": silent, "body": s.Function(s.tower(1, 1))}, x)
	s.refusesGradient(y, x, status.InvalidArgument, "must return one value")
}
