package eager

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// harness is a context whose methods end the test on an error.
type harness struct {
	*Context
	testing.TB
}

func open(tb testing.TB, options Options) harness {
	tb.Helper()
	c, err := NewContext(options)
	if err != nil {
		tb.Fatal(err)
	}
	h := harness{c, tb}
	tb.Cleanup(func() { h.ok(c.Close()) })
	return h
}

func (h harness) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h harness) fails(err error, code status.Code) {
	h.Helper()
	if !errors.Is(err, code) {
		h.Fatalf("got error %v, want %v", err, code)
	}
}

func (h harness) try(op Op) (*Handle, error) {
	outputs, _, err := h.Execute(context.Background(), &op, nil)
	return append(outputs, nil)[0], err
}

func (h harness) do(name string, attrs opdef.Values, inputs ...*Handle) *Handle {
	h.Helper()
	output, err := h.try(Op{Name: name, Attrs: attrs, Inputs: inputs})
	h.ok(err)
	return output
}

func (h harness) read(variable *Handle) *Handle {
	return h.do("ReadVariableOp", opdef.Values{"dtype": tensor.Float32}, variable)
}

func (h harness) want(got *Handle, text string) {
	h.Helper()
	value, err := got.Resolve()
	h.ok(err)
	if value.String() != text {
		h.Fatalf("got %v, want %s", value, text)
	}
}

func floats(values ...float32) *Handle { return NewHandle(tensor.Vector(values...)) }
func integer(value int32) *Handle      { return NewHandle(tensor.Scalar(value)) }

func TestKernelsDependOnTypesAndAttributes(t *testing.T) {
	h := open(t, Options{})
	m := NewHandle(tensor.Of([]float32{1, 2, 3, 4}, 2, 2))
	for range 2 {
		h.want(h.do("MatMul", nil, m, m), "float32[2,2]{7 10 15 22}")
		h.want(h.do("MatMul", opdef.Values{"transpose_a": true, "unknown": 1}, m, m), "float32[2,2]{10 14 14 20}")
		h.want(h.do("MatMul", opdef.Values{"transpose_b": true}, m, m), "float32[2,2]{5 11 11 25}")
		h.want(h.do("AddN", nil, integer(1), integer(2), integer(3)), "int32[]{6}")
		h.want(h.do("AddN", nil, floats(1, 2), floats(3, 4)), "float32[2]{4 6}")
		h.want(h.do("AddN", nil, floats(1), floats(3)), "float32[1]{4}")
	}
	for _, value := range []*tensor.Tensor{tensor.Scalar[int32](1), tensor.Scalar[int32](2)} {
		h.want(h.do("Const", opdef.Values{"dtype": tensor.Int32, "value": value}), value.String())
	}
	boundaries := []float32{0}
	h.want(h.do("Bucketize", opdef.Values{"boundaries": boundaries}, floats(1)), "int32[1]{1}")
	boundaries[0] = 5
	h.want(h.do("Bucketize", opdef.Values{"boundaries": boundaries}, floats(1)), "int32[1]{0}")
	h.want(h.do("Bucketize", opdef.Values{"boundaries": []float32{0}}, floats(1)), "int32[1]{1}")
}

func TestBadOps(t *testing.T) {
	h := open(t, Options{})
	for _, c := range []struct {
		op   Op
		code status.Code
	}{
		{Op{Name: "Absent"}, status.NotFound},
		{Op{Name: "Cast", Inputs: []*Handle{floats(1)}}, status.NotFound},
		{Op{Name: "Neg", Inputs: []*Handle{nil}}, status.InvalidArgument},
		{Op{Name: "AddV2", Inputs: []*Handle{floats(1)}}, status.InvalidArgument},
		{Op{Name: "AddV2", Inputs: []*Handle{floats(1), integer(1)}}, status.InvalidArgument},
		{Op{Name: "AddV2", Inputs: []*Handle{floats(1, 2), floats(1, 2, 3)}}, status.InvalidArgument},
		{Op{Name: "Div", Inputs: []*Handle{integer(1), integer(0)}}, status.InvalidArgument},
		{Op{Name: "Cast", Attrs: opdef.Values{"DstT": struct{}{}}, Inputs: []*Handle{floats(1)}}, status.InvalidArgument},
		{Op{Name: "VariableV2", Attrs: opdef.Values{"dtype": tensor.Float32, "shape": tensor.Ranked()}}, status.Unimplemented},
	} {
		if _, err := h.try(c.op); !errors.Is(err, c.code) {
			t.Errorf("%s: got %v, want %v", c.op.Name, err, c.code)
		}
	}
	kept := h.do("Neg", nil, floats(1))
	h.ok(h.Close())
	_, err := h.try(Op{Name: "Neg", Inputs: []*Handle{kept}})
	h.fails(err, status.FailedPrecondition)
	h.want(kept, "float32[1]{-1}")
}

