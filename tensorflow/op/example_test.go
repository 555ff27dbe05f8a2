package op_test

import (
	"context"
	"fmt"

	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func ExampleNewEagerScope() {
	c := must(tf.NewContext(nil))
	defer c.Close()

	s := op.NewEagerScope(context.Background(), c)
	x := op.Const(s, [][]float32{{1, 2}, {3, 4}})
	y := op.MatMul(s, x, x, op.MatMulTransposeB(true))
	fmt.Println(must(y.Tensor()).Value(), s.Err())
	// Output: [[5 11] [11 25]] <nil>
}

func ExampleTape() {
	s := op.NewEagerScope(context.Background(), must(tf.NewContext(nil)))
	x := op.Const(s, float32(3))

	outer := op.NewTape(s, x)
	inner := op.NewTape(outer.Scope(), x)
	cube := op.Mul(inner.Scope(), x, op.Square(inner.Scope(), x))

	first := inner.Gradients(outer.Scope(), []tf.Output{cube}, []tf.Output{x})
	second := outer.Gradients(s, first, []tf.Output{x})
	fmt.Println(must(first[0].Tensor()).Value(), must(second[0].Tensor()).Value())
	// Output: 27 18
}

// A whole step of training, with its gradients and its update, is traced once and compiled.
func ExampleFunction() {
	c := must(tf.NewContext(nil))
	s := op.NewEagerScope(context.Background(), c)
	w := op.NewVariable(s, "w", op.Const(s, float32(0)))

	step := op.NewFunction("step", func(s *op.Scope, in []tf.Output) []tf.Output {
		tape := op.NewTape(s, w.Handle())
		t := tape.Scope()
		loss := op.L2Loss(t, op.Sub(t, op.Mul(t, in[0], w.Read(t)), in[1]))
		gradient := tape.Gradients(s, []tf.Output{loss}, op.Handles(w))[0]
		op.ResourceApplyGradientDescent(s, w.Handle(), op.Const(s, float32(0.1)), gradient)
		return []tf.Output{loss}
	})
	for range 30 {
		s := op.NewEagerScope(context.Background(), c)
		step.Call(s, op.Const(s, []float32{1, 2}), op.Const(s, []float32{3, 6}))
	}
	fmt.Printf("%.3f\n", must(w.Read(s).Tensor()).Value())
	// Output: 3.000
}

func ExampleWhile() {
	s := op.NewEagerScope(context.Background(), must(tf.NewContext(nil)))
	gcd := op.NewFunction("gcd", func(s *op.Scope, in []tf.Output) []tf.Output {
		return op.While(s,
			func(s *op.Scope, v []tf.Output) tf.Output { return op.NotEqual(s, v[1], op.ZerosLike(s, v[1])) },
			func(s *op.Scope, v []tf.Output) []tf.Output { return []tf.Output{v[1], op.FloorMod(s, v[0], v[1])} },
			in...)
	})
	fmt.Println(must(gcd.Call(s, op.Const(s, int32(84)), op.Const(s, int32(30)))[0].Tensor()).Value())
	// Output: 6
}

func ExampleAccumulator() {
	s := op.NewEagerScope(context.Background(), must(tf.NewContext(nil)))
	x, direction := op.Const(s, []float32{1, 2, 3}), op.Const(s, []float32{1, 0, 10})

	forward := op.NewAccumulator(s, []tf.Output{x}, []tf.Output{direction})
	y := op.Square(forward.Scope(), x)
	fmt.Println(must(forward.Tangent(y).Tensor()).Value())
	// Output: [2 0 60]
}

// Rounding has a gradient of zero. This lets the gradient pass straight through it.
func ExampleCustomGradient() {
	s := op.NewEagerScope(context.Background(), must(tf.NewContext(nil)))
	x := op.Const(s, float32(2.4))

	tape := op.NewTape(s, x)
	y := op.CustomGradient(tape.Scope(),
		func(s *op.Scope, in []tf.Output) []tf.Output { return []tf.Output{op.Round(s, in[0])} },
		func(_ *op.Scope, _, upstream []tf.Output) []tf.Output { return upstream },
		x)
	fmt.Println(must(y[0].Tensor()).Value(), must(tape.Gradients(s, y, []tf.Output{x})[0].Tensor()).Value())
	// Output: 2 1
}

func ExampleModel() {
	model := must(op.LoadModel(context.Background(), "../../testdata/grader"))
	defer model.Close()
	s := op.NewEagerScope(context.Background(), must(tf.NewContext(nil)))
	features := op.Const(s, [][]float32{{4, 3, 2}})

	tape := op.NewTape(s, features)
	score := model.Call(tape.Scope(), "serving_default", map[string]tf.Output{"features": features})["score"]
	saliency := tape.Gradients(s, []tf.Output{score}, []tf.Output{features})[0]
	fmt.Println(must(score.Tensor()).Value(), must(saliency.Tensor()).Value())
	// Output: [16.5] [[1 2 3]]
}
