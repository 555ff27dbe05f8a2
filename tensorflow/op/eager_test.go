package op_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"weak"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/pb"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func TestConstructorsOfEveryForm(t *testing.T) {
	inEveryMode(t, func(s *op.Scope, in outputs) outputs {
		x, axis := in[0], op.Const(s, int32(0))
		halves := op.Split(s, axis, x, 2)
		values, indices := op.TopKV2(s, x, op.Const(s, int32(1)), op.TopKV2IndexType(tf.Int64))
		stitched := op.DynamicStitch(s, constants(s, []int32{3, 2}, []int32{1, 0}), halves)
		nested, dense := op.RaggedGather(s, constants(s, []int64{0, 1, 4}), x, op.Const(s, []int32{1}), 1)
		negated := s.AddOperation(tf.OpSpec{Type: "Neg", Name: "mine", Input: []tf.Input{x}}).Output(0)
		return outputs{
			op.ConcatV2(s, outputs{halves[1], halves[0]}, axis), values, indices, stitched, nested[0], dense, negated,
			op.Squeeze(s, op.ExpandDims(s, op.Cast(s, x, tf.Bool), axis), op.SqueezeAxis([]int64{0})),
		}
	}, "[4 3 0 2] [4] [2] [3 4 2 0] [0 3] [2 4 3] [0 -2 -4 -3] [false true true true]", []int32{0, 2, 4, 3})
}

func TestNamesInAGraph(t *testing.T) {
	s := op.NewScope()
	var names []string
	for _, scope := range []*op.Scope{s, s, s.SubScope("a"), s.SubScope("a").SubScope("b")} {
		names = append(names, num(scope, 1).Op.Name())
	}
	if got := strings.Join(names, " "); got != "Const Const_1 a/Const a_1/b/Const" {
		t.Error(got)
	}
	s.AddOperation(tf.OpSpec{Type: "NoOp", Name: "Const"})
	expectError(t, s.Err(), runnel.InvalidArgument, "already has")
}

func TestMisuseFailsTheScope(t *testing.T) {
	identity := op.NewFunction("identity", func(_ *op.Scope, in outputs) outputs { return in }, tf.TensorInfo{DType: tf.Float, Shape: tf.MakeShape(-1)})
	var endless *op.Function
	endless = op.NewFunction("endless", func(s *op.Scope, _ outputs) outputs { return endless.Call(s) })
	for text, misuse := range map[string]func(s *op.Scope){
		"cannot be a tensor": func(s *op.Scope) { op.Const(s, 1) },
		"value 0 is missing": func(s *op.Scope) { op.Neg(s, tf.Output{}) },
		"value 1 is missing": func(s *op.Scope) { op.Mul(s, num(s, 1), num(s, 1).Op.Output(1)) },
		"AddV2":              func(s *op.Scope) { op.AddV2(s, num(s, 1), op.Const(s, int32(1))) },
		"not an eager value": func(s *op.Scope) { op.Neg(s, num(op.NewScope(), 1)) },
		"one length":         func(s *op.Scope) { op.DynamicStitch(s, constants(s, int32(0)), nil) },
		"an OutputList":      func(s *op.Scope) { s.AddOperation(tf.OpSpec{Type: "AddN", Input: []tf.Input{num(s, 1)}}) },
		"finalized":          func(s *op.Scope) { _, _ = s.Finalize() },
		"use a Tape":         func(s *op.Scope) { _ = op.Gradients(s, nil, outputs{num(s, 1)})[0] },
		"must be float32[?]": func(s *op.Scope) { _ = identity.Call(s, num(s, 1))[0] },
		"takes 1 inputs":     func(s *op.Scope) { identity.Call(s) },
		"calls itself":       func(s *op.Scope) { endless.Call(s) },
		"holds float32":      func(s *op.Scope) { op.NewVariable(s, "v", num(s, 1)).Assign(s, op.Const(s, "x")) },
		"shape":              func(s *op.Scope) { op.NewVariable(s, "v", num(s, 1)).Assign(s, op.Const(s, []float32{1})) },
		"bool scalar": func(s *op.Scope) {
			op.While(s, func(_ *op.Scope, v outputs) tf.Output { return v[0] }, same, num(s, 1))
		},
		"1 tangents": func(s *op.Scope) { op.NewAccumulator(s, nil, outputs{num(s, 1)}).Tangent(num(s, 1)) },
	} {
		s := eagerScope(t)
		misuse(s.SubScope("sub"))
		expectError(t, s.Err(), runnel.InvalidArgument, text)
		if _, err := op.Neg(s, num(s, 1)).Tensor(); err == nil {
			t.Errorf("%s: an op ran after the error", text)
		}
	}
	s := op.NewEagerScope(t.Context(), nil).WithDevice("CPU:0")
	op.NewVariable(s, "v", num(s, 1)).Read(s)
	expectError(t, s.Err(), runnel.InvalidArgument, "no eager context")
}