func TestCacheIsBounded(t *testing.T) {
	h := open(t, Options{})
	for i := range 2 * maxKernels {
		out := h.do("LeakyRelu", opdef.Values{"alpha": float32(i)}, floats(-1))
		if got := tensor.Data[float32](out.Constant())[0]; got != float32(-i) {
			t.Fatalf("alpha %d gave %v", i, got)
		}
	}
	if size := len((*h.caches.Load())["LeakyRelu"].kernels); size != maxKernels {
		t.Errorf("the cache holds %d kernels", size)
	}
}

func TestNothingKeepsInputs(t *testing.T) {
	for _, async := range []bool{false, true} {
		h := open(t, Options{Async: async})
		input := floats(1, 2)
		pointer := weak.Make(input.Constant())
		output := h.do("Neg", nil, input)
		h.ok(h.Executor().Wait(t.Context()))
		for i := 0; i < 100 && pointer.Value() != nil; i++ { // the worker may still be returning
			runtime.GC()
		}
		if pointer.Value() != nil {
			t.Errorf("async %v: the input is still alive", async)
		}
		h.want(output, "float32[2]{-1 -2}")
	}
}

func TestWarmOpAllocatesOnlyItsResult(t *testing.T) {
	h := open(t, Options{})
	op := &Op{Name: "Cast", Attrs: opdef.Values{"DstT": tensor.Int32}, Inputs: []*Handle{floats(1)}}
	var room [1]*Handle
	best := 100.0
	for range 20 { // under the race detector, pools drop things at random
		best = min(best, testing.AllocsPerRun(1, func() {
			_, _, err := h.Execute(context.Background(), op, room[:0])
			if err != nil {
				t.Fatal(err)
			}
		}))
	}
	if best > 3 {
		t.Errorf("%v allocations, want the handle, the tensor and its memory", best)
	}
}

type releases int

func (r *releases) Release() { *r++ }

func TestBorrowedMemory(t *testing.T) {
	h := open(t, Options{})
	var released releases
	memory := []float32{1, 2}
	lent := Borrow(tensor.Vector(memory...), nil, &released)
	variable := h.NewVariable("v", nil)
	h.do("AssignVariableOp", nil, variable, lent)
	h.do("AssignAddVariableOp", nil, variable, lent)
	negated := h.do("Neg", nil, lent)
	column := h.do("ExpandDims", nil, lent, integer(1))
	row := h.do("ExpandDims", nil, lent, integer(0))
	h.want(lent, "float32[2]{1 2}")
	lent.Release()
	row.Release()
	h.want(column, "float32[2,1]{1 2}")
	if released != 0 {
		t.Fatal("released while a view was held")
	}
	if column.Release(); released != 1 {
		t.Fatalf("released %d times", released)
	}
	clear(memory)
	h.want(negated, "float32[2]{-1 -2}")
	h.want(h.read(variable), "float32[2]{2 4}")
}

func TestVariableHandles(t *testing.T) {
	h := open(t, Options{Async: true})
	named := func(name string) *Handle {
		return h.do("VarHandleOp", opdef.Values{"dtype": tensor.Float32, "shape": tensor.Ranked(1), "shared_name": name})
	}
	if a, b := named("v"), named("v"); a.ID() != b.ID() || a.Variable() != b.Variable() {
		t.Error("two handles of one name differ")
	}
	if a, b := named(""), named(""); a.ID() == b.ID() || a.Variable() == b.Variable() {
		t.Error("two variables without names are one")
	}
	if dtype, shape := h.NewVariable("w", tensor.Vector(1.0, 2)).Content(); dtype != tensor.Float64 || shape.String() != "[2]" {
		t.Errorf("the content is %v%v", dtype, shape)
	}
}

