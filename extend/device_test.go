package extend_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

const custom = task + "CUSTOM:0"

// twins is a device that keeps two tensors for each value, and notes what it is asked to do.
type twins struct {
	notes  []string
	closed int
	meddle func([]extend.Value) ([]extend.Value, error)
}

type twin [2]*runnel.Tensor

func (t twin) DType() runnel.DType { return t[0].DType() }
func (t twin) Shape() []int64      { return t[0].Shape() }

func (d *twins) CopyIn(t *runnel.Tensor) (extend.Value, error) {
	d.notes = append(d.notes, "in")
	return twin{t, t}, nil
}

func (d *twins) CopyOut(v extend.Value) (*runnel.Tensor, error) {
	d.notes = append(d.notes, "out")
	return v.(twin)[1], nil
}

func (d *twins) Pack(parts tensors) (extend.Value, error) { return twin(parts), nil }

func (d *twins) Unpack(v extend.Value) (tensors, error) {
	return tensors{v.(twin)[0], v.(twin)[1]}, nil
}

func (d *twins) Close() error {
	d.closed++
	return nil
}

func (d *twins) Execute(ctx context.Context, call *extend.Call) (values []extend.Value, err error) {
	d.notes = append(d.notes, call.Op)
	var results [2]tensors
	for side := range results {
		var inputs tensors
		for _, input := range call.Inputs {
			inputs = append(inputs, input.(twin)[side])
		}
		if results[side], err = call.Run(ctx, inputs...); err != nil {
			return nil, err
		}
	}
	for i := range results[0] {
		values = append(values, twin{results[0][i], results[1][i]})
	}
	if d.meddle != nil {
		return d.meddle(values)
	}
	return values, nil
}

func withDevice(t *testing.T, d extend.Device) (*tf.Context, *op.Scope) {
	c := newContext(t, tf.ContextOptions{})
	ok(t, extend.RegisterDevice(c, custom, d))
	return c, op.NewEagerScope(t.Context(), c)
}

func TestDevicePlacement(t *testing.T) {
	d := new(twins)
	c, s := withDevice(t, d)
	three := op.Const(s, float32(3))
	placed := op.Neg(s.WithDevice(custom), three)
	follows := op.Mul(s, placed, three)
	leaves := op.Abs(s.WithDevice("CPU:0"), follows)
	holds(t, s, "9 -9", leaves, follows)
	if want := []string{"in", "Neg", "in", "Mul", "out", "out"}; !slices.Equal(d.notes, want) {
		t.Errorf("the device did %q, want %q", d.notes, want)
	}
	if ok(t, errors.Join(c.Close(), c.Close())); d.closed != 1 {
		t.Errorf("the device was closed %d times", d.closed)
	}
}

func TestDevicePacksAndDifferentiates(t *testing.T) {
	_, s := withDevice(t, new(twins))
	a, b := op.Const(s, float32(2)), op.Const(s, float32(5))
	tape := op.NewTape(s, a, b)
	r := tape.Scope()
	squares := extend.Unpack(r, op.Square(r, extend.Pack(r.WithDevice(custom), a, b)), 2)
	holds(t, s, "4 25", squares...)
	holds(t, s, "100 40", tape.Gradients(s, list(op.Mul(r, squares[0], squares[1])), list(a, b))...)
}

func TestDeviceRunsFunctionsOnVariables(t *testing.T) {
	_, s := withDevice(t, new(twins))
	total := op.NewVariable(s, "total", op.Const(s, float32(0)))
	add := op.NewFunction("add", func(s *op.Scope, in []tf.Output) []tf.Output {
		op.AssignAddVariableOp(s, total.Handle(), in[0])
		return nil
	})
	add.Call(s.WithDevice(custom), extend.Pack(s.WithDevice(custom), op.Const(s, float32(1)), op.Const(s, float32(10))))
	holds(t, s, "11", total.Read(s))
}

func TestFaultyDevices(t *testing.T) {
	giving := func(err error, values ...extend.Value) func([]extend.Value) ([]extend.Value, error) {
		return func([]extend.Value) ([]extend.Value, error) { return values, err }
	}
	for words, c := range map[string]struct {
		meddle func([]extend.Value) ([]extend.Value, error)
		code   runnel.Code
	}{
		"unplugged":  {giving(fmt.Errorf("unplugged: %w", runnel.Unavailable)), runnel.Unavailable},
		"0 values":   {giving(nil), runnel.Internal},
		"no value":   {giving(nil, nil), runnel.Internal},
		"gave int32": {giving(nil, runnel.Scalar[int32](1)), runnel.Internal},
		"panicked":   {func([]extend.Value) ([]extend.Value, error) { panic("oops") }, runnel.Internal},
	} {
		_, s := withDevice(t, &twins{meddle: c.meddle})
		op.Neg(s.WithDevice(custom), op.Const(s, float32(1)))
		fails(t, s.Err(), c.code, words)
	}
}

func TestRefusedDevices(t *testing.T) {
	c, _ := withDevice(t, new(twins))
	fails(t, extend.RegisterDevice(c, custom, new(twins)), runnel.AlreadyExists, custom)
	fails(t, extend.RegisterDevice(c, task+"CPU:0", new(twins)), runnel.AlreadyExists, "CPU:0")
	fails(t, extend.RegisterDevice(c, "/device:CUSTOM:1", new(twins)), runnel.InvalidArgument, "full")
	fails(t, extend.RegisterDevice(c, task+"CUSTOM:1", nil), runnel.InvalidArgument, "nil")
	fails(t, extend.RegisterParallelDevice(c, both), runnel.InvalidArgument, "underlying")
	fails(t, extend.RegisterParallelDevice(c, both, "CPU:0", "CPU:7"), runnel.InvalidArgument, "CPU:7")
}
