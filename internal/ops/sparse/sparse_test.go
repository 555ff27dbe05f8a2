package sparse_test

import (
	"strings"
	"testing"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"

	"github.com/runnel-ml/runnel/internal/ops/sparse"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

// list reads tensors with semicolons between them. They are int64 unless marked f (float32), i (int32) or b (bool).
func list(text string) (tensors ts) {
	for part := range strings.SplitSeq(text, ";") {
		switch part = strings.TrimSpace(part); part[0] {
		case 'f':
			tensors = append(tensors, optest.Literal[float32](part[1:]))
		case 'i':
			tensors = append(tensors, optest.Literal[int32](part[1:]))
		case 'b':
			flags := optest.Literal[uint8](part[1:])
			bools := tensor.Zeros(tensor.Bool, flags.Shape())
			copy(bools.Bytes(), flags.Bytes())
			tensors = append(tensors, bools)
		default:
			tensors = append(tensors, optest.Literal[int64](part))
		}
	}
	return tensors
}

// The matrices [[0 1 0] [0 0 0] [2 0 3]] and [[0 -1 0] [5 0 0] [0 0 1]].
const (
	aPoints, bPoints = "[[0 1] [2 0] [2 2]]", "[[0 1] [1 0] [2 2]]"
	a                = aPoints + "; f[1 2 3]; [3 3]"
	b                = bPoints + "; f[-1 5 1]; [3 3]"
	either           = "[[0 1] [1 0] [2 0] [2 2]]"
)

func TestExamples(t *testing.T) {
	const setA, setB = "[[0 0] [0 1] [0 2] [1 0]]; [7 4 7 9]; [2 3]", "[[0 0] [1 0] [1 1]]; [4 1 2]; [2 2]"
	h := optest.New(t, sparse.Register)
	for _, c := range []struct {
		op       string
		attrs    attrs
		in, want string // nothing is wanted of invalid inputs
	}{
		{"SparseReorder", nil, "[[2 0] [0 1]]; f[2 1]; [3 3]", "[[0 1] [2 0]]; f[1 2]"},
		{"SparseReshape", nil, aPoints + "; [3 3]; [-1]", "[[1] [6] [8]]; [9]"},
		{"SparseReshape", nil, aPoints + "; [3 3]; [-1 2]", ""},
		{"SparseConcat", attrs{"concat_dim": -1, "N": 2, "T": tensor.Float32}, "[[1 0]]; [[0 1]]; f[1]; f[2]; [2 1]; [2 2]", "[[0 2] [1 0]]; f[2 1]; [2 3]"},
		{"SparseSplit", attrs{"num_split": 2}, "1; " + a, "[[0 1] [2 0]]; [[2 0]]; f[1 2]; f[3]; [3 2]; [3 1]"},
		{"SparseSlice", nil, a + "; [1 1]; [5 2]", "[[1 1]]; f[3]; [2 2]"},
		{"SparseSliceGrad", nil, "f[7]; " + aPoints + "; [1 1]; [[1 1]]", "f[0 0 7]"},
		{"SparseToDense", nil, "[0 2]; [4]; f5; f1", "f[5 1 5 1]"},
		{"SparseToDense", nil, "[2 0]; [4]; f5; f1", ""},
		{"SparseToDense", attrs{"validate_indices": false}, "[4]; [4]; f5; f1", ""},
		{"SparseTensorDenseAdd", nil, "[[1]]; f[2]; [2]; f[10 20]", "f[10 22]"},
		{"SparseDenseCwiseAdd", nil, a + "; f[10 20 30]", "f[21 12 33]"},
		{"SparseDenseCwiseMul", nil, a + "; f[[10] [20] [30]]", "f[10 60 90]"},
		{"SparseDenseCwiseDiv", nil, a + "; f2", "f[0.5 1 1.5]"},
		{"SparseDenseCwiseDiv", nil, "[[0]]; [1]; [1]; 0", ""},
		{"SparseTensorDenseMatMul", nil, a + "; f[[1] [10] [100]]", "f[[10] [0] [302]]"},
		{"SparseTensorDenseMatMul", attrs{"adjoint_a": true, "adjoint_b": true}, a + "; f[[1 10 100]]", "f[[200] [1] [300]]"},
		{"SparseFillEmptyRows", nil, a + "; f9", "[[0 1] [1 0] [2 0] [2 2]]; f[1 9 2 3]; b[0 1 0]; [0 2 3]"},
		{"SparseFillEmptyRowsGrad", nil, "[0 2]; f[1 2 4 8]", "f[1 4]; f10"},
		{"SparseAdd", nil, a + ";" + b + "; f0.5", "[[1 0] [2 0] [2 2]]; f[5 2 4]; [3 3]"},
		{"SparseAddGrad", nil, "f[6 7 8];" + aPoints + ";" + bPoints + "; [[1 0] [2 0] [2 2]]", "f[0 7 8]; f[0 6 8]"},
		{"SparseSparseMaximum", nil, a + ";" + b, either + "; f[1 5 2 3]"},
		{"SparseSparseMinimum", nil, a + ";" + b, either + "; f[-1 0 0 1]"},
		{"SparseReduceSum", nil, a + "; i-1", "f[1 0 5]"},
		{"SparseReduceMax", nil, b + "; i[0]", "f[5 -1 1]"},
		{"SparseReduceSumSparse", attrs{"keep_dims": true}, a + "; i1", "[[0 0] [2 0]]; f[1 5]; [3 1]"},
		{"SparseReduceMaxSparse", nil, a + "; i1", "[[0] [2]]; f[1 3]; [3]"},
		{"SparseSoftmax", nil, aPoints + "; f[4 7 7]; [3 3]", "f[1 0.5 0.5]"},
		{"SetSize", nil, setA, "i[2 1]"},
		{"DenseToDenseSetOperation", attrs{"set_operation": "union"}, "[[3 1]]; [[2 3]]", "[[0 0] [0 1] [0 2]]; [1 2 3]; [1 3]"},
		{"DenseToDenseSetOperation", attrs{"set_operation": "xor"}, "[[3 1]]; [[2 3]]", ""},
		{"DenseToSparseSetOperation", attrs{"set_operation": "intersection"}, "[[5] [2]];" + setB, "[[1 0]]; [2]; [2 1]"},
		{"SparseToSparseSetOperation", attrs{"set_operation": "a-b"}, setA + ";" + setB, "[[0 0] [1 0]]; [7 9]; [2 1]"},
		{"SparseToSparseSetOperation", attrs{"set_operation": "b-a"}, setA + ";" + setB, "[[1 0] [1 1]]; [1 2]; [2 2]"},
	} {
		test := optest.Case{Op: c.op, Attrs: c.attrs, In: list(c.in), Code: status.InvalidArgument}
		if c.want != "" {
			test.Want, test.Code = list(c.want), status.OK
		}
		h.Check(test)
	}
}

func TestSerializingRoundTrips(t *testing.T) {
	h := optest.New(t, sparse.Register)
	matrix := list(a)
	matrix[1] = tensor.Vector("one", "", "three")
	for _, form := range []tensor.DType{tensor.String, tensor.Variant} {
		for _, op := range []string{"SerializeSparse", "SerializeManySparse"} {
			serialized := h.Do(op, attrs{"out_type": form}, matrix...)
			h.Check(optest.Case{Op: "DeserializeSparse", Attrs: attrs{"dtype": tensor.String}, In: serialized, Want: matrix},
				optest.Case{Op: "DeserializeSparse", Attrs: attrs{"dtype": tensor.Int32}, In: serialized, Code: status.InvalidArgument})
		}
	}
	h.Check(optest.Case{Op: "DeserializeManySparse", Attrs: attrs{"dtype": tensor.String}, In: h.Do("SerializeManySparse", nil, matrix...), Want: matrix})
}

func TestCrosses(t *testing.T) {
	h := optest.New(t, sparse.Register)
	in := append(list("[[1 0] [1 1]]; [7 8]; [2 2]"), tensor.Of([]string{"a", "b", "c", "d"}, 2, 2))
	columns := func(extra attrs) attrs {
		extra["N"], extra["sparse_types"], extra["dense_types"] = 1, []tensor.DType{tensor.Int64}, []tensor.DType{tensor.String}
		return extra
	}
	places := list("[[1 0] [1 1] [1 2] [1 3]]; [2 4]")
	h.Check(optest.Case{
		Op: "SparseCrossV2", Attrs: columns(attrs{}), In: append(in[:4:4], tensor.Scalar("-")),
		Want: ts{places[0], tensor.Vector("7-c", "7-d", "8-c", "8-d"), places[1]},
	}, optest.Case{
		Op: "SparseCross", In: in, Want: ts{places[0], tensor.Vector("7_X_c", "7_X_d", "8_X_c", "8_X_d"), places[1]},
		Attrs: columns(attrs{"hashed_output": false, "num_buckets": 0, "hash_key": 0, "out_type": tensor.String, "internal_type": tensor.String}),
	})

	// A single column's bucket is its hash.
	single := attrs{"N": 0, "sparse_types": []tensor.DType{}, "dense_types": []tensor.DType{tensor.String}}
	for strong, hash := range map[bool]uint64{false: farm.Fingerprint64([]byte("a")), true: siphash.Hash(3, 4, []byte("a"))} {
		h.Check(optest.Case{
			Op: "SparseCrossHashed", Attrs: single, Want: ts{nil, tensor.Vector(int64(hash % 1000)), nil},
			In: ts{tensor.Of([]string{"a"}, 1, 1), tensor.Scalar[int64](1000), tensor.Scalar(strong), tensor.Vector[int64](3, 4)},
		})
	}
}
