package layout

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func counting[T tensor.Real](dims ...int) *tensor.Tensor {
	values := make([]T, tensor.MulDims(dims...))
	for i := range values {
		values[i] = T(i)
	}
	return tensor.Of(values, dims...)
}

func TestTransposeAgreesWithIndexArithmetic(t *testing.T) {
	random, team := rand.New(rand.NewPCG(1, 2)), cpu.NewTeam(2)
	shapes := []tensor.Shape{{}, {0, 3}, {5, 1, 7}, {37, 53}, {3, 70, 33, 19}, {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, {70000}}
	for _, dims := range slices.Repeat(shapes, 6) {
		perm, strides := random.Perm(len(dims)), dims.Strides()
		for _, src := range []*tensor.Tensor{counting[int32](dims...), counting[int64](dims...)} {
			dst := tensor.Zeros(src.DType(), dims)
			Transpose(team, dst, src, dims, perm)
			for i, got := range tensor.Ints(dst) {
				want := 0
				for k, rest := len(perm)-1, i; k >= 0; k-- {
					want, rest = want+rest%dims[perm[k]]*strides[perm[k]], rest/dims[perm[k]]
				}
				if got != want {
					t.Fatalf("%v by %v: element %d is %d, want %d", dims, perm, i, got, want)
				}
			}
		}
	}
}

func TestSplitUndoesJoin(t *testing.T) {
	team := cpu.NewTeam(2)
	for _, size := range [][2]int{{1, 50000}, {3, 9000}, {4000, 20}, {2, 2}} {
		rows, width := size[0], size[1]
		parts := []*tensor.Tensor{counting[int32](rows, width), counting[int32](rows, 0), counting[int32](rows, 1)}
		whole := tensor.Zeros(tensor.Int32, tensor.Shape{rows, width + 1})
		Join(team, whole, parts, rows)
		for i, got := range tensor.Ints(whole) {
			if row, col := i/(width+1), i%(width+1); col < width && got != row*width+col || col == width && got != row {
				t.Fatalf("%v: element %d is %d", size, i, got)
			}
		}
		var back []*tensor.Tensor
		for _, part := range parts {
			back = append(back, tensor.Zeros(tensor.Int32, part.Shape()))
		}
		Split(team, back, whole, rows)
		for i := range parts {
			if !slices.Equal(back[i].Bytes(), parts[i].Bytes()) {
				t.Errorf("%v: part %d differs", size, i)
			}
		}
	}
}

func TestResolveKeepsSymbols(t *testing.T) {
	const symbol = -5
	// x[:, 2, newaxis, ..., 7:1:-2]
	spec := Spec{Masks{Begin: 1, End: 1, Shrink: 2, NewAxis: 4, Ellipsis: 8}, 5, []int{0, 2, 0, 0, 7}, []int{0, 3, 0, 0, 1}, []int{1, 1, 1, 1, -2}}
	slice, err := spec.Resolve(Slice{}, tensor.Shape{symbol, 4, 6, 9})
	if want := (tensor.Shape{symbol, 1, 6, 3}); err != nil || !slice.Shape.Equal(want) || slice.Ranges[3] != (Range{7, -2, 3}) {
		t.Errorf("got %v, %v", slice, err)
	}
}

func TestScatterCombines(t *testing.T) {
	for how, want := range map[Combiner][]int{
		Assign: {24, 3}, Add: {24, 29}, Sub: {24, 19}, Mul: {24, 144}, Div: {24, 4}, Min: {24, 2}, Max: {24, 24},
	} {
		dst := tensor.Vector[int16](24, 24)
		if err := Scatter(how, dst, tensor.Vector[int16](2, 9, 3), []int{1, Skip, 1}, 1); err != nil || !slices.Equal(tensor.Ints(dst), want) {
			t.Errorf("combiner %d: got %v (%v), want %v", how, dst, err, want)
		}
	}
	if Scatter(Div, tensor.Vector[int8](1), tensor.Vector[int8](0), []int{0}, 1) == nil {
		t.Error("a division by zero passed")
	}
}

func TestCopyInterleavesFewLongRows(t *testing.T) {
	const rows, cols = 3, 1000
	dst := tensor.Zeros(tensor.Int16, tensor.Shape{cols, rows})
	Transpose(nil, dst, counting[int16](rows, cols), tensor.Shape{rows, cols}, []int{1, 0})
	for i, got := range tensor.Ints(dst) {
		if want := i%rows*cols + i/rows; got != want {
			t.Fatalf("element %d is %d, want %d", i, got, want)
		}
	}
}
