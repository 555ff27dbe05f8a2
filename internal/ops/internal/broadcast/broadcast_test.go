package broadcast_test

import (
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/internal/broadcast"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// source finds an output element in an operand by its coordinates.
func source(i int, out, in tensor.Shape) (offset int) {
	strides := in.Strides()
	for back := 1; back <= len(in); back++ {
		size := out[len(out)-back]
		offset += i % size % in[len(in)-back] * strides[len(in)-back]
		i /= size
	}
	return offset
}

func TestRunsCoverAnyRange(t *testing.T) {
	out := tensor.Shape{2, 3, 1, 4, 2}
	shapes := []tensor.Shape{{}, {2}, {4, 1}, {3, 1, 1, 2}, {2, 1, 1, 4, 1}, out}
	for _, a := range shapes {
		for _, b := range shapes {
			plan := broadcast.New(nil, out, a, b)
			for lo := range out.Len() {
				next, hi := lo, min(lo+19, out.Len())
				plan.Runs(lo, hi, func(at, n int, from broadcast.Offsets) {
					for i := range n {
						for k, in := range []tensor.Shape{a, b} {
							if got := from[k] + i*plan.Steps()[k]; at+i != next || got != source(next, out, in) {
								t.Fatalf("%v and %v: element %d of operand %d is at %d", a, b, next, k, got)
							}
						}
						next++
					}
				})
				if next != hi {
					t.Fatalf("%v and %v: [%d, %d) ended at %d", a, b, lo, hi, next)
				}
			}
		}
	}
}

func TestExpand(t *testing.T) {
	got := make([]int, 8)
	broadcast.Expand(got, tensor.Shape{2, 2, 2}, []int{1, 2}, tensor.Shape{2, 1})
	if want := []int{1, 1, 2, 2, 1, 1, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
