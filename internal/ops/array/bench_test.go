package array_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/array"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func BenchmarkOps(b *testing.B) {
	floats := func(dims ...int) *tensor.Tensor { // written, so that the pages are real
		return tensor.Of(slices.Repeat([]float32{1}, tensor.MulDims(dims...)), dims...)
	}
	for _, scale := range []int{1, 10} {
		rows := make([]int64, 128*scale)
		for i := range rows {
			rows[i] = int64(i * 7919 % 100000)
		}
		image := floats(scale, 56, 56, 64)
		for _, c := range []struct {
			name, op string
			attrs    attrs
			in       ts
		}{
			{"embedding", "GatherV2", nil, ts{floats(100000, 32), tensor.Vector(rows...), parse("0")}},
			{"column", "StridedSlice", attrs{"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2},
				append(ts{floats(128*scale, 26)}, list("[0 3]", "[0 4]", "[1 1]")...)},
			{"pack", "Pack", attrs{"axis": 1}, slices.Repeat(ts{floats(128*scale, 32)}, 26)},
			{"concat", "ConcatV2", nil, ts{image, floats(scale, 56, 56, 32), parse("3")}},
			{"split", "Split", attrs{"num_split": 2}, ts{parse("3"), image}},
			{"slice", "Slice", nil, ts{image, parse("[0 1 1 0]"), parse("[-1 54 54 -1]")}},
			{"channels", "Transpose", nil, ts{image, parse("[0 3 1 2]")}},
			{"rgb", "Transpose", nil, ts{floats(scale, 3, 224, 224), parse("[0 2 3 1]")}},
			{"heads", "Transpose", nil, ts{floats(scale, 128, 12, 64), parse("[0 2 1 3]")}},
			{"pad", "Pad", nil, ts{image, parse("[[0 0] [1 1] [1 1] [0 0]]")}},
			{"tile", "Tile", nil, ts{floats(scale, 56, 56, 1), parse("[1 1 1 64]")}},
			{"shuffle", "DepthToSpace", attrs{"block_size": 2}, ts{image}},
			{"shuffle-rgb", "DepthToSpace", attrs{"block_size": 4}, ts{floats(scale, 64, 64, 48)}},
		} {
			b.Run(fmt.Sprintf("%s/%dx", c.name, scale), func(b *testing.B) {
				optest.New(b, array.Register).Bench(b, c.op, c.attrs, c.in...)
			})
		}
	}
}
