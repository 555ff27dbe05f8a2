package math_test

import (
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	ops "github.com/runnel-ml/runnel/internal/ops/math"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func BenchmarkRegister(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		kernel.NewRegistry(ops.Register)
	}
}

func BenchmarkScalar(b *testing.B) {
	h := optest.New(b, ops.Register)
	b.Run("AddV2/int32", func(b *testing.B) { h.Bench(b, "AddV2", nil, integer(1), integer(2)) })
	b.Run("AddV2/float32", func(b *testing.B) { h.Bench(b, "AddV2", nil, number(1), number(2)) })
	b.Run("Less/int32", func(b *testing.B) { h.Bench(b, "Less", nil, integer(1), integer(2)) })
}

func BenchmarkOps(b *testing.B) {
	h := optest.New(b, ops.Register)
	for _, n := range []int{1, 10} {
		x, heads := pattern(n*128, 128), pattern(n, 128, 4, 32)
		ids := make([]int32, n*128)
		for i := range ids {
			ids[i] = int32(i / 8)
		}
		for _, c := range []struct {
			name, op string
			attrs    attrs
			inputs   ts
		}{
			{"same", "AddV2", nil, ts{x, x}},
			{"row", "Mul", nil, ts{x, pattern(128)}},
			{"column", "Mul", nil, ts{x, pattern(n*128, 1)}},
			{"channels", "Sub", nil, ts{pattern(n, 74, 74, 3), pattern(3)}},
			{"scalar", "Greater", nil, ts{x, number(0)}},
			{"same", "SelectV2", nil, ts{h.Do("Greater", nil, x, number(0))[0], x, x}},
			{"int32", "Cast", attrs{"DstT": tensor.Int32}, ts{x}},
			{"last", "Sum", nil, ts{x, integer(1)}},
			{"first", "Sum", nil, ts{x, integer(0)}},
			{"spatial", "Mean", nil, ts{pattern(n, 7, 7, 320), i32(1, 2)}},
			{"last", "ArgMax", nil, ts{x, integer(1)}},
			{"last", "Cumsum", nil, ts{x, integer(1)}},
			{"rows", "SegmentSum", nil, ts{x, i32(ids...)}},
			{"rows", "SparseSegmentSum", nil, ts{x, i32(ids...), i32(ids...)}},
			{"rows", "UnsortedSegmentSum", nil, ts{x, i32(ids...), integer(int32(n * 16))}},
			{"dense", "MatMul", nil, ts{x, pattern(128, 128)}},
			{"scores", "Einsum", attrs{"equation": "aecd,abcd->acbe"}, ts{heads, heads}},
		} {
			b.Run(fmt.Sprintf("%s/%s/%dx", c.op, c.name, n), func(b *testing.B) { h.Bench(b, c.op, c.attrs, c.inputs...) })
		}
	}
}
