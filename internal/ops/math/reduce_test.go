package math_test

import (
	"math"
	"slices"
	"testing"

	ops "github.com/runnel-ml/runnel/internal/ops/math"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestReductions(t *testing.T) {
	x, flags := f32(1, 5, 3, 4, 2, 6).Reshape(2, 3), bools(true, false, true, true).Reshape(2, 2)
	optest.New(t, ops.Register).Check(
		gives("Sum", nil, x, integer(-1), f32(9, 12)), gives("Prod", nil, x, integer(0), f32(4, 10, 18)),
		gives("Mean", attrs{"keep_dims": true}, x, i32(0, 1), f32(3.5).Reshape(1, 1)),
		gives("Mean", nil, tensor.Vector[int8](100, 100, 103), integer(0), tensor.Scalar[int8](101)),
		gives("Mean", nil, f32(), integer(0), number(nan)), gives("Mean", nil, i32(), integer(0), integer(0)),
		gives("Max", nil, f32(), integer(0), number(-inf)), gives("Max", nil, f32(1, nan), integer(0), number(nan)),
		gives("Min", nil, x, integer(0), f32(1, 2, 3)), gives("Min", nil, i32(), integer(0), integer(math.MaxInt32)),
		gives("EuclideanNorm", nil, c128(3, 4i), integer(0), tensor.Scalar[complex128](5)), gives("EuclideanNorm", nil, f32(-2), i32(), f32(2)),
		gives("All", nil, flags, integer(1), bools(false, true)), gives("Any", nil, flags, integer(0), bools(true, true)),
		refuses("Sum", nil, x, i32(1, -1)), refuses("Sum", nil, x, integer(2)),
		gives("ArgMax", nil, x, integer(0), i64(1, 0, 1)), gives("ArgMin", attrs{"output_type": tensor.Int32}, i32(3, 1, 1), integer(-1), integer(1)),
		refuses("ArgMax", nil, f32(), integer(0)),
		gives("Cumsum", nil, x, integer(0), f32(1, 5, 3, 5, 7, 9).Reshape(2, 3)),
		gives("Cumprod", attrs{"exclusive": true, "reverse": true}, i32(2, 3, 4), integer(0), i32(12, 4, 1)),
		gives("CumulativeLogsumexp", nil, f32(-inf, 0, 0), integer(0), f32(-inf, 0, math.Ln2)))
}

func TestReductionOverEverySetOfAxes(t *testing.T) {
	h := optest.New(t, ops.Register)
	for _, dims := range []tensor.Shape{{3, 2, 1, 4, 5}, {2, 530, 33}, {9, 4200}} {
		x := pattern(dims...)
		for set := range 1 << len(dims) {
			var axes []int32
			kept := dims.Clone()
			for axis := range dims {
				if set>>axis&1 != 0 {
					axes, kept[axis] = append(axes, int32(axis)), 1
				}
			}
			sums, greatest := tensor.Zeros(tensor.Float32, kept), tensor.Of(slices.Repeat([]float32{-inf}, kept.Len()), kept...)
			coordinates(dims, func(_ int, index []int) {
				*element(sums, index) += *element(x, index)
				*element(greatest, index) = max(*element(greatest, index), *element(x, index))
			})
			keep := attrs{"keep_dims": true}
			h.Check(gives("Sum", keep, x, i32(axes...), sums), gives("Max", keep, x, i32(axes...), greatest))
		}
	}
}

func TestLongSumsStayAccurate(t *testing.T) {
	tenths := f32(slices.Repeat([]float32{0.1}, 1<<21)...)
	rows, columns := gives("Mean", nil, tenths, integer(0), number(0.1)), gives("Mean", nil, tenths.Reshape(1<<20, 2), integer(0), f32(0.1, 0.1))
	rows.Tol, columns.Tol = 2e-6, 2e-6 // one running sum is off by 1e-3
	optest.New(t, ops.Register).Check(rows, columns)
}

func TestSegments(t *testing.T) {
	const most = math.MaxFloat32
	x, ids, mixed, three := f32(2, 4, 5), i32(0, 0, 2), i32(2, -1, 2), integer(3)
	h := optest.New(t, ops.Register)
	h.Check(
		gives("SegmentSum", nil, x, ids, f32(6, 0, 5)), gives("SegmentProd", nil, x, ids, f32(8, 1, 5)), gives("SegmentMean", nil, x, ids, f32(3, 0, 5)),
		gives("SegmentMax", nil, x, ids, f32(4, 0, 5)), gives("SegmentMin", nil, x, ids, f32(2, 0, 5)),
		gives("SegmentSumV2", nil, x, ids, integer(4), f32(6, 0, 5, 0)), gives("SegmentProdV2", nil, x, ids, three, f32(8, 1, 5)),
		gives("SegmentMaxV2", nil, x, ids, three, f32(4, -most, 5)), gives("SegmentMinV2", nil, x, ids, three, f32(2, most, 5)),
		refuses("SegmentSum", nil, x, i32(0, 2, 1)), refuses("SegmentSum", nil, x, i32(-1, 0, 0)), refuses("SegmentSumV2", nil, x, ids, integer(2)),
		refuses("SegmentSum", nil, f32(1), i64(math.MaxInt64)),
		gives("UnsortedSegmentSum", nil, x, mixed, three, f32(0, 0, 7)), gives("UnsortedSegmentProd", nil, x, mixed, three, f32(1, 1, 10)),
		gives("UnsortedSegmentMax", nil, x, mixed, three, f32(-most, -most, 5)), gives("UnsortedSegmentMin", nil, x, mixed, three, f32(most, most, 2)),
		refuses("UnsortedSegmentSum", nil, x, mixed, integer(2)))
	indices := i32(2, 0, 2)
	for op, by := range map[string]float32{"SparseSegmentSum": 1, "SparseSegmentMean": 2, "SparseSegmentSqrtN": math.Sqrt2} {
		h.Check(
			gives(op, nil, x, indices, ids, f32(7/by, 0, 5)), refuses(op, nil, x, i32(0, 3, 0), ids),
			gives(op+"WithNumSegments", nil, x, indices, ids, integer(4), f32(7/by, 0, 5, 0)),
			gives(op+"Grad", nil, x, indices, ids, three, f32(2/by, 0, 2/by+5)), refuses(op+"Grad", nil, x, indices, ids, integer(2)),
			optest.Case{Op: op + "GradV2", In: ts{x, indices, ids, three}, Want: ts{f32(2/by, 2/by+5), i32(0, 2)}})
	}
}

func TestCounts(t *testing.T) {
	values, none, three := i32(1, 1, 7, 0), f32(), integer(3)
	indices, dims, splits := i64(0, 0, 0, 1, 1, 0, 1, 1).Reshape(4, 2), i64(2, 2), i64(0, 2, 4)
	dense, sparse := f32(0, 2, 0, 1, 0, 0).Reshape(2, 3), ts{i64(0, 1, 1, 0, 1, 7).Reshape(3, 2), f32(2, 1, 1), i64(2, 8)}
	counting := attrs{"binary_output": false}
	optest.New(t, ops.Register).Check(
		gives("Bincount", nil, values, three, f32(1, 2, 4, 8), f32(8, 3, 0)), refuses("Bincount", nil, i32(-1), three, none),
		gives("DenseBincount", attrs{"binary_output": true}, values, three, none, f32(1, 1, 0)),
		gives("DenseBincount", nil, values.Reshape(2, 2), three, none, dense), refuses("DenseBincount", nil, values, three, f32(1)),
		gives("SparseBincount", nil, indices, values, dims, three, none, dense), refuses("SparseBincount", nil, indices, values, i64(1, 2), three, none),
		gives("RaggedBincount", nil, splits, values, three, none, dense), refuses("RaggedBincount", nil, i64(0, 5), values, three, none),
		optest.Case{Op: "DenseCountSparseOutput", Attrs: counting, In: ts{values.Reshape(2, 2), none}, Want: sparse},
		optest.Case{Op: "SparseCountSparseOutput", Attrs: counting, In: ts{indices, values, dims, none}, Want: sparse},
		optest.Case{Op: "RaggedCountSparseOutput", Attrs: counting, In: ts{splits, values, none}, Want: sparse},
		optest.Case{
			Op: "DenseCountSparseOutput", Attrs: attrs{"binary_output": true, "maxlength": 3}, In: ts{values, none},
			Want: ts{i64(0, 1).Reshape(2, 1), f32(1, 1), i64(3)},
		})
}
