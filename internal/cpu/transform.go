package cpu

import "unsafe"

// The transforms of Winograd's F(2,3) and F(4,3).
const (
	winogradFilter2 = iota
	winogradInput2
	winogradOutput2
	winogradFilter4
	winogradInput4
	winogradOutput4
	winogradKernels
)

const (
	maxPoints    = 36
	winogradTemp = maxPoints * maxLanes
)

// winogradArgs asks for one square tile to be transformed, for each of some
// channels. The tables point at the pixels, row by row.
type winogradArgs struct {
	src, dst [maxPoints]*float32
	temp     *float32 // winogradTemp floats
	channels int

	// Only the output transforms have an epilogue.
	addend [16]*float32 // absent if the first is nil
	bias   *float32
	clamp  int
	lo, hi float32
}

func (k *isa) transform(kernel int, args *winogradArgs) {
	if k.winogradCode == nil {
		transformGo(kernel, args)
		return
	}
	call(k.winogradCode[kernel], unsafe.Pointer(args), true)
}

// F(4,3) interpolates at 0, ±near, ±far and infinity.
const (
	near, far   = 0.625, 1.5
	near2, far2 = near * near, far * far
	nearScale   = 1 / (2 * near2 * (near2 - far2))
	farScale    = 1 / (2 * far2 * (far2 - near2))
)

// winogradMatrices holds the matrix M of each transform, which takes X to M·X·Mᵀ.
var winogradMatrices = [winogradKernels][][]float32{
	winogradFilter2: {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
	winogradInput2:  {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
	winogradOutput2: {{1, 1, 1, 0}, {0, 1, -1, 1}},
	winogradFilter4: {
		{1 / (near2 * far2), 0, 0},
		{nearScale, nearScale * near, nearScale * near2},
		{nearScale, -nearScale * near, nearScale * near2},
		{farScale, farScale * far, farScale * far2},
		{farScale, -farScale * far, farScale * far2},
		{0, 0, 1},
	},
	winogradInput4: {
		{near2 * far2, 0, -near2 - far2, 0, 1, 0},
		{0, -near * far2, -far2, near, 1, 0},
		{0, near * far2, -far2, -near, 1, 0},
		{0, -far * near2, -near2, far, 1, 0},
		{0, far * near2, -near2, -far, 1, 0},
		{0, near2 * far2, 0, -near2 - far2, 0, 1},
	},
	winogradOutput4: {
		{1, 1, 1, 1, 1, 0},
		{0, near, -near, far, -far, 0},
		{0, near2, near2, far2, far2, 0},
		{0, near * near2, -near * near2, far * far2, -far * far2, 1},
	},
}

// transformGo is the twin of the transforms.
func transformGo(kernel int, args *winogradArgs) {
	matrix := winogradMatrices[kernel]
	in, out := len(matrix[0]), len(matrix)
	for c := 0; c < args.channels; c += maxLanes {
		n := min(maxLanes, args.channels-c)
		for y, down := range matrix {
			var line [6][maxLanes]float32
			for i, weight := range down {
				for x := 0; x < in && weight != 0; x++ {
					addScaled(line[x][:], weight, view(args.src[i*in+x], c, n))
				}
			}
			for x, across := range matrix {
				var sums [maxLanes]float32
				for i, weight := range across {
					if weight != 0 {
						addScaled(sums[:], weight, line[i][:n])
					}
				}
				if kernel == winogradOutput2 || kernel == winogradOutput4 {
					args.finish(sums[:n], y*out+x, c)
				}
				copy(view(args.dst[y*out+x], c, n), sums[:])
			}
		}
	}
}

func (args *winogradArgs) finish(sums []float32, pixel, channel int) {
	addScaled(sums, 1, view(args.bias, channel, len(sums)))
	if args.addend[0] != nil {
		addScaled(sums, 1, view(args.addend[pixel], channel, len(sums)))
	}
	for i, sum := range sums {
		sums[i] = finishValue(sum, args.clamp, args.lo, args.hi)
	}
}

func addScaled(dst []float32, weight float32, src []float32) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] += weight * x
	}
}
