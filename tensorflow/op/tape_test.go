package op_test

import (
	"testing"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

type unary = func(*op.Scope, tf.Output) tf.Output

func derivative(f unary) unary {
	return func(s *op.Scope, x tf.Output) tf.Output {
		tape := op.NewTape(s, x)
		return tape.Gradients(s, outputs{f(tape.Scope(), x)}, outputs{x})[0]
	}
}

func forwardDerivative(f unary) unary {
	return func(s *op.Scope, x tf.Output) tf.Output {
		forward := op.NewAccumulator(s, outputs{x}, outputs{op.OnesLike(s, x)})
		return forward.Tangent(f(forward.Scope(), x))
	}
}

func called(f unary) unary {
	function := op.NewFunction("f", func(s *op.Scope, in outputs) outputs { return outputs{f(s, in[0])} })
	return func(s *op.Scope, x tf.Output) tf.Output { return function.Call(s, x)[0] }
}

func cube(s *op.Scope, x tf.Output) tf.Output { return op.Mul(s, x, op.Square(s, x)) }

// tenfold is the square, with a gradient of ten times its result.
func tenfold(s *op.Scope, x tf.Output) tf.Output {
	return op.CustomGradient(s,
		func(s *op.Scope, in outputs) outputs { return outputs{op.Square(s, in[0])} },
		func(s *op.Scope, y, upstream outputs) outputs {
			return outputs{op.Mul(s, upstream[0], op.Mul(s, y[0], num(s, 10)))}
		}, x)[0]
}

func TestDerivatives(t *testing.T) {
	for name, c := range map[string]struct {
		f    unary
		want string
	}{
		"first":                {derivative(cube), "27"},
		"third":                {derivative(derivative(derivative(cube))), "6"},
		"forward":              {forwardDerivative(cube), "27"},
		"forward over reverse": {forwardDerivative(derivative(cube)), "18"},
		"reverse over forward": {derivative(forwardDerivative(cube)), "18"},
		"stopped":              {derivative(op.StopGradient), "0"},
		"call":                 {derivative(called(cube)), "27"},
		"call twice":           {derivative(derivative(called(cube))), "18"},
		"call forward":         {forwardDerivative(called(cube)), "27"},
		"while":                {derivative(power), "27"},
		"while in a call":      {derivative(called(power)), "27"},
		"while forward":        {forwardDerivative(power), "27"},
		"if":                   {derivative(squareOrNegate), "6"},
		"if twice":             {derivative(derivative(squareOrNegate)), "2"},
		"custom":               {derivative(tenfold), "90"},
		"custom forward":       {forwardDerivative(tenfold), "90"},
		"custom in calls":      {derivative(called(called(tenfold))), "90"},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryMode(t, func(s *op.Scope, in outputs) outputs { return outputs{c.f(s, in[0])} }, c.want, float32(3))
		})
	}
}

func TestPersistentTapeWithOutputGradients(t *testing.T) {
	inEveryMode(t, func(s *op.Scope, in outputs) outputs {
		tape := op.NewPersistentTape(s, in...)
		y := outputs{op.Square(tape.Scope(), in[0])}
		return append(tape.Gradients(s, y, in), tape.Gradients(s, y, in[:1], in[1])...)
	}, "[2 4] [0 0] [20 -4]", []float32{1, 2}, []float32{10, -1})
}

func TestBatchedTangents(t *testing.T) {
	inEveryMode(t, func(s *op.Scope, in outputs) outputs {
		forward := op.NewBatchAccumulator(s, in[:1], in[1:])
		return outputs{forward.Tangent(cube(forward.Scope(), in[0])), forward.Tangent(num(s, 1))}
	}, "[[3 0] [0 12] [3 12]] [0 0 0]", []float32{1, 2}, [][]float32{{1, 0}, {0, 1}, {1, 1}})
}

func TestEmbeddingsHaveSparseGradients(t *testing.T) {
	s := eagerScope(t)
	table, unused := op.NewVariable(s, "table", op.Const(s, [][]float32{{1}, {2}, {3}})), op.NewVariable(s, "unused", num(s, 0))
	body := func(s *op.Scope, in outputs) outputs {
		tape := op.NewTape(s, op.Handles(table, unused)...)
		loss := op.L2Loss(tape.Scope(), op.ResourceGather(tape.Scope(), table.Handle(), in[0], tf.Float))
		g := tape.SparseGradients(s, outputs{loss}, op.Handles(table, unused))
		if g[1].Values.Op != nil {
			t.Error("an unused variable has a gradient")
		}
		return outputs{g[0].Values, g[0].Indices, g[0].Dense(s)}
	}
	rows := op.Const(s, []int32{2, 2})
	expect(t, s, "[[3] [3]] [2 2] [[0] [0] [6]]", body(s, outputs{rows})...)
	expect(t, s, "[[3] [3]] [2 2] [[0] [0] [6]]", op.NewFunction("f", body).Call(s, rows)...)
}

func TestGradientsReachWhatAFunctionCaptures(t *testing.T) {
	s := eagerScope(t)
	scale, v := num(s, 2), op.NewVariable(s, "v", num(s, 5))
	f := op.NewFunction("f", func(s *op.Scope, _ outputs) outputs { return outputs{op.Mul(s, scale, v.Read(s))} })
	sources := outputs{scale, v.Handle()}
	byTape := func(s *op.Scope, _ outputs) outputs {
		tape := op.NewTape(s, sources...)
		return tape.Gradients(s, f.Call(tape.Scope()), sources)
	}
	symbolic := func(s *op.Scope, _ outputs) outputs { return op.Gradients(s, f.Call(s), sources) }
	expect(t, s, "5 2", byTape(s, nil)...)
	expect(t, s, "5 2", op.NewFunction("tape", byTape).Call(s)...)
	expect(t, s, "5 2", op.NewFunction("symbolic", symbolic).Call(s)...)
}

func TestGradientErrors(t *testing.T) {
	s := eagerScope(t)
	x := outputs{num(s, 1)}
	op.NewTape(s).Gradients(s, x, x)
	expectError(t, s.Err(), runnel.FailedPrecondition, "watches")

	s = eagerScope(t)
	tape := op.NewTape(s, x...)
	expect(t, s, "1", tape.Gradients(s, x, x)...)
	tape.Gradients(s, x, x)
	expectError(t, s.Err(), runnel.FailedPrecondition, "not persistent")

	s = eagerScope(t)
	derivative(func(s *op.Scope, x tf.Output) tf.Output { return op.IgammaGradA(s, x, x) })(s, x[0])
	expectError(t, s.Err(), runnel.Unimplemented, "IgammaGradA")

	s = eagerScope(t)
	derivative(func(s *op.Scope, x tf.Output) tf.Output {
		return op.CustomGradient(s, same, func(s *op.Scope, _, _ outputs) outputs { return constants(s, []float32{1, 2}) }, x)[0]
	})(s, x[0])
	expectError(t, s.Err(), runnel.InvalidArgument, "custom gradient returned float32[2]")
}
