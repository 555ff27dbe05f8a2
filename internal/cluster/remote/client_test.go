package remote

import (
	"fmt"
	"sync"
	"testing"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// uses are what a client must be able to do, whichever kind of task each worker is.
var uses = map[string]func(session){
	"ops": useOps, "errors": useErrors, "variables": useVariables, "gradients": useGradients, "whole functions": useWholeFunctions,
	"split functions": useSplitFunctions, "split loops": useSplitLoops, "many ops": useManyOps, "new resources": useNewResources,
}

func useAll(t *testing.T, c clustertest.Cluster, a, b string, after func(*testing.T)) {
	for _, async := range []bool{false, true} {
		t.Run(fmt.Sprint("async=", async), func(t *testing.T) {
			s := connect(t, c, async, Options{})
			for name, use := range uses {
				t.Run(name, func(t *testing.T) { use(session{t, s.Client, s.context, a, b}) })
			}
			after(t)
		})
	}
}

func TestAClientOfRunnelTasks(t *testing.T) {
	clustertest.NoLeaks(t)
	c := twoWorkers(t)
	tasks := startWorkers(t, c)
	useAll(t, c, first, second, func(t *testing.T) {
		for _, task := range tasks {
			settles(t, task, noTensors)
		}
	})
	for _, task := range tasks {
		settles(t, task, nothing)
	}
}

func TestAClientOfTensorFlow(t *testing.T) {
	c := twoWorkers(t)
	c.StartTensorFlow(t, "worker", 0)
	task := c.Start(t, "worker", 1, cluster.Options{})
	after := func(t *testing.T) { settles(t, task, noTensors) }
	useAll(t, c, first, second, after)
	useAll(t, c, second, first, after)
}

func useOps(s session) {
	s.gives("[[7 10] [15 22]]", s.a, func(a *op.Scope) tf.Output {
		x := op.Const(a, [][]float32{{1, 2}, {3, 4}})
		y := op.MatMul(a, x, x)
		if a.Err() == nil && (deviceOf(y) != s.a || y.Shape().String() != "[2, 2]") {
			s.Errorf("the product is %v on %s", y.Shape(), deviceOf(y))
		}
		return y
	})
	s.gives("[A  BC]", s.a, func(a *op.Scope) tf.Output { return op.StringUpper(a, op.Const(a, []string{"a", "", "bc"})) })
	// 8 MB, which go from here to one task, on to the other and back.
	s.gives("3000000", "", func(local *op.Scope) tf.Output {
		a, b := local.WithDevice(s.a), local.WithDevice(s.b)
		ones := op.Fill(local, op.Const(local, []int32{1000, 1000}), op.Const(local, int64(1)))
		twos := op.AddV2(a, ones, op.Const(a, must(ones.Tensor())))
		return op.Sum(local, op.AddV2(b, op.Sub(b, op.AddV2(b, twos, twos), twos), ones), op.Const(local, []int32{0, 1}))
	})
	s.gives("[5]", s.a, func(a *op.Scope) tf.Output {
		b := a.WithDevice(s.b)
		list := op.EmptyTensorList(a, op.Const(a, []int32{}), op.Const(a, int32(-1)), tf.Int32)
		return op.TensorListStack(a.WithDevice(""), op.TensorListPushBack(b, list, op.Const(b, int32(5))), op.Const(a, []int32{}), tf.Int32)
	})
}

func useErrors(s session) {
	scope := s.on(s.a)
	kept, v := op.Neg(scope, op.Const(scope, []float32{1, 2})), s.variable(s.a, []float32{1, 2})
	s.fails(status.InvalidArgument, "7", s.a, func(a *op.Scope) tf.Output {
		y := op.GatherV2(a, kept, op.Const(a, int32(7)), op.Const(a, int32(0)))
		op.AssignAddVariableOp(a, v.Handle(), kept) // which must not run
		return y
	})
	s.fails(status.InvalidArgument, "shape", s.a, func(a *op.Scope) tf.Output {
		op.AssignAddVariableOp(a, v.Handle(), op.Const(a, []float32{1, 2, 3}))
		return kept
	})
	s.gives("[0 0]", s.a, func(a *op.Scope) tf.Output { return op.AddV2(a, kept, v.Read(a)) })
	s.fails(status.InvalidArgument, "no device", "/job:absent", func(*op.Scope) tf.Output { return kept })
}

func useVariables(s session) {
	v, other := s.variable(s.a, []float32{1, 2}), s.variable(s.a, []float32{0, 0})
	for i, device := range []string{"", s.a, s.b, here} { // the op goes to the variable, wherever it was put
		s.gives(fmt.Sprint([]int{2 + i, 3 + i}), device, func(scope *op.Scope) tf.Output {
			op.AssignAddVariableOp(scope, v.Handle(), op.Const(scope, []float32{1, 1}))
			return v.Read(scope)
		})
	}
	s.gives("[0 0]", "", other.Read)
	s.gives("[3 4]", s.b, s.variable("", []int32{3, 4}).Read)
}

func useGradients(s session) {
	v := s.variable(s.a, []float32{1, 2})
	s.gives("[2 4]", s.b, func(b *op.Scope) tf.Output {
		tape := op.NewTape(b, v.Handle())
		x := v.Read(tape.Scope())
		loss := op.Sum(tape.Scope(), op.Mul(tape.Scope(), x, x), op.Const(b, int32(0)))
		return tape.Gradients(b, []tf.Output{loss}, op.Handles(v))[0]
	})
}

// countdown adds n, n-1 and so on to v, in a loop that asks for a device.
func countdown(v *op.Variable, device string) *op.Function {
	return op.NewFunction("countdown", func(s *op.Scope, in []tf.Output) []tf.Output {
		op.While(s,
			func(s *op.Scope, n []tf.Output) tf.Output {
				return op.Greater(s, n[0], op.Const(s, float32(0)))
			},
			func(s *op.Scope, n []tf.Output) []tf.Output {
				op.AssignAddVariableOp(s, v.Handle(), n[0])
				return []tf.Output{op.Sub(s.WithDevice(device), n[0], op.Const(s, float32(1)))}
			}, in[0])
		return []tf.Output{v.Read(s)}
	})
}

func useWholeFunctions(s session) {
	f := countdown(s.variable(s.a, float32(0)), "")
	for _, want := range []string{"10", "20"} {
		s.gives(want, s.a, func(a *op.Scope) tf.Output {
			y := f.Call(a, op.Abs(a.WithDevice(s.b), op.Const(a, float32(-4))))[0]
			if a.Err() == nil && deviceOf(y) != s.a {
				s.Errorf("the result is on %s", deviceOf(y))
			}
			return y
		})
	}
}

func useSplitFunctions(s session) {
	weights := []*op.Variable{s.variable(s.a, []float32{1, 2}), s.variable(s.b, []float32{10, 20}), s.variable("", []float32{100, 200})}
	f := op.NewFunction("pick", func(t *op.Scope, in []tf.Output) []tf.Output {
		a, b := t.WithDevice(s.a), t.WithDevice(s.b)
		sum := op.AddV2(a, op.AddV2(b, weights[0].Read(t), weights[2].Read(t)), weights[1].Read(t))
		picked := op.GatherV2(a, sum, in[0], op.Const(a, int32(0)))
		return []tf.Output{op.Neg(b, picked), op.Neg(t.WithDevice(here), picked), in[0]}
	})
	for _, device := range []string{"", s.a, s.b} {
		s.fails(status.InvalidArgument, "9", device, func(scope *op.Scope) tf.Output { return f.Call(scope, op.Const(scope, int32(9)))[0] })
		s.gives("[-222 -222 1]", device, func(scope *op.Scope) tf.Output {
			y := f.Call(scope, op.Abs(scope.WithDevice(s.b), op.Const(scope, int32(1))))
			if scope.Err() == nil && (deviceOf(y[0]) != s.b || deviceOf(y[1]) != here) {
				s.Errorf("the results are on %s and %s", deviceOf(y[0]), deviceOf(y[1]))
			}
			return op.Pack(scope, []tf.Output{y[0], y[1], op.Cast(scope, y[2], tf.Float)})
		})
	}
}

func useSplitLoops(s session) {
	f := countdown(s.variable(s.a, float32(0)), s.b)
	for i, device := range []string{"", s.a, s.b} {
		s.gives(fmt.Sprint(6*(i+1)), device, func(scope *op.Scope) tf.Output { return f.Call(scope, op.Const(scope, float32(3)))[0] })
	}
}

// useManyOps has an asynchronous context send ops ahead, and keep their order when it changes task.
func useManyOps(s session) {
	v := s.variable(s.a, int64(0))
	read := op.NewFunction("read", func(s *op.Scope, _ []tf.Output) []tf.Output { return []tf.Output{v.Read(s)} })
	s.gives(fmt.Sprint(100+200+300), s.a, func(a *op.Scope) tf.Output {
		total, one := op.Const(a, int64(0)), op.Const(a, int64(1))
		for i := 1; i <= 300; i++ {
			if v.Assign(a, op.AddV2(a, v.Read(a), one)); i%100 == 0 {
				total = op.AddV2(a, total, read.Call(a.WithDevice(s.b))[0])
			}
		}
		return total
	})
}

func useNewResources(s session) {
	scope, types := s.on(s.a), []tf.DataType{tf.String}
	queue, other := op.FIFOQueueV2(scope, types), op.FIFOQueueV2(scope, types)
	op.QueueEnqueueV2(scope, queue, []tf.Output{op.Const(scope, "x")})
	s.gives("[1 0]", "", func(scope *op.Scope) tf.Output {
		return op.Pack(scope, []tf.Output{op.QueueSizeV2(scope, queue), op.QueueSizeV2(scope, other)})
	})
}

func TestAnOpThatWaitsHoldsUpNoOther(t *testing.T) {
	c := twoWorkers(t)
	startWorkers(t, c)
	s := connect(t, c, false, Options{})
	scope, types := s.on(first), []tf.DataType{tf.String}
	queue := op.FIFOQueueV2(scope, types, op.FIFOQueueV2Capacity(1))
	var takers sync.WaitGroup
	for range 4 {
		takers.Go(func() {
			s.gives("x", first, func(a *op.Scope) tf.Output { return op.QueueDequeueV2(a, queue, types)[0] })
		})
	}
	for range 4 {
		op.QueueEnqueueV2(scope, queue, []tf.Output{op.Const(scope, "x")})
	}
	check(scope.Err())
	takers.Wait()
}

func TestFunctionsLeaveTheTasksWhenRemoved(t *testing.T) {
	c := twoWorkers(t)
	tasks := startWorkers(t, c)
	s := connect(t, c, true, Options{})
	define := func(body, device string) {
		float := pb.DataType(tf.Float)
		check(s.engine.AddFunction(&pb.FunctionDef{
			Signature: &pb.OpDef{Name: "f", InputArg: []*pb.OpDef_ArgDef{{Name: "x", Type: float}}, OutputArg: []*pb.OpDef_ArgDef{{Name: "y", Type: float}}},
			NodeDef: []*pb.NodeDef{{
				Name: "n", Op: body, Input: []string{"x"}, Device: device, Attr: map[string]*pb.AttrValue{"T": {Value: &pb.AttrValue_Type{Type: float}}},
			}},
			Ret: map[string]string{"y": "n:y:0"},
		}))
	}
	// Each function goes while its call may still be queued, and the next takes its name.
	s.gives("81", first, func(a *op.Scope) tf.Output {
		x := op.Const(a, float32(3))
		for _, f := range [][2]string{{"Square", ""}, {"Neg", ""}, {"Square", second}} {
			define(f[0], f[1])
			x = a.AddOperation(tf.OpSpec{Type: "f", Input: []tf.Input{x}}).Output(0)
			check(s.engine.RemoveFunction("f"))
		}
		return x
	})
	for _, task := range tasks {
		w := serviceOf(task).workers[s.id]
		settles(t, task, func(h holdings) bool { return h.components == 0 && w.engine.Function("f") == nil })
	}
}
