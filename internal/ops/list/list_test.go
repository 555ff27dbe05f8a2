package list_test

import (
	"strconv"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/list"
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
	floats  = tensor.Vector[float32]
	ints    = tensor.Vector[int32]
	longs   = tensor.Vector[int64]
	number  = tensor.Scalar[int32]
	anyRank = number(-1)
	single  = attrs{"element_dtype": tensor.Float32, "dtype": tensor.Float32, "elem_type": tensor.Float32}
)

func pairs(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)/2, 2) }

func stacks(l, want *tensor.Tensor) optest.Case {
	return optest.Case{Op: "TensorListStack", Attrs: single, In: ts{l, anyRank}, Want: ts{want}}
}

func TestListItems(t *testing.T) {
	h := optest.New(t, list.Register)
	blank := h.Do("TensorListReserve", single, anyRank, number(2))[0]
	half := h.Do("TensorListSetItem", nil, blank, number(1), floats(1, 2))[0]
	longer := h.Do("TensorListPushBack", nil, half, floats(3, 4))[0]
	popped := h.Do("TensorListPopBack", single, longer, anyRank)[0]
	grown := h.Do("TensorListSetItem", attrs{"resize_if_index_out_of_bounds": true}, blank, number(2), floats(5, 6))[0]
	full := h.Do("EmptyTensorList", single, ints(-1, 2), number(0))[0]
	h.Check([]optest.Case{
		stacks(half, pairs(0, 0, 1, 2)),
		stacks(longer, pairs(0, 0, 1, 2, 3, 4)),
		stacks(h.Do("TensorListResize", nil, popped, number(3))[0], pairs(0, 0, 1, 2, 0, 0)),
		stacks(grown, pairs(0, 0, 0, 0, 5, 6)),
		{Op: "TensorListStack", Attrs: single, In: ts{blank, anyRank}, Code: invalid},
		{Op: "TensorListLength", In: ts{longer}, Want: ts{number(3)}},
		{Op: "TensorListGetItem", Attrs: single, In: ts{half, number(0), anyRank}, Want: ts{floats(0, 0)}},
		{Op: "TensorListGetItem", Attrs: single, In: ts{blank, number(0), ints(1)}, Want: ts{floats(0)}},
		{Op: "TensorListGetItem", Attrs: single, In: ts{blank, number(0), anyRank}, Code: invalid},
		{Op: "TensorListGetItem", Attrs: single, In: ts{half, number(2), anyRank}, Code: invalid},
		{Op: "TensorListPopBack", Attrs: single, In: ts{longer, ints(-1)}, Want: ts{nil, floats(3, 4)}},
		{Op: "TensorListPopBack", Attrs: single, In: ts{full, anyRank}, Code: invalid},
		{Op: "TensorListPushBack", In: ts{full, pairs(1, 2)}, Code: invalid},
		{Op: "TensorListPushBack", In: ts{half, ints(1, 2)}, Code: invalid},
		{Op: "TensorListSetItem", In: ts{half, number(2), floats(1, 2)}, Code: invalid},
		{Op: "TensorListElementShape", Attrs: attrs{"shape_type": tensor.Int64}, In: ts{full}, Want: ts{longs(-1, 2)}},
		{Op: "TensorListElementShape", Attrs: attrs{"shape_type": tensor.Int32}, In: ts{half}, Want: ts{anyRank}},
		{Op: "TensorListReserve", Attrs: single, In: ts{anyRank, number(-1)}, Code: invalid},
	}...)
}

func TestListBulk(t *testing.T) {
	h, x := optest.New(t, list.Register), pairs(1, 2, 3, 4)
	rows := h.Do("TensorListFromTensor", nil, x, ints(2))[0]
	parts := h.Do("TensorListSplit", nil, floats(1, 2, 3), ints(-1), longs(2, 0, 1))[0]
	gapped := h.Do("TensorListResize", nil, parts, number(4))[0]
	batch := tensor.Vector(tensor.Data[tensor.Object](rows)[0])
	h.Check([]optest.Case{
		stacks(rows, x),
		stacks(h.Do("TensorListScatter", nil, x, ints(2, 0), anyRank)[0], pairs(3, 4, 0, 0, 1, 2)),
		stacks(h.Do("TensorListScatterV2", nil, x, ints(1, 0), anyRank, number(3))[0], pairs(3, 4, 1, 2, 0, 0)),
		stacks(h.Do("TensorListScatterIntoExistingList", nil, rows, x, ints(1, 2))[0], pairs(1, 2, 1, 2, 3, 4)),
		stacks(h.Do("TensorListConcatLists", single, rows, rows)[0], pairs(1, 2, 3, 4, 1, 2, 3, 4)),
		stacks(h.Do("TensorListPushBackBatch", nil, batch, pairs(5, 6))[0].Reshape(), pairs(1, 2, 3, 4, 5, 6)),
		{Op: "TensorListGather", Attrs: single, In: ts{rows, ints(1, 1), anyRank}, Want: ts{pairs(3, 4, 3, 4)}},
		{Op: "TensorListGather", Attrs: single, In: ts{rows, ints(2), anyRank}, Code: invalid},
		{Op: "TensorListConcat", Attrs: single, In: ts{parts}, Want: ts{floats(1, 2, 3), longs(2, 0, 1)}},
		{Op: "TensorListConcatV2", Attrs: single, In: ts{gapped, anyRank, longs(2, 0, 1, 1)}, Want: ts{floats(1, 2, 3, 0), longs(2, 0, 1, 1)}},
		{Op: "TensorListConcatV2", Attrs: single, In: ts{gapped, anyRank, longs()}, Code: invalid},
		{Op: "TensorListStack", Attrs: single, In: ts{parts, anyRank}, Code: invalid},
		{Op: "TensorListFromTensor", In: ts{x, ints(3)}, Code: invalid},
		{Op: "TensorListSplit", In: ts{x, anyRank, longs(1)}, Code: invalid},
		{Op: "TensorListScatterV2", In: ts{x, ints(3, 0), anyRank, number(3)}, Code: invalid},
	}...)
}