func TestClearingCachesRestartsSeededOps(t *testing.T) {
	h := open(t, Options{})
	draw := func() string {
		return h.do("RandomUniform", opdef.Values{"dtype": tensor.Float32, "seed": 3}, NewHandle(tensor.Vector[int32](2))).Constant().String()
	}
	first, second := draw(), draw()
	h.ClearCaches()
	if again := draw(); first == second || again != first {
		t.Errorf("drew %s, %s and then %s", first, second, again)
	}
}

func TestDevices(t *testing.T) {
	h := open(t, Options{CPUs: 2})
	for _, name := range []string{"CPU:1", "/cpu:1", "/device:CPU:1", "/job:localhost/device:*:1", LocalTask + "/device:CPU:1"} {
		if device, err := h.Device(name); err != nil || device != h.Devices()[1] {
			t.Errorf("%q is %v, %v", name, device, err)
		}
	}
	for _, name := range []string{"CPU:2", "/gpu:0", "/job:other", "/task:x", "junk", "/junk:0"} {
		_, err := h.Device(name)
		h.fails(err, status.InvalidArgument)
	}
	second := h.Devices()[1]
	variable, err := h.NewVariable("v", tensor.Vector[float32](1)).CopyTo(second)
	h.ok(err)
	value := h.read(variable)
	if value.Device() != second || h.do("Neg", nil, value).Device() != host {
		t.Error("only a resource should draw an op to its device")
	}
}

// doubler is a device whose values are twice what they should be, and whose ops fail.
type doubler struct {
	harness
	device *Device
	closed bool
}

var errRefused = status.Errorf(status.Unimplemented, "refused")

func (d *doubler) Execute(context.Context, *Op) ([]*Handle, error) { return nil, errRefused }

func (d *doubler) CopyIn(h *Handle) (*Handle, error) {
	return d.device.Wrap(h.DType(), packed{d.do("AddV2", nil, h, h)}), nil
}

func (d *doubler) CopyOut(h *Handle, _ *Device) (*Handle, error) { return h.Owner().(packed)[0], nil }

func (d *doubler) Close() error {
	d.closed = true
	return nil
}

func TestCustomDevice(t *testing.T) {
	h := open(t, Options{})
	d := &doubler{harness: h}
	_, err := h.RegisterDevice("/device:TWICE:0", d)
	h.fails(err, status.InvalidArgument)
	_, err = h.RegisterDevice(host.Name, d)
	h.fails(err, status.AlreadyExists)
	d.device, err = h.RegisterDevice(LocalTask+"/device:TWICE:0", d)
	h.ok(err)
	there, err := floats(1, 2).CopyTo(d.device)
	h.ok(err)
	h.want(there, "float32[2]{2 4}")
	for _, op := range []Op{{Name: "Neg", Inputs: []*Handle{there}}, {Name: "Neg", Inputs: []*Handle{floats(1)}, Device: d.device}} {
		_, err = h.try(op)
		h.fails(err, status.Unimplemented)
	}
	if h.ok(h.Close()); !d.closed || !there.Shape().Admits(tensor.Shape{2}) {
		t.Errorf("closed: %v; shape: %v", d.closed, there.Shape())
	}
}

func TestPackedHandle(t *testing.T) {
	h := open(t, Options{})
	both, err := h.Pack([]*Handle{floats(1), floats(2)})
	h.ok(err)
	_, err = both.Resolve()
	h.fails(err, status.InvalidArgument)
	h.want(h.do("Neg", nil, both), "float32[2,1]{-1 -2}")
}

func TestAsyncOrderAndErrors(t *testing.T) {
	h := open(t, Options{Async: true})
	variable := h.NewVariable("v", tensor.Vector[float32](0))
	before := h.read(variable)
	for range 100 {
		h.do("AssignAddVariableOp", nil, variable, floats(1))
	}
	h.want(h.read(variable), "float32[1]{100}")
	h.want(before, "float32[1]{0}")

	// A dequeue holds up the executor until the ops behind it are queued.
	queue := h.do("FIFOQueueV2", opdef.Values{"component_types": []tensor.DType{tensor.Int32}})
	zero := h.do("QueueDequeueV2", opdef.Values{"component_types": []tensor.DType{tensor.Int32}}, queue)
	bad := h.do("Div", nil, integer(1), zero)
	var released releases
	lent := Borrow(tensor.Vector[float32](1), nil, &released)
	h.do("AssignAddVariableOp", nil, variable, lent)
	lent.Release()
	later := h.do("Neg", nil, floats(1))
	_, err := h.try(Op{Name: "QueueEnqueueV2", Inputs: []*Handle{queue, integer(0)}, Executor: NewExecutor(false, 0)})
	h.ok(err)
	for range 2 {
		h.fails(h.Executor().Wait(t.Context()), status.InvalidArgument)
	}
	_, err = h.try(Op{Name: "Neg", Inputs: []*Handle{floats(1)}})
	h.fails(err, status.InvalidArgument)
	h.Executor().ClearError()
	h.fails(bad.Wait(), status.InvalidArgument)
	h.fails(later.Wait(), status.InvalidArgument)
	h.want(h.read(variable), "float32[1]{100}")
	if released != 1 {
		t.Errorf("the input of an abandoned op was released %d times", released)
	}
}

