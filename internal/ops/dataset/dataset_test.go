package dataset_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/dataset"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type ts = optest.Tensors

func declare(dims ...int) optest.Attrs {
	return optest.Attrs{
		"output_types": []tensor.DType{tensor.Int32}, "output_shapes": []tensor.Partial{tensor.Ranked(dims...)},
		"shared_name": "", "container": "",
	}
}

func TestIteration(t *testing.T) {
	h, pairs := optest.New(t, dataset.Register), declare(2)
	ints, matrix := tensor.Vector[int32], tensor.Of([]int32{1, 2, 3, 4}, 2, 2)
	it := h.Do("Iterator", pairs)[0]
	rows, single := h.Do("TensorSliceDataset", pairs, matrix)[0], h.Do("TensorDataset", pairs, ints(5, 6))[0]
	h.Check([]optest.Case{
		{Op: "IteratorGetNext", Attrs: pairs, In: ts{it}, Code: status.FailedPrecondition},
		{Op: "MakeIterator", In: ts{rows, it}},
		{Op: "IteratorGetNext", Attrs: pairs, In: ts{it}, Want: ts{ints(1, 2)}},
		{Op: "IteratorGetNext", Attrs: declare(3), In: ts{it}, Code: status.InvalidArgument},
		{Op: "IteratorGetNext", Attrs: pairs, In: ts{it}, Want: ts{ints(3, 4)}},
		{Op: "IteratorGetNext", Attrs: pairs, In: ts{it}, Code: status.OutOfRange},
		{Op: "MakeIterator", In: ts{single, it}},
		{Op: "IteratorGetNext", Attrs: pairs, In: ts{it}, Want: ts{ints(5, 6)}},
		{Op: "IteratorGetNext", Attrs: pairs, In: ts{it}, Code: status.OutOfRange},
		{Op: "MakeIterator", In: ts{h.Do("TensorDataset", declare(1), ints(1))[0], it}, Code: status.InvalidArgument},
		{Op: "TensorDataset", Attrs: pairs, In: ts{matrix}, Code: status.InvalidArgument},
		{Op: "TensorSliceDataset", Attrs: declare(), In: ts{tensor.Scalar[int32](1)}, Code: status.InvalidArgument},
	}...)
}