func TestEveryVersionOfAListLasts(t *testing.T) {
	const count = 70
	h := optest.New(t, list.Register)
	versions, values := h.Do("EmptyTensorList", single, ints(), number(-1)), []float32{}
	for i := range count {
		values = append(values, float32(i+1))
		versions = append(versions, h.Do("TensorListPushBack", nil, versions[i], tensor.Scalar(values[i]))[0])
	}
	for i, version := range versions {
		cut, padded := h.Do("TensorListResize", nil, versions[count], number(int32(i)))[0], make([]float32, count)
		copy(padded, values[:i])
		h.Check(stacks(version, floats(values[:i]...)), stacks(h.Do("TensorListResize", nil, cut, number(count))[0], floats(padded...)))
	}
}

// doubled returns x + zeros + x.
func doubled(t *testing.T, x *tensor.Tensor) *tensor.Tensor {
	object := tensor.Data[tensor.Object](x)[0]
	sum, err := object.(kernel.Summand).ZerosLike(optest.New(t).Walk())
	for i := 0; i < 2 && err == nil; i++ {
		sum, err = sum.(kernel.Summand).Add(optest.New(t).Walk(), object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tensor.Scalar(sum)
}

func TestListSum(t *testing.T) {
	h := optest.New(t, list.Register)
	gapped := h.Do("TensorListResize", nil, h.Do("TensorListFromTensor", nil, pairs(1, 2), anyRank)[0], number(2))[0]
	h.Check(stacks(doubled(t, gapped), pairs(2, 4, 0, 0)))
}

func TestOptional(t *testing.T) {
	h := optest.New(t, list.Register)
	none, some := h.Do("OptionalNone", nil)[0], h.Do("OptionalFromValue", nil, floats(1, 2))[0]
	declared := attrs{"output_types": []tensor.DType{tensor.Float32}, "output_shapes": []tensor.Partial{tensor.Ranked(-1)}}
	h.Check([]optest.Case{
		{Op: "OptionalHasValue", In: ts{none}, Want: ts{tensor.Scalar(false)}},
		{Op: "OptionalHasValue", In: ts{some}, Want: ts{tensor.Scalar(true)}},
		{Op: "OptionalGetValue", Attrs: declared, In: ts{doubled(t, some)}, Want: ts{floats(2, 4)}},
		{Op: "OptionalGetValue", Attrs: declared, In: ts{none}, Code: invalid},
	}...)
}

func TestMap(t *testing.T) {
	h, declared := optest.New(t, list.Register), attrs{"key_dtype": tensor.Int32, "value_dtype": tensor.Float32}
	one := h.Do("TensorMapInsert", nil, h.Do("EmptyTensorMap", nil)[0], number(1), floats(5))[0]
	two := h.Do("TensorMapInsert", nil, one, number(2), floats(6))[0]
	other := h.Do("TensorMapErase", declared, two, number(1))[0]
	h.Check([]optest.Case{
		{Op: "TensorMapSize", In: ts{two}, Want: ts{number(2)}},
		{Op: "TensorMapHasKey", In: ts{one, number(2)}, Want: ts{tensor.Scalar(false)}},
		{Op: "TensorMapLookup", Attrs: declared, In: ts{doubled(t, two), number(1)}, Want: ts{floats(10)}},
		{Op: "TensorMapLookup", Attrs: declared, In: ts{other, number(1)}, Code: invalid},
		{Op: "TensorMapErase", Attrs: declared, In: ts{other, number(1)}, Code: invalid},
		{Op: "TensorMapStackKeys", Attrs: declared, In: ts{other}, Want: ts{ints(2)}},
	}...)
}

func TestStack(t *testing.T) {
	for version, inputs := range map[string]ts{"": nil, "V2": {number(2)}} {
		h := optest.New(t, list.Register)
		s := h.Do("Stack"+version, single, inputs...)[0]
		h.Check([]optest.Case{
			{Op: "StackPop" + version, Attrs: single, In: ts{s}, Code: invalid},
			{Op: "StackPush" + version, In: ts{s, floats(1)}, Want: ts{floats(1)}},
			{Op: "StackPush" + version, In: ts{s, floats(2)}, Want: ts{floats(2)}},
			{Op: "StackPop" + version, Attrs: single, In: ts{s}, Want: ts{floats(2)}},
			{Op: "StackClose" + version, In: ts{s}},
			{Op: "StackPop" + version, Attrs: single, In: ts{s}, Code: invalid},
		}...)
	}
}

func BenchmarkSetItem(b *testing.B) {
	for _, count := range []int32{1000, 10000} {
		b.Run(strconv.Itoa(int(count)), func(b *testing.B) {
			h := optest.New(b, list.Register)
			h.Bench(b, "TensorListSetItem", nil, h.Do("TensorListReserve", single, anyRank, number(count))[0], number(count-1), floats(1))
		})
	}
}
