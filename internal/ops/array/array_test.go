package array_test

import (
	"math"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/array"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

// parse reads an int32 tensor written as nested lists.
func parse(text string) *tensor.Tensor { return optest.Literal[int32](text) }

func list(texts ...string) ts { return optest.Literals[int32](texts...) }

// check runs an op on int32 tensors, given as "inputs -> outputs" with semicolons between tensors.
func check(h *optest.Harness, op string, a attrs, example string) {
	in, want, _ := strings.Cut(example, "->")
	c := optest.Case{Op: op, Attrs: a, In: list(strings.Split(in, ";")...), Code: invalid}
	if strings.TrimSpace(want) != "invalid" {
		c.Want, c.Code = list(strings.Split(want, ";")...), status.OK
	}
	h.Check(c)
}

func TestIntegerExamples(t *testing.T) {
	const m, image = "[[1 2 3] [4 5 6]]", "[[[[1] [2]] [[3] [4]]]]"
	const square = "[[1 2 3] [4 5 6] [7 8 9]]"
	two, nchw := attrs{"block_size": 2}, attrs{"block_size": 2, "data_format": "NCHW"}
	h := optest.New(t, array.Register)
	for _, c := range []struct {
		ops     string
		attrs   attrs
		example string
	}{
		{"Reshape", nil, m + "; [-1 2] -> [[1 2] [3 4] [5 6]]"},
		{"Reshape", nil, m + "; [-1 4] -> invalid"},
		{"Reshape", nil, m + "; [-1 -1] -> invalid"},
		{"ExpandDims", nil, "[1 2]; -1 -> [[1] [2]]"},
		{"Squeeze", nil, "[[[1] [2]]] -> [1 2]"},
		{"Squeeze", attrs{"squeeze_dims": []int{1}}, m + " -> invalid"},
		{"Shape", nil, m + " -> [2 3]"},
		{"ShapeN", nil, m + "; 7 -> [2 3]; []"},
		{"Size", nil, m + " -> 6"},
		{"Rank", nil, m + " -> 2"},
		{"BroadcastTo", nil, "[[1] [2]]; [2 2 2] -> [[[1 1] [2 2]] [[1 1] [2 2]]]"},
		{"BroadcastTo", nil, "[1 2]; [2 1] -> invalid"},
		{"Tile", nil, "[[1] [2]]; [2 3] -> [[1 1 1] [2 2 2] [1 1 1] [2 2 2]]"},
		{"BroadcastArgs", nil, "[5 1 2]; [3 1] -> [5 3 2]"},
		{"BroadcastGradientArgs", nil, "[5 1 2]; [3 1] -> [1]; [0 2]"},
		{"Fill", nil, "[2 1]; 7 -> [[7] [7]]"},
		{"Empty", attrs{"dtype": tensor.Int32, "init": true}, "[2] -> [0 0]"},
		{"ZerosLike", nil, "[4 5] -> [0 0]"},
		{"OnesLike", nil, "[4 5] -> [1 1]"},
		{"OneHot", nil, "[1 -1]; 3; 9; 2 -> [[2 9 2] [2 2 2]]"},
		{"OneHot", attrs{"axis": 0}, "[1 0 5]; 2; 1; 0 -> [[0 1 0] [1 0 0]]"},
		{"Concat", nil, "0; [1]; [2 3] -> [1 2 3]"},
		{"ConcatV2", nil, m + "; [[7] [8]]; -1 -> [[1 2 3 7] [4 5 6 8]]"},
		{"ConcatV2", nil, m + "; [[7] [8]]; 0 -> invalid"},
		{"ConcatOffset", nil, "1; [2 3]; [2 5]; [2 1] -> [0 0]; [0 3]; [0 8]"},
		{"ParallelConcat", attrs{"shape": tensor.Ranked(2, 1)}, "[[1]]; [[2]] -> [[1] [2]]"},
		{"Pack", attrs{"axis": -1}, "[1 2]; [3 4] -> [[1 3] [2 4]]"},
		{"Unpack", attrs{"num": 3, "axis": 1}, m + " -> [1 4]; [2 5]; [3 6]"},
		{"Split", attrs{"num_split": 2}, "0; " + m + " -> [[1 2 3]]; [[4 5 6]]"},
		{"Split", attrs{"num_split": 2}, "1; " + m + " -> invalid"},
		{"SplitV", attrs{"num_split": 2}, m + "; [-1 1]; 1 -> [[1 2] [4 5]]; [[3] [6]]"},
		{"Slice", nil, m + "; [1 1]; [1 -1] -> [[5 6]]"},
		{"Slice", nil, m + "; [1 1]; [2 1] -> invalid"},
		{"StridedSlice", attrs{"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}, m + "; [0 -1]; [0 0]; [-1 1] -> [6 3]"},
		{"StridedSlice", attrs{"ellipsis_mask": 1, "new_axis_mask": 2}, m + "; [0 0 0]; [0 0 9]; [1 1 2] -> [[[1 3]] [[4 6]]]"},
		{"StridedSlice", nil, m + "; [0]; [1]; [0] -> invalid"},
		{"StridedSliceGrad", nil, "[5]; [3]; [0]; [-2]; [7 8] -> [0 8 0 7 0]"},
		{"TensorStridedSliceUpdate", nil, m + "; [0 0]; [2 3]; [1 2]; [8 9] -> [[8 2 9] [8 5 9]]"},
		{"Pad", nil, "[[1 2]]; [[1 0] [0 1]] -> [[0 0 0] [1 2 0]]"},
		{"PadV2", nil, "[1]; [[2 1]]; 9 -> [9 9 1 9]"},
		{"MirrorPad", attrs{"mode": "REFLECT"}, m + "; [[1 0] [0 2]] -> [[4 5 6 5 4] [1 2 3 2 1] [4 5 6 5 4]]"},
		{"MirrorPad", attrs{"mode": "SYMMETRIC"}, "[1 2]; [[2 1]] -> [2 1 1 2 2]"},
		{"MirrorPad", attrs{"mode": "REFLECT"}, "[1 2]; [[2 1]] -> invalid"},
		{"MirrorPadGrad", attrs{"mode": "SYMMETRIC"}, "[1 2 4 8 16]; [[2 1]] -> [6 25]"},
		{"Transpose ConjugateTranspose", nil, m + "; [1 0] -> [[1 4] [2 5] [3 6]]"},
		{"Transpose", nil, m + "; [1 1] -> invalid"},
		{"ReverseV2", nil, m + "; [-1] -> [[3 2 1] [6 5 4]]"},
		{"ReverseSequence", attrs{"seq_dim": 1}, m + "; [2 3] -> [[2 1 3] [6 5 4]]"},
		{"ReverseSequence", attrs{"seq_dim": 1}, m + "; [2 4] -> invalid"},
		{"Roll", nil, m + "; [1 -1]; [0 1] -> [[5 6 4] [2 3 1]]"},
		{"SpaceToDepth", two, image + " -> [[[[1 2 3 4]]]]"},
		{"DepthToSpace", two, "[[[[1 2 3 4] [5 6 7 8]]]] -> [[[[1] [2] [5] [6]] [[3] [4] [7] [8]]]]"},
		{"SpaceToDepth", nchw, "[[[[1 2] [3 4]] [[5 6] [7 8]]]] -> [[[[1]] [[5]] [[2]] [[6]] [[3]] [[7]] [[4]] [[8]]]]"},
		{"DepthToSpace", nchw, "[[[[1]] [[5]] [[2]] [[6]] [[3]] [[7]] [[4]] [[8]]]] -> [[[[1 2] [3 4]] [[5 6] [7 8]]]]"},
		{"SpaceToBatch", two, image + "; [[0 0] [0 0]] -> [[[[1]]] [[[2]]] [[[3]]] [[[4]]]]"},
		{"BatchToSpace", two, "[[[[1]]] [[[2]]] [[[3]]] [[[4]]]]; [[1 0] [0 0]] -> [[[[3] [4]]]]"},
		{"SpaceToBatchND", nil, "[[1 2 3]]; [2]; [[1 0]] -> [[0 2] [1 3]]"},
		{"BatchToSpaceND", nil, "[[0 2] [1 3]]; [2]; [[1 0]] -> [[1 2 3]]"},
		{"Gather", nil, m + "; [1 1] -> [[4 5 6] [4 5 6]]"},
		{"Gather", nil, m + "; [2] -> invalid"},
		{"GatherV2", nil, m + "; [2 0]; 1 -> [[3 1] [6 4]]"},
		{"GatherV2", attrs{"batch_dims": 1}, m + "; [2 0]; 1 -> [3 4]"},
		{"GatherNd", nil, m + "; [[1 2] [0 1]] -> [6 2]"},
		{"GatherNd", nil, m + "; [[0 3]] -> invalid"},
		{"GatherNd", attrs{"bad_indices_policy": "IGNORE"}, m + "; [[2] [0]] -> [[0 0 0] [1 2 3]]"},
		{"DynamicPartition", attrs{"num_partitions": 2}, "[5 6 7]; [1 0 1] -> [6]; [5 7]"},
		{"DynamicStitch ParallelDynamicStitch", attrs{"N": 2, "T": tensor.Int32}, "[1]; [0 2]; [6]; [5 7] -> [5 6 7]"},
		{"ScatterNd", nil, "[[2] [2] [0]]; [1 2 4]; [3] -> [4 0 3]"},
		{"TensorScatterUpdate", nil, m + "; [[0 1]]; [9] -> [[1 9 3] [4 5 6]]"},
		{"TensorScatterUpdate", nil, m + "; [[0]]; [9] -> invalid"},
		{"TensorScatterAdd ScatterNdNonAliasingAdd", nil, "[1 2]; [[1] [1]]; [3 4] -> [1 9]"},
		{"TensorScatterSub", nil, "[1 2]; [[1] [1]]; [3 4] -> [1 -5]"},
		{"TensorScatterMin", nil, "[1 2]; [[0] [1]]; [3 0] -> [1 0]"},
		{"TensorScatterMax", nil, "[1 2]; [[0] [1]]; [3 0] -> [3 2]"},
		{"InplaceUpdate", nil, "[1 2]; [-1]; [5] -> [1 5]"},
		{"InplaceAdd", nil, "[1 2]; [0]; [5] -> [6 2]"},
		{"InplaceSub", nil, "[1 2]; [0]; [5] -> [-4 2]"},
		{"Diag MatrixDiag", nil, "[1 2] -> [[1 0] [0 2]]"},
		{"DiagPart MatrixDiagPart", nil, square + " -> [1 5 9]"},
		{"MatrixBandPart", nil, square + "; 1; 0 -> [[1 0 0] [4 5 0] [0 8 9]]"},
		{"MatrixDiagV2 MatrixDiagV3", nil, "[1 2]; 1; 2; -1; 9 -> [[9 1 9] [9 9 2]]"},
		{"MatrixDiagPartV2", nil, square + "; [-1 1]; 0 -> [[2 6 0] [1 5 9] [4 8 0]]"},
		{"MatrixDiagPartV3", nil, square + "; [-1 1]; 0 -> [[0 2 6] [1 5 9] [4 8 0]]"},
		{"MatrixSetDiag", nil, m + "; [8 9] -> [[8 2 3] [4 9 6]]"},
		{"MatrixSetDiagV2 MatrixSetDiagV3", nil, m + "; [9]; -1 -> [[1 2 3] [9 5 6]]"},
		{"ListDiff", nil, "[4 5 4 6]; [5 9] -> [4 4 6]; [0 2 3]"},
		{"Unique", nil, "[7 3 7] -> [7 3]; [0 1 0]"},
		{"UniqueWithCounts", nil, "[7 3 7] -> [7 3]; [0 1 0]; [2 1]"},
		{"UniqueV2", nil, "[[1 1 1] [2 3 2]]; [1] -> [[1 1] [2 3]]; [0 1 0]"},
		{"UniqueWithCountsV2", nil, "[[1 2] [1 2]]; [0] -> [[1 2]]; [0 0]; [2]"},
		{"LowerBound", nil, "[[1 3 3 5]]; [[3 6]] -> [[1 4]]"},
		{"UpperBound", nil, "[[1 3 3 5]]; [[3 0]] -> [[3 0]]"},
		{"InvertPermutation", nil, "[2 0 1] -> [1 2 0]"},
		{"InvertPermutation", nil, "[1 1] -> invalid"},
		{"UnravelIndex", nil, "[5 1]; [2 3] -> [[1 0] [2 1]]"},
		{"DataFormatDimMap", nil, "[0 1 -1] -> [0 2 1]"},
		{"DataFormatVecPermute", nil, "[1 2 3 4] -> [1 4 2 3]"},
	} {
		for op := range strings.FieldsSeq(c.ops) {
			check(h, op, c.attrs, c.example)
		}
	}
}

type counter struct {
	kernel.Summand
	count int
}

func (counter) TypeName() string                             { return "counter" }
func (counter) ZerosLike(kernel.Walk) (tensor.Object, error) { return counter{count: 0}, nil }

func TestOtherTypes(t *testing.T) {
	longs, floats := optest.Literal[int64], tensor.Vector[float32]
	nan, negativeZero := float32(math.NaN()), float32(math.Copysign(0, -1))
	h := optest.New(t, array.Register)
	h.Check([]optest.Case{
		{Op: "Bitcast", Attrs: attrs{"type": tensor.Uint8}, In: list("258"), Want: ts{tensor.Vector[uint8](2, 1, 0, 0)}},
		{Op: "OnesLike", In: ts{tensor.Vector(2 + 3i)}, Want: ts{tensor.Vector(1 + 0i)}},
		{Op: "ConjugateTranspose", In: ts{tensor.Vector(2 + 3i), parse("[0]")}, Want: ts{tensor.Vector(2 - 3i)}},
		{Op: "Reverse", In: ts{tensor.Vector("a", "b"), tensor.Vector(true)}, Want: ts{tensor.Vector("b", "a")}},
		{Op: "Pad", In: ts{tensor.Vector("a"), parse("[[1 0]]")}, Want: ts{tensor.Vector("", "a")}},
		{Op: "Where", In: ts{tensor.Of([]float32{negativeZero, nan, 1, 2}, 2, 2)}, Want: ts{longs("[[0 1] [1 0] [1 1]]")}},
		{Op: "Unique", In: ts{floats(nan, 0, nan, negativeZero)}, Want: ts{floats(nan, 0, nan), parse("[0 1 2 1]")}},
		{Op: "ToBool", In: list("0"), Want: ts{tensor.Scalar(false)}},
		{Op: "ToBool", In: list("[0]"), Want: ts{tensor.Scalar(true)}},
		{Op: "CheckNumerics", Attrs: attrs{"message": "x"}, In: ts{floats(1)}, Want: ts{floats(1)}},
		{Op: "CheckNumericsV2", Attrs: attrs{"message": "x"}, In: ts{floats(1, nan)}, Code: invalid},
		{Op: "EditDistance", Want: ts{floats(2.0/3, 1)}, In: ts{
			longs("[[0 0] [0 1]]"), tensor.Vector("a", "c"), longs("[1 2]"),
			longs("[[0 0] [0 1] [0 2] [1 0]]"), tensor.Vector("a", "b", "d", "e"), longs("[2 3]"),
		}},
	}...)
	if got := tensor.Data[tensor.Object](h.Do("ZerosLike", nil, tensor.Scalar[tensor.Object](counter{count: 3}))[0])[0]; got != (counter{}) {
		t.Errorf("the zero of a variant is %v", got)
	}
}

func TestReshapeKeepsSymbols(t *testing.T) {
	const batch, length = -2, -3
	n, err := opdef.New("Reshape", "reshape", nil, tensor.Float32, tensor.Int32)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		from, want tensor.Shape
		to         kernel.Fact
	}{
		{tensor.Shape{batch, 7, 7, 64}, tensor.Shape{batch, 3136}, kernel.Fact{Value: parse("[-1 3136]")}},
		{tensor.Shape{batch, 7, 7, 64}, tensor.Shape{-1, 64}, kernel.Fact{Value: parse("[-1 64]")}},
		{tensor.Shape{batch, length, 8}, tensor.Shape{batch, length, 2, 4}, kernel.Fact{Sizes: []int{batch, -1, 2, 4}}},
		{tensor.Shape{batch, 3, 8}, tensor.Shape{batch, 24}, kernel.Fact{Sizes: []int{batch, -1}}},
	} {
		c.to.Shape = tensor.Ranked(len(c.want))
		got, err := kernel.Infer(n, array.ReshapeShape, []kernel.Fact{{Shape: tensor.Ranked(c.from...)}, c.to})
		if err != nil || !got[0].Dims.Equal(c.want) {
			t.Errorf("%d: got %d (%v), want %d", c.from, got[0].Dims, err, c.want)
		}
	}
}
