package extend_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

type tensors = []*runnel.Tensor

func TestOpHasHigherAndForwardDerivatives(t *testing.T) {
	apply, s := register(t, cube), newScope(t)
	x := op.Const(s, float32(2))
	outer := op.NewTape(s, x)
	inner := op.NewTape(outer.Scope(), x)
	first := inner.Gradients(outer.Scope(), list(apply(inner.Scope(), x)), list(x))
	holds(t, s, "12 12", first[0], outer.Gradients(s, first, list(x))[0])

	forward := op.NewAccumulator(s, list(x), list(op.Const(s, float32(10))))
	holds(t, s, "120", forward.Tangent(apply(forward.Scope(), x)))
}

func TestOpInALoopOfAFunction(t *testing.T) {
	apply, s := register(t, cube), newScope(t)
	cubeUntil100 := op.NewFunction("grow", func(s *op.Scope, in []tf.Output) []tf.Output {
		return op.While(s,
			func(s *op.Scope, v []tf.Output) tf.Output { return op.Less(s, v[0], op.Const(s, float32(100))) },
			func(s *op.Scope, v []tf.Output) []tf.Output { return list(apply(s, v[0])) }, in...)
	})
	x := op.Const(s, float32(2))
	tape := op.NewTape(s, x)
	y := cubeUntil100.Call(tape.Scope(), x)
	holds(t, s, "512 2304", y[0], tape.Gradients(s, y, list(x))[0])
}

func TestOpInAGraph(t *testing.T) {
	apply, s := register(t, cube), op.NewScope()
	x := op.Placeholder(s, tf.Float, op.PlaceholderShape(tf.MakeShape(-1, 2)))
	y := apply(s, x)
	slope := op.Gradients(s, list(y), list(x))[0]
	session := must(tf.NewSession(must(s.Finalize()), nil))
	defer session.Close()
	out := must(session.Run(map[tf.Output]*tf.Tensor{x: must(tf.NewTensor([][]float32{{1, 2}}))}, list(y, slope), nil))
	if got := fmt.Sprint(y.Shape(), out[0].Value(), out[1].Value()); got != "[?, 2] [[1 8]] [[3 12]]" {
		t.Error(got)
	}
}

func TestOpInALoadedModel(t *testing.T) {
	apply, dir := register(t, cube), filepath.Join(t.TempDir(), "model")
	serve := op.NewFunction("serve", func(s *op.Scope, in []tf.Output) []tf.Output { return list(op.Neg(s, apply(s, op.Neg(s, in[0])))) },
		tf.TensorInfo{Name: "x", DType: tf.Float, Shape: tf.MakeShape(-1)})
	ok(t, train.Export(newScope(t), dir, nil, train.Signature{Function: serve, Outputs: []string{"y"}}))
	model := must(runnel.Load(dir))
	defer model.Close()
	var runs sync.WaitGroup
	for size := 1; size <= 4; size++ {
		runs.Go(func() {
			out, err := model.Run(t.Context(), runnel.Tensors{"x": runnel.FromSlice([]float32{1, 2, 3, 4}[:size])})
			if ys, _ := runnel.Data[float32](out["y"]); len(ys) != size || ys[size-1] != float32(size*size*size) {
				t.Errorf("%d values gave %v, %v", size, ys, err)
			}
		})
	}
	runs.Wait()
}

func TestOpAttributesAndLists(t *testing.T) {
	name, s := "Op"+rand.Text(), newScope(t)
	ok(t, extend.RegisterOp(extend.Op{
		Name: name, Inputs: []string{"terms: N * T"}, Outputs: []string{"text: string"},
		Attrs: []string{"N: int >= 1", "T: {int32, float}", "mode: {'a', 'b'} = 'a'", "sizes: list(int) = [4, 5]"},
		Kernel: func(_ context.Context, a extend.Attrs, in tensors) (tensors, error) {
			return tensors{runnel.Scalar(fmt.Sprintln(a["N"], a["T"] == tf.Int32, a["mode"], a["sizes"], len(in)))}, nil
		},
	}))
	apply := func(mode string) tf.Output {
		one := op.Const(s, int32(1))
		return s.AddOperation(tf.OpSpec{Type: name, Input: []tf.Input{tf.OutputList{one, one}}, Attrs: extend.Attrs{"mode": mode}}).Output(0)
	}
	holds(t, s, "2 true b [4 5] 2\n", apply("b"))
	apply("c")
	fails(t, s.Err(), runnel.InvalidArgument, "mode")
}

func TestOnlyStatefulOpsRunEveryTime(t *testing.T) {
	for stateful, want := range map[bool]int32{false: 0, true: 3} {
		var calls atomic.Int32
		counted := cube
		counted.Stateful = stateful
		counted.Kernel = func(_ context.Context, _ extend.Attrs, in tensors) (tensors, error) {
			calls.Add(1)
			return in, nil
		}
		apply, s := register(t, counted), op.NewScope()
		y := apply(s, op.Const(s, float32(1)))
		session := must(tf.NewSession(must(s.Finalize()), nil))
		must(session.Run(nil, list(y), nil))
		calls.Store(0)
		for range 3 {
			must(session.Run(nil, list(y), nil))
		}
		if ok(t, session.Close()); calls.Load() != want {
			t.Errorf("with Stateful %v the kernel ran %d more times, want %d", stateful, calls.Load(), want)
		}
	}
}

