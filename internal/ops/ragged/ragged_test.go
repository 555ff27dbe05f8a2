package ragged_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/ragged"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
	types = []tensor.DType
)

func list(text string) ts { return optest.Literals[int64](strings.Split(text, ";")...) }

// nested is [[[1 2] []] [] [[3] [4 5 6]]].
const nested = "[0 2 2 4]; [0 2 2 3 6]; [1 2 3 4 5 6]"

func TestExamples(t *testing.T) {
	gathering := func(rank int) attrs {
		return attrs{"PARAMS_RAGGED_RANK": 2, "OUTPUT_RAGGED_RANK": rank}
	}
	by := func(kinds ...string) attrs { return attrs{"row_partition_types": kinds} }
	optest.New(t, ragged.Register).Check([]optest.Case{
		{Op: "RaggedGather", Attrs: gathering(2), In: list(nested + "; [2 1]"), Want: list("[0 2 2]; [0 1 4]; [3 4 5 6]")},
		{Op: "RaggedGather", Attrs: gathering(1), In: list(nested + "; 0"), Want: list("[0 2 2]; [1 2]")},
		{Op: "RaggedGather", Attrs: gathering(2), In: list(nested + "; [3]"), Code: status.InvalidArgument},
		{Op: "RaggedRange", In: list("[0 5 9]; 4; [3 1 -2]"), Want: list("[0 2 2 5]; [0 3 9 7 5]")},
		{Op: "RaggedRange", In: list("0; 4; 0"), Code: status.InvalidArgument},
		{Op: "RaggedTensorToSparse", In: list(nested), Want: list("[[0 0 0] [0 0 1] [2 0 0] [2 1 0] [2 1 1] [2 1 2]]; [1 2 3 4 5 6]; [3 2 3]")},
		{Op: "RaggedTensorToSparse", In: list("[0 3]; [1 2]"), Code: status.InvalidArgument},
		{
			Op: "RaggedTensorToTensor", Attrs: by("ROW_SPLITS", "ROW_SPLITS"), In: list("[-1 -1 2]; [1 2 3 4 5 6]; 9; [0 2 2 4]; [0 2 2 3 6]"),
			Want: list("[[[1 2] [9 9]] [[9 9] [9 9]] [[3 9] [4 5]]]"),
		},
		{Op: "RaggedTensorToTensor", Attrs: by("FIRST_DIM_SIZE", "VALUE_ROWIDS"), In: list("-1; [1 2]; 0; 3; [1 1]"), Want: list("[[0 0] [1 2] [0 0]]")},
		{Op: "RaggedTensorToTensor", Attrs: by("ROW_SPLITS"), In: list("-1; [1 2]; 0; [0 3]"), Code: status.InvalidArgument},
		{Op: "RaggedFillEmptyRows", In: list("[1]; [5]; 2; 9"), Want: append(list("[0 1]; [9 5]"), tensor.Vector(true, false), tensor.Vector[int64](1))},
		{Op: "RaggedFillEmptyRowsGrad", In: list("[1]; [3 4]"), Want: list("[4]; 3")},
		{
			Op: "RaggedCross", In: list("[1 2]; [0 0 2]; [[7] [8]]"), Want: ts{tensor.Vector("8_X_1", "8_X_2"), tensor.Vector[int64](0, 0, 2)},
			Attrs: attrs{
				"Nsparse": 0, "input_order": "DR", "hashed_output": false, "num_buckets": 0, "hash_key": 0,
				"ragged_values_types": types{tensor.Int64}, "ragged_splits_types": types{tensor.Int64}, "sparse_values_types": types{},
				"dense_types": types{tensor.Int64}, "out_values_type": tensor.String, "out_row_splits_type": tensor.Int64,
			},
		},
	}...)
}

func decoding(input, output int) attrs {
	return attrs{"input_ragged_rank": input, "output_ragged_rank": output, "Tvalues": tensor.Int64}
}

func TestVariantsRoundTrip(t *testing.T) {
	h := optest.New(t, ragged.Register)
	for _, parts := range []ts{list(nested), list("[0 1 3]; [[1] [2] [3]]"), list("[[1 2] [3 4]]")} {
		for _, batched := range []bool{false, true} {
			encoded := h.Do("RaggedTensorToVariant", attrs{"batched_input": batched, "RAGGED_RANK": len(parts) - 1}, parts...)
			h.Check(optest.Case{Op: "RaggedTensorFromVariant", Attrs: decoding(-1, len(parts)-1), In: encoded, Want: parts})
		}
	}
	rows := h.Do("RaggedTensorToVariant", attrs{"batched_input": true}, list(nested)...)[0]
	h.Check([]optest.Case{
		{Op: "RaggedTensorFromVariant", Attrs: decoding(1, 1), In: ts{rows.Row(2)}, Want: list("[0 1 4]; [3 4 5 6]")},
		{Op: "RaggedTensorFromVariant", Attrs: decoding(1, 3), In: ts{rows.Reshape(1, 3)}, Want: list("[0 3];" + nested)},
		{Op: "RaggedTensorFromVariant", Attrs: decoding(0, 1), In: ts{rows}, Code: status.InvalidArgument},
	}...)
}

func TestVariantGradients(t *testing.T) {
	h := optest.New(t, ragged.Register)
	rows := tensor.Data[tensor.Object](h.Do("RaggedTensorToVariant", attrs{"batched_input": true}, list("[0 1 3 4]; [1 2 3 4]")...)[0])
	doubled, addErr := rows[1].(kernel.Summand).Add(h.Walk(), rows[1])
	zero, zeroErr := rows[2].(kernel.Summand).ZerosLike(h.Walk())
	if err := cmp.Or(addErr, zeroErr); err != nil {
		t.Fatal(err)
	}
	if _, err := rows[0].(kernel.Summand).Add(h.Walk(), rows[1]); err == nil {
		t.Error("rows of different lengths were added")
	}
	h.Check(optest.Case{
		Op: "RaggedTensorToVariantGradient", Attrs: attrs{"Tvalues": tensor.Int64}, Want: list("[0 4 6 0]"),
		In: ts{tensor.Vector(nil, doubled, zero), tensor.Vector[int64](0, 1, 3, 4), tensor.Vector[int32](4)},
	})
}
