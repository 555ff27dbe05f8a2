package extend_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

const both = task + "PARALLEL:0"

// onTwo runs a test in a synchronous context and in an asynchronous one. Each has a parallel device of two CPUs.
func onTwo(t *testing.T, test func(t *testing.T, c *tf.Context, s *op.Scope)) {
	for _, async := range []bool{false, true} {
		t.Run(fmt.Sprint("async=", async), func(t *testing.T) {
			c := newContext(t, tf.ContextOptions{CPUs: 3, Async: async})
			ok(t, extend.RegisterParallelDevice(c, both, "CPU:0", "CPU:1"))
			test(t, c, op.NewEagerScope(t.Context(), c))
		})
	}
}

func pair(s *op.Scope, a, b float32) tf.Output {
	return extend.Pack(s.WithDevice(both), op.Const(s, a), op.Const(s, b))
}

func parts(s *op.Scope, x tf.Output) []tf.Output { return extend.Unpack(s, x, 2) }

func reduce(s *op.Scope, x tf.Output, size int32, merge, final string) tf.Output {
	key := op.Const(s, size)
	return op.CollectiveReduceV2(s, x, op.Const(s, size), key, key, nil, merge, final)
}

func TestParallelValues(t *testing.T) {
	onTwo(t, func(t *testing.T, c *tf.Context, s *op.Scope) {
		x := pair(s, 2, 3)
		holds(t, s, "-20 -30", parts(s, op.Mul(s, x, op.Neg(s, op.Const(s, float32(10)))))...)
		_, err := x.Tensor()
		fails(t, err, runnel.Unimplemented, "cannot be copied off")

		ragged := op.Range(s, op.Const(s, float32(0)), x, op.Const(s, float32(1)))
		if holds(t, s, "[0 1] [0 1 2]", parts(s, ragged)...); ragged.Shape().String() != "[?]" {
			t.Errorf("components of two lengths have the shape %v", ragged.Shape())
		}

		s = op.NewEagerScope(t.Context(), c)
		extend.Unpack(s, x, 3)
		fails(t, s.Err(), runnel.InvalidArgument, "2 components")
		s = op.NewEagerScope(t.Context(), c)
		extend.Pack(s.WithDevice(both), x, x)
		fails(t, s.Err(), runnel.InvalidArgument, "itself")
	})
}

func TestParallelVariables(t *testing.T) {
	onTwo(t, func(t *testing.T, _ *tf.Context, s *op.Scope) {
		p := s.WithDevice(both)
		named := op.VarHandleOp(p, tf.Float, tf.ScalarShape(), op.VarHandleOpSharedName("v"))
		op.AssignVariableOp(s, named, op.Const(s, float32(10)))
		op.AssignAddVariableOp(s, named, pair(s, 1, 2))
		holds(t, s, "11 12", parts(s, op.ReadVariableOp(s, named, tf.Float))...)

		left, right := op.NewVariable(s, "left", op.Const(s, float32(3))), op.NewVariable(s, "right", op.Const(s, float32(4)))
		packed := extend.Pack(p, left.Handle(), right.Handle())
		op.AssignVariableOp(s, packed, op.Square(s, op.ReadVariableOp(s, packed, tf.Float)))
		holds(t, s, "9 16", left.Read(s), right.Read(s))
	})
}

func TestParallelTape(t *testing.T) {
	onTwo(t, func(t *testing.T, _ *tf.Context, s *op.Scope) {
		left, right := op.NewVariable(s, "left", op.Const(s, float32(2))), op.NewVariable(s, "right", op.Const(s, float32(3)))
		w, x := extend.Pack(s.WithDevice(both), left.Handle(), right.Handle()), pair(s, 10, 100)
		scaled := op.NewFunction("scaled", func(s *op.Scope, in []tf.Output) []tf.Output {
			return list(op.Mul(s, in[0], op.Square(s, op.ReadVariableOp(s, w, tf.Float))))
		})
		tape := op.NewTape(s, w, x)
		y := scaled.Call(tape.Scope(), x)
		slopes := tape.Gradients(s, y, list(w, x))
		holds(t, s, "40 900", parts(s, y[0])...)
		holds(t, s, "40 600", parts(s, slopes[0])...)
		holds(t, s, "4 9", parts(s, slopes[1])...)

		a, b := op.Const(s, float32(2)), op.Const(s, float32(5))
		tape = op.NewTape(s, a, b)
		r := tape.Scope()
		squares := parts(r, op.Square(r, extend.Pack(r.WithDevice(both), a, b)))
		holds(t, s, "100 40", tape.Gradients(s, list(op.Mul(r, squares[0], squares[1])), list(a, b))...)
	})
}