func same(_ *op.Scope, in outputs) outputs { return in }

func TestAsynchronousErrorsComeLater(t *testing.T) {
	c := must(tf.NewContext(&tf.ContextOptions{Async: true}))
	defer c.Close()
	s := op.NewEagerScope(t.Context(), c)
	bad := op.Gather(s, op.Const(s, []float32{1}), op.Const(s, int32(5)))
	if s.Err() != nil {
		t.Fatal(s.Err())
	}
	_, err := bad.Tensor()
	expectError(t, err, runnel.InvalidArgument, "Gather")
	expectError(t, c.Wait(), runnel.InvalidArgument, "Gather")
	expect(t, s, "-1", op.Neg(s, num(s, 1)))
}

func TestLogicalDevices(t *testing.T) {
	s := scopeWith(t, &tf.ContextOptions{CPUs: 2})
	if device := op.Neg(s.WithDevice("/cpu:1"), num(s, 1)).Op.Device(); !strings.HasSuffix(device, "CPU:1") {
		t.Errorf("the result is on %q", device)
	}
	if s.WithDevice("GPU:0"); s.Err() == nil {
		t.Error("a device that does not exist was accepted")
	}
}

func TestCancellationEndsALoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := op.NewEagerScope(ctx, must(tf.NewContext(nil)))
	op.While(s, func(s *op.Scope, _ outputs) tf.Output { return op.Const(s, true) }, func(*op.Scope, outputs) outputs { cancel(); return nil })
	expectError(t, s.Err(), runnel.Canceled, "")
}

func TestRegisteredFunction(t *testing.T) {
	def := new(pb.FunctionDef)
	c := must(tf.NewContext(nil))
	if err := prototext.Unmarshal([]byte(`
		signature { name: "flip" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
		node_def { name: "n" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
		ret { key: "y" value: "n:y:0" }`), def); err != nil || c.AddFunction(must(proto.Marshal(def))) != nil {
		t.Fatal("the function was refused", err)
	}
	flip := func(s *op.Scope, in outputs) outputs {
		return outputs{s.AddOperation(tf.OpSpec{Type: "flip", Input: []tf.Input{in[0]}}).Output(0)}
	}
	s := op.NewEagerScope(t.Context(), c)
	expect(t, s, "-2 -3", flip(s, outputs{num(s, 2)})[0], op.NewFunction("f", flip).Call(s, num(s, 3))[0])
}

func TestAValueDoesNotKeepItsInputs(t *testing.T) {
	s, values := eagerScope(t), make([]float32, 64)
	input := weak.Make(&values[0])
	sum := op.L2Loss(s, op.Const(s, runnel.FromSlice(values)))
	if runtime.GC(); input.Value() != nil {
		t.Error("the input is still alive")
	}
	expect(t, s, "0", sum)
}

func BenchmarkEagerAddV2(b *testing.B) {
	s := eagerScope(b)
	x, y := num(s, 1), num(s, 2)
	b.ReportAllocs()
	for b.Loop() {
		op.AddV2(s, x, y)
	}
	if s.Err() != nil {
		b.Fatal(s.Err())
	}
}

func BenchmarkFunctionCall(b *testing.B) {
	s := eagerScope(b)
	x, double := num(s, 1), op.NewFunction("double", func(s *op.Scope, in outputs) outputs { return outputs{op.AddV2(s, in[0], in[0])} })
	b.ReportAllocs()
	for b.Loop() {
		double.Call(s, x)
	}
	if s.Err() != nil {
		b.Fatal(s.Err())
	}
}
