package list_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/list"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

var flow = tensor.Scalar[float32](0)

func TestTensorArray(t *testing.T) {
	h := optest.New(t, list.Register)
	a := h.Do("TensorArrayV3", attrs{"dtype": tensor.Float32, "dynamic_size": true}, number(1))[0]
	parts := h.Do("TensorArrayV3", single, number(2))[0]
	h.Check([]optest.Case{
		{Op: "TensorArrayWriteV3", In: ts{a, number(0), floats(1, 2), flow}, Want: ts{flow}},
		{Op: "TensorArrayWriteV3", In: ts{a, number(0), floats(1, 2), flow}, Code: invalid},
		{Op: "TensorArrayWriteV3", In: ts{a, number(1), ints(1, 2), flow}, Code: invalid},
		{Op: "TensorArrayScatterV3", In: ts{a, ints(3, 1), pairs(3, 4, 5, 6), flow}, Want: ts{flow}},
		{Op: "TensorArraySizeV3", In: ts{a, flow}, Want: ts{number(4)}},
		{Op: "TensorArrayReadV3", Attrs: single, In: ts{a, number(2), flow}, Code: invalid},
		{Op: "TensorArrayReadV3", Attrs: single, In: ts{a, number(0), flow}, Want: ts{floats(1, 2)}},
		{Op: "TensorArrayReadV3", Attrs: single, In: ts{a, number(0), flow}, Code: invalid},
		{Op: "TensorArrayGatherV3", Attrs: single, In: ts{a, ints(1, 3), flow}, Want: ts{pairs(5, 6, 3, 4)}},
		{Op: "TensorArrayCloseV3", In: ts{a}},
		{Op: "TensorArraySizeV3", In: ts{a, flow}, Code: invalid},
		{Op: "TensorArrayWriteV3", In: ts{parts, number(2), floats(1), flow}, Code: invalid},
		{Op: "TensorArraySplitV3", In: ts{parts, floats(1, 2, 3), longs(2, 1), flow}, Want: ts{flow}},
		{Op: "TensorArrayConcatV3", Attrs: single, In: ts{parts, flow}, Want: ts{floats(1, 2, 3), longs(2, 1)}},
	}...)
}

func TestTensorArrayGradient(t *testing.T) {
	h := optest.New(t, list.Register)
	a := h.Do("TensorArrayV3", single, number(2))[0]
	h.Do("TensorArrayScatterV3", nil, a, ints(0, 1), pairs(1, 2, 3, 4), flow)
	for range 2 {
		h.Do("TensorArrayWriteV3", nil, h.Do("TensorArrayGradV3", attrs{"source": "loss"}, a, flow)[0], number(1), floats(1, 2), flow)
	}
	g := h.Do("TensorArrayGradV3", attrs{"source": "loss"}, a, flow)[0]
	batched := h.Do("TensorArrayGradWithShape", attrs{"source": "jacobian"}, a, flow, ints(1))[0]
	h.Check([]optest.Case{
		{Op: "TensorArrayWriteV3", In: ts{g, number(0), floats(1), flow}, Code: invalid},
		{Op: "TensorArrayGatherV3", Attrs: single, In: ts{g, ints(0, 1), flow}, Want: ts{pairs(0, 0, 2, 4)}},
		{Op: "TensorArrayReadV3", Attrs: single, In: ts{batched, number(1), flow}, Want: ts{pairs(0, 0)}},
		{Op: "TensorArrayGradV3", Attrs: attrs{"source": "again"}, In: ts{g, flow}, Code: invalid},
	}...)
}

// The V2 ops do not declare their state, so the harness would run each twice.
func TestTensorArrayByName(t *testing.T) {
	h := optest.New(t, list.Register)
	a := h.Do("TensorArrayV2", attrs{"dtype": tensor.Float32, "clear_after_read": false}, number(1))[0]
	n, err := opdef.New("TensorArrayWriteV2", "write", nil, tensor.String, tensor.Int32, tensor.Float32, tensor.Float32)
	if err != nil {
		t.Fatal(err)
	}
	impl, err := kernel.NewRegistry(list.Register).Resolve(n)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kernel.Invoke(h.Run, n, impl, a, number(0), floats(1, 2), flow); err != nil {
		t.Fatal(err)
	}
	h.Check([]optest.Case{
		{Op: "TensorArrayReadV2", Attrs: single, In: ts{a, number(0), flow}, Want: ts{floats(1, 2)}},
		{Op: "TensorArraySizeV2", In: ts{h.Do("TensorArrayGradV2", attrs{"source": "loss"}, a, flow)[0], flow}, Want: ts{number(1)}},
	}...)
	if err := h.EndStep(); err != nil {
		t.Fatal(err)
	}
	h.Check(optest.Case{Op: "TensorArraySizeV2", In: ts{a, flow}, Code: status.NotFound})
}
