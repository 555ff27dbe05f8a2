package variable_test

import (
	"strconv"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/variable"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

var (
	floats = tensor.Vector[float32]
	ints   = tensor.Vector[int32]
	single = attrs{"dtype": tensor.Float32}
	byRef  = attrs{"T": tensor.Float32}
)

type fixture struct {
	*optest.Harness
	count int
}

func newFixture(tb testing.TB) *fixture { return &fixture{Harness: optest.New(tb, variable.Register)} }

func (f *fixture) variable(value *tensor.Tensor) *tensor.Tensor {
	f.count++
	handle := f.Do("VarHandleOp", attrs{"dtype": value.DType(), "shape": tensor.Partial{}, "shared_name": strconv.Itoa(f.count)})[0]
	f.Do("AssignVariableOp", nil, handle, value)
	return handle
}

func holds(handle, want *tensor.Tensor) optest.Case {
	return optest.Case{Op: "ReadVariableOp", Attrs: attrs{"dtype": want.DType()}, In: ts{handle}, Want: ts{want}}
}

func TestResourceLife(t *testing.T) {
	f := newFixture(t)
	declared := attrs{"dtype": tensor.Float32, "shape": tensor.Ranked(2), "shared_name": "v"}
	v, again := f.Do("VarHandleOp", declared)[0], f.Do("VarHandleOp", declared)[0]
	f.Check([]optest.Case{
		{Op: "VarIsInitializedOp", In: ts{v}, Want: ts{tensor.Scalar(false)}},
		{Op: "ReadVariableOp", Attrs: single, In: ts{v}, Code: status.FailedPrecondition},
		{Op: "AssignVariableOp", In: ts{v, floats(1, 2)}},
		{Op: "VarIsInitializedOp", In: ts{again}, Want: ts{tensor.Scalar(true)}},
		{Op: "DisableCopyOnRead", In: ts{v}},
		{Op: "AssignAddVariableOp", In: ts{v, floats(10, 20)}},
		{Op: "AssignSubVariableOp", In: ts{v, floats(1, 1)}},
		holds(again, floats(10, 21)),
		{Op: "VariableShape", In: ts{v}, Want: ts{ints(2)}},
		{Op: "ReadVariableOp", Attrs: attrs{"dtype": tensor.Int32}, In: ts{v}, Code: invalid},
		{Op: "AssignVariableOp", In: ts{v, ints(1, 2)}, Code: invalid},
		{Op: "AssignAddVariableOp", In: ts{v, floats(1)}, Code: invalid},
		{Op: "AssignVariableOp", Attrs: attrs{"validate_shape": true}, In: ts{v, floats(1)}, Code: invalid},
		{Op: "AssignVariableOp", In: ts{v, floats(1)}},
		{Op: "DestroyResourceOp", In: ts{v}},
		{Op: "DestroyResourceOp", Attrs: attrs{"ignore_lookup_error": false}, In: ts{v}, Code: status.NotFound},
		{Op: "VarIsInitializedOp", In: ts{v}, Want: ts{tensor.Scalar(false)}},
	}...)
}

func TestReadIsASnapshot(t *testing.T) {
	f := newFixture(t)
	v := f.variable(ints(1, 2))
	before := f.Do("ReadVariableOp", attrs{"dtype": tensor.Int32}, v)[0]
	f.Check(optest.Case{Op: "AssignAddVariableOp", In: ts{v, ints(1, 1)}}, holds(v, ints(2, 3)))
	if err := optest.Compare(before, ints(1, 2), 0, 0); err != nil {
		t.Error(err)
	}
}

func TestReferences(t *testing.T) {
	for _, op := range []string{"Variable", "VariableV2", "TemporaryVariable"} {
		f := newFixture(t)
		v := f.Do(op, attrs{"dtype": tensor.Float32, "shape": tensor.Ranked(2)})[0]
		f.Check(optest.Case{Op: "IsVariableInitialized", Attrs: single, In: ts{v}, Want: ts{tensor.Scalar(op == "TemporaryVariable")}})
		v = f.Do("Assign", byRef, v, floats(1, 2))[0]
		v = f.Do("AssignAdd", byRef, v, floats(4, 4))[0]
		v = f.Do("AssignSub", byRef, v, floats(1, 0))[0]
		f.Check([]optest.Case{
			{Op: "Assign", Attrs: byRef, In: ts{v, floats(1)}, Code: invalid},
			{Op: "DestroyTemporaryVariable", Attrs: attrs{"T": tensor.Float32, "var_name": "v"}, In: ts{v}, Want: ts{floats(4, 6)}},
		}...)
	}
}

func TestCountUpTo(t *testing.T) {
	for _, op := range []string{"ResourceCountUpTo", "CountUpTo"} {
		f := newFixture(t)
		v, limited := f.variable(tensor.Scalar[int64](1)), attrs{"T": tensor.Int64, "limit": 2}
		f.Check([]optest.Case{
			{Op: op, Attrs: limited, In: ts{v}, Want: ts{tensor.Scalar[int64](1)}},
			{Op: op, Attrs: limited, In: ts{v}, Code: status.OutOfRange},
			holds(v, tensor.Scalar[int64](2)),
		}...)
	}
}

func TestGather(t *testing.T) {
	f := newFixture(t)
	v := f.variable(tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	f.Check([]optest.Case{
		{Op: "ResourceGather", Attrs: single, In: ts{v, tensor.Scalar[int32](1)}, Want: ts{floats(4, 5, 6)}},
		{Op: "ResourceGather", Attrs: attrs{"dtype": tensor.Float32, "batch_dims": 1}, In: ts{v, ints(2, 0)}, Want: ts{floats(3, 4)}},
		{Op: "ResourceGather", Attrs: single, In: ts{v, ints(2)}, Code: invalid},
		{Op: "ResourceGatherNd", Attrs: single, In: ts{v, tensor.Of([]int32{1, 2, 0, 1}, 2, 2)}, Want: ts{floats(6, 2)}},
		{Op: "ResourceGatherNd", Attrs: single, In: ts{v, ints(0)}, Want: ts{floats(1, 2, 3)}},
		{Op: "ResourceGatherNd", Attrs: single, In: ts{v, ints(0, 3)}, Code: invalid},
		{Op: "ResourceGatherNd", Attrs: single, In: ts{v, ints(0, 0, 0)}, Code: invalid},
	}...)
}

func TestScatter(t *testing.T) {
	rows, cells, updates := ints(2, 0), tensor.Of([]int32{2, 0}, 2, 1), floats(2, 8)
	for _, c := range []struct {
		op   string
		in   ts
		want *tensor.Tensor // nil for an error
	}{
		{"ScatterUpdate", ts{rows, updates}, floats(8, 5, 2)},
		{"ScatterAdd", ts{ints(1, 1), updates}, floats(4, 15, 6)},
		{"ScatterAdd", ts{rows, tensor.Scalar[float32](1)}, floats(5, 5, 7)},
		{"ScatterSub", ts{rows, updates}, floats(-4, 5, 4)},
		{"ScatterMul", ts{rows, updates}, floats(32, 5, 12)},
		{"ScatterDiv", ts{rows, updates}, floats(0.5, 5, 3)},
		{"ScatterMin", ts{rows, updates}, floats(4, 5, 2)},
		{"ScatterMax", ts{rows, updates}, floats(8, 5, 6)},
		{"ScatterAdd", ts{ints(3, 0), updates}, nil},
		{"ScatterAdd", ts{rows, floats(1)}, nil},
		{"ScatterNdUpdate", ts{cells, updates}, floats(8, 5, 2)},
		{"ScatterNdAdd", ts{cells, updates}, floats(12, 5, 8)},
		{"ScatterNdSub", ts{cells, updates}, floats(-4, 5, 4)},
		{"ScatterNdMin", ts{cells, updates}, floats(4, 5, 2)},
		{"ScatterNdMax", ts{cells, updates}, floats(8, 5, 6)},
		{"ScatterNdAdd", ts{cells, floats(1)}, nil},
		{"StridedSliceAssign", ts{ints(2), ints(-4), ints(-2), updates}, floats(8, 5, 2)},
		{"StridedSliceAssign", ts{ints(0), ints(3), ints(0), updates}, nil},
	} {
		for op, outputs := range map[string]ts{c.op: {nil}, "Resource" + c.op: nil} {
			f := newFixture(t)
			v := f.variable(floats(4, 5, 6))
			run := optest.Case{Op: op, Attrs: byRef, In: append(ts{v}, c.in...), Want: outputs}
			if c.want == nil {
				run.Want, run.Code = nil, invalid
				f.Check(run)
			} else {
				f.Check(run, holds(v, c.want))
			}
		}
	}
}

func BenchmarkResourceGather(b *testing.B) {
	for _, count := range []int{200, 2000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			f, rows := newFixture(b), make([]int32, count)
			for i := range rows {
				rows[i] = int32(i * 7919 % 10000)
			}
			f.Bench(b, "ResourceGather", single, f.variable(tensor.Zeros(tensor.Float32, tensor.Shape{10000, 64})), ints(rows...))
		})
	}
}