func TestManyGoroutinesAndExecutors(t *testing.T) {
	h := open(t, Options{})
	variable := h.NewVariable("v", tensor.Vector[float32](0))
	executors := []*Executor{nil, NewExecutor(true, 2), NewExecutor(true, 0)}
	var group sync.WaitGroup
	for g := range 6 {
		group.Go(func() {
			value := floats(1)
			for i := range 200 {
				e := executors[(g+i)%len(executors)]
				var err error
				if value, err = h.try(Op{Name: "Abs", Inputs: []*Handle{value}, Executor: e}); err == nil {
					_, err = h.try(Op{Name: "AssignAddVariableOp", Inputs: []*Handle{variable, value}, Executor: e})
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	h.ok(errors.Join(executors[1].Wait(t.Context()), executors[2].Wait(t.Context())))
	h.want(h.read(variable), "float32[1]{1200}")
}

func TestCancelling(t *testing.T) {
	h := open(t, Options{Async: true})
	types := opdef.Values{"component_types": []tensor.DType{tensor.Int32}}
	c := NewCanceller()
	outputs, _, err := h.Execute(c.Context(), &Op{Name: "QueueDequeueV2", Attrs: types, Inputs: []*Handle{h.do("FIFOQueueV2", types)}}, nil)
	h.ok(err)
	var seen []bool
	dropped := c.Token()
	c.Register(dropped, func() { t.Error("a dropped callback ran") })
	c.Register(c.Token(), func() { seen = append(seen, c.Cancelling(), c.Cancelled(), c.TryDeregister(0)) })
	seen = append(seen, c.Deregister(dropped))
	c.Cancel()
	c.Cancel()
	seen = append(seen, c.Cancelling(), c.Cancelled(), c.Register(c.Token(), nil))
	if want := []bool{true, true, false, false, false, true, false}; !slices.Equal(seen, want) {
		t.Errorf("got %v, want %v", seen, want)
	}
	h.fails(outputs[0].Wait(), status.Canceled)
}

func BenchmarkScalarAdd(b *testing.B) {
	h := open(b, Options{})
	x := NewHandle(tensor.Scalar[float32](1))
	b.Run("Execute", func(b *testing.B) {
		b.ReportAllocs()
		var room [1]*Handle
		for b.Loop() {
			if _, _, err := h.Execute(context.Background(), &Op{Name: "AddV2", Inputs: []*Handle{x, x}}, room[:0]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Builder", func(b *testing.B) {
		b.ReportAllocs()
		builder := &Builder{Context: h.Context}
		for b.Loop() {
			builder.Apply("AddV2", nil, x, x)
		}
		h.ok(builder.Err())
	})
	b.Run("Async", func(b *testing.B) {
		b.ReportAllocs()
		builder := &Builder{Context: h.Context, Executor: NewExecutor(true, 256)}
		for b.Loop() {
			builder.Apply("AddV2", nil, x, x)
		}
		h.ok(errors.Join(builder.Err(), builder.Executor.Wait(b.Context())))
	})
}

// lost is a device whose values cannot be read.
type lost struct{ *doubler }

func (lost) CopyOut(*Handle, *Device) (*Handle, error) { panic("lost") }

func TestAPanicInAQueuedOpIsItsError(t *testing.T) {
	h := open(t, Options{Async: true})
	d := lost{&doubler{harness: h}}
	var err error
	d.device, err = h.RegisterDevice(LocalTask+"/device:LOST:0", d)
	h.ok(err)
	there, err := floats(1).CopyTo(d.device)
	h.ok(err)
	_, _, err = h.Execute(t.Context(), &Op{Name: "Neg", Inputs: []*Handle{there}, Device: host}, nil)
	h.ok(err)
	h.fails(h.Executor().Wait(t.Context()), status.Internal)
}