func TestFaultyOps(t *testing.T) {
	giving := func(err error, out ...*runnel.Tensor) func(*extend.Op) {
		return func(o *extend.Op) {
			o.Kernel = func(context.Context, extend.Attrs, tensors) (tensors, error) { return out, err }
		}
	}
	for words, c := range map[string]struct {
		spoil func(*extend.Op)
		code  runnel.Code
	}{
		"out of paper":        {giving(fmt.Errorf("out of paper: %w", runnel.Unavailable)), runnel.Unavailable},
		"0 tensors":           {giving(nil), runnel.Internal},
		"kernel's output 0":   {giving(nil, nil), runnel.Internal},
		"gave int32":          {giving(nil, runnel.Scalar[int32](1)), runnel.Internal},
		"the shape rule said": {giving(nil, runnel.FromSlice([]float32{1, 2})), runnel.Internal},
		"kernel panicked": {func(o *extend.Op) {
			o.Kernel = func(context.Context, extend.Attrs, tensors) (tensors, error) { panic("oops") }
		}, runnel.Internal},
		"shape rule panicked":  {func(o *extend.Op) { o.Shape = func(extend.Attrs, [][]int64) ([][]int64, error) { panic("oops") } }, runnel.Internal},
		"0 shapes":             {func(o *extend.Op) { o.Shape = func(extend.Attrs, [][]int64) ([][]int64, error) { return nil, nil } }, runnel.Internal},
		"only vectors will do": {func(o *extend.Op) { o.Shape = refuseShape }, runnel.InvalidArgument},
		"gradient panicked":    {func(o *extend.Op) { o.Gradient = panicInGradient }, runnel.Internal},
	} {
		t.Run(words, func(t *testing.T) {
			faulty, c1 := cube, newContext(t, tf.ContextOptions{})
			c.spoil(&faulty)
			apply, s := register(t, faulty), op.NewEagerScope(t.Context(), c1)
			x := op.Const(s, float32(2))
			tape := op.NewTape(s, x)
			tape.Gradients(s, list(apply(tape.Scope(), x)), list(x))
			fails(t, s.Err(), c.code, words)

			s = op.NewEagerScope(t.Context(), c1)
			holds(t, s, "-2", op.Neg(s, x))
		})
	}
}

func refuseShape(_ extend.Attrs, in [][]int64) ([][]int64, error) {
	return nil, fmt.Errorf("only vectors will do, not %v", in[0])
}

func panicInGradient(*op.Scope, extend.Attrs, []tf.Output, []tf.Output, []tf.Output) []tf.Output {
	panic("oops")
}

func TestRefusedOps(t *testing.T) {
	taken := cube
	taken.Name = "Relu"
	fails(t, extend.RegisterOp(taken), runnel.AlreadyExists, "Relu")
	fails(t, extend.RegisterOp(extend.Op{Name: "Relu", Kernel: cube.Kernel}), runnel.AlreadyExists, "kernel")
	fails(t, extend.RegisterOp(extend.Op{Name: "While", Kernel: cube.Kernel}), runnel.AlreadyExists, "built in")
	fails(t, extend.RegisterOp(extend.Op{Name: "Hollow"}), runnel.InvalidArgument, "no kernel")
	fails(t, extend.RegisterOp(extend.Op{Name: "lower", Kernel: cube.Kernel}), runnel.InvalidArgument, "lower")
	fails(t, extend.RegisterOp(extend.Op{Name: "Misspelt", Inputs: []string{"x: flaot"}, Kernel: cube.Kernel}), runnel.InvalidArgument, "flaot")
}

var supplyOnce = sync.OnceValue(func() error { return extend.RegisterOp(extend.Op{Name: "CrossReplicaSum", Kernel: cube.Kernel}) })

func TestKernelForAnOpOfTensorFlow(t *testing.T) {
	ok(t, supplyOnce())
	s := newScope(t)
	inputs := []tf.Input{op.Const(s, []float32{2}), op.Const(s, int32(0))}
	holds(t, s, "[8]", s.AddOperation(tf.OpSpec{Type: "CrossReplicaSum", Input: inputs}).Output(0))
}

func TestLargeOutputsHaveMemoryOfTheirOwn(t *testing.T) {
	apply, s := register(t, cube), newScope(t)
	size, all := op.Const(s, []int32{1 << 15}), op.Const(s, int32(0))
	ones, eights := apply(s, op.Fill(s, size, op.Const(s, float32(1)))), apply(s, op.Fill(s, size, op.Const(s, float32(2))))
	holds(t, s, "32768 262144", op.Sum(s, ones, all), op.Sum(s, eights, all))
}