func TestParallelCollectives(t *testing.T) {
	onTwo(t, func(t *testing.T, c *tf.Context, s *op.Scope) {
		x := pair(s, 2, 6)
		holds(t, s, "4 4", parts(s, reduce(s, x, 2, "Add", "Div"))...)
		product := op.NewFunction("product", func(s *op.Scope, in []tf.Output) []tf.Output { return list(reduce(s, in[0], 2, "Mul", "Id")) })
		holds(t, s, "12 12", parts(s, product.Call(s, x)[0])...)

		const three = task + "PARALLEL:1"
		ok(t, extend.RegisterParallelDevice(c, three, both, "CPU:2"))
		sums := parts(s, reduce(s, extend.Pack(s.WithDevice(three), x, op.Const(s, float32(100))), 3, "Add", "Id"))
		holds(t, s, "108 108 108", append(parts(s, sums[0]), sums[1])...)
	})
}

// waiter is an op that fails at once for a negative input. For any other it waits to be cancelled.
func waiter(started, cancelled chan<- bool) extend.Op {
	o := cube
	o.Stateful = true
	o.Kernel = func(ctx context.Context, _ extend.Attrs, in tensors) (tensors, error) {
		if must(runnel.Data[float32](in[0]))[0] < 0 {
			return nil, fmt.Errorf("negative: %w", runnel.OutOfRange)
		}
		started <- true
		<-ctx.Done()
		cancelled <- true
		return nil, ctx.Err()
	}
	return o
}

func TestParallelFailureCancelsTheOthers(t *testing.T) {
	onTwo(t, func(t *testing.T, c *tf.Context, s *op.Scope) {
		started, cancelled := make(chan bool), make(chan bool, 1)
		o := waiter(started, cancelled)
		wait := o.Kernel
		o.Kernel = func(ctx context.Context, a extend.Attrs, in tensors) (tensors, error) {
			if must(runnel.Data[float32](in[0]))[0] < 0 {
				<-started // so the two components do run at once
			}
			return wait(ctx, a, in)
		}
		register(t, o)(s, pair(s, 1, -1))
		if fails(t, s.Err(), runnel.OutOfRange, "negative"); len(cancelled) != 1 {
			t.Error("the op ended before its other component did")
		}

		// A collective that lost a member works again afterwards.
		sum := op.NewFunction("sum", func(s *op.Scope, in []tf.Output) []tf.Output {
			return list(reduce(s, op.CheckNumerics(s, op.Reciprocal(s, in[0]), "not finite"), 2, "Add", "Id"))
		})
		s = op.NewEagerScope(t.Context(), c)
		sum.Call(s, pair(s, 1, 0))
		fails(t, s.Err(), runnel.InvalidArgument, "not finite")
		s = op.NewEagerScope(t.Context(), c)
		holds(t, s, "3 3", parts(s, sum.Call(s, pair(s, 1, 0.5))[0])...)
	})
}

func TestParallelCallerCancels(t *testing.T) {
	onTwo(t, func(t *testing.T, c *tf.Context, _ *op.Scope) {
		started, cancelled := make(chan bool), make(chan bool, 2)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-started
			<-started
			cancel()
		}()
		s := op.NewEagerScope(ctx, c)
		register(t, waiter(started, cancelled))(s, pair(s, 1, 2))
		if fails(t, s.Err(), runnel.Canceled, ""); len(cancelled) != 2 {
			t.Errorf("%d components were cancelled", len(cancelled))
		}
	})
}
