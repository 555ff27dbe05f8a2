package op_test

import (
	"sync"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// power multiplies by x, which the loop captures, until the product passes 20.
func power(s *op.Scope, x tf.Output) tf.Output {
	return op.While(s,
		func(s *op.Scope, v outputs) tf.Output { return op.Less(s, v[0], num(s, 20)) },
		func(s *op.Scope, v outputs) outputs { return outputs{op.Mul(s, v[0], x)} },
		num(s, 1))[0]
}

func squareOrNegate(s *op.Scope, x tf.Output) tf.Output {
	return op.If(s, op.Greater(s, x, num(s, 0)),
		func(s *op.Scope) outputs { return outputs{op.Square(s, x)} },
		func(s *op.Scope) outputs { return outputs{op.Neg(s, x)} })[0]
}

func TestControlFlow(t *testing.T) {
	inEveryMode(t, func(s *op.Scope, in outputs) outputs {
		grown := op.While(s,
			func(s *op.Scope, v outputs) tf.Output { return op.Less(s, op.Size(s, v[0]), op.Const(s, int32(3))) },
			func(s *op.Scope, v outputs) outputs {
				return outputs{op.ConcatV2(s, outputs{v[0], v[0]}, op.Const(s, int32(0)))}
			},
			op.Pack(s, in[:1]))
		return outputs{power(s, in[0]), squareOrNegate(s, in[0]), squareOrNegate(s, in[1]), grown[0]}
	}, "27 9 2 [3 3 3 3]", float32(3), float32(-2))
}

func TestWhenAFunctionIsTraced(t *testing.T) {
	s, traces := eagerScope(t), 0
	body := func(s *op.Scope, in outputs) outputs { traces++; return outputs{op.Size(s, in[0])} }
	for want, f := range map[int]*op.Function{
		2: op.NewFunction("by shape!", body),
		1: op.NewFunction("", body, tf.TensorInfo{DType: tf.Float, Shape: tf.MakeShape(-1)}),
	} {
		traces = 0
		in := constants(s, []float32{1}, []float32{2}, []float32{1, 2})
		expect(t, s, "1 1 2", f.Call(s, in[0])[0], f.Call(s, in[1])[0], f.Call(s, in[2])[0])
		if traces != want {
			t.Errorf("traced %d times, want %d", traces, want)
		}
	}
}

func TestEffectsKeepTheirOrder(t *testing.T) {
	s := eagerScope(t)
	var v *op.Variable
	step := num(s, 10)
	bump := op.NewFunction("bump", func(s *op.Scope, _ outputs) outputs {
		op.AssignAddVariableOp(s, v.Handle(), step)
		return nil
	})
	f := op.NewFunction("f", func(s *op.Scope, _ outputs) outputs {
		v = op.NewVariable(s, "v", num(s.Eager(), 1))
		before := v.Read(s)
		v.Assign(s, op.Mul(s, before, num(s, 2)))
		bump.Call(s)
		after := v.Read(s)
		bump.Call(s)
		return outputs{before, after}
	})
	expect(t, s, "1 12", f.Call(s)...)
	expect(t, s, "22 54", f.Call(s)...)
	expect(t, s, "64", v.Read(s))
	v.Assign(s, num(s, 0))
	expect(t, s, "0 10", f.Call(s)...)
}

func TestGraphsCopyEagerValuesButNotVariables(t *testing.T) {
	e, s := eagerScope(t), op.NewScope()
	offset := num(e, 5)
	shift := op.NewFunction("shift", func(s *op.Scope, in outputs) outputs { return outputs{op.AddV2(s, in[0], offset)} })
	y := shift.Call(s, offset)
	expectTensors(t, "10", must(must(tf.NewSession(must(s.Finalize()), nil)).Run(nil, y, nil)))

	s = op.NewScope()
	op.NewVariable(e, "v", offset).Read(s)
	expectError(t, s.Err(), runnel.Unimplemented, "eager variable")
}

func TestFunctionsAreSafeForConcurrentUse(t *testing.T) {
	c := must(tf.NewContext(nil))
	s := op.NewEagerScope(t.Context(), c)
	total := op.NewVariable(s, "total", num(s, 0))
	add := op.NewFunction("add", func(s *op.Scope, in outputs) outputs {
		op.AssignAddVariableOp(s, total.Handle(), in[0])
		return nil
	})
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			s := op.NewEagerScope(t.Context(), c)
			for range 10 {
				add.Call(s, num(s, 1))
			}
		})
	}
	workers.Wait()
	expect(t, s, "80", total.Read(s))
}

func TestExportSeparatesVariablesFromConstants(t *testing.T) {
	s := eagerScope(t)
	scale, v := num(s, 2), op.NewVariable(s, "v", num(s, 3))
	f := op.NewFunction("f", func(s *op.Scope, in outputs) outputs {
		return outputs{op.Mul(s, op.Mul(s, in[0], scale), v.Read(s))}
	}, tf.TensorInfo{Name: "x", DType: tf.Float, Shape: tf.MakeShape(-1, 2)})
	got := must((*binding.Function)(f).Export())
	if len(got.Def.Signature.InputArg) != 2 || len(got.Variables) != 1 || got.Variables[0] != (*binding.Variable)(v) || got.Outputs[0].Shape.String() != "[?,2]" {
		t.Errorf("got %+v", got)
	}
}
