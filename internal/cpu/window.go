package cpu

import (
	"math"
	"unsafe"
)

// The window kernels. The first three read one column per tap and so suit any
// window; the others are depthwise convolutions of a fixed width and stride.
const (
	windowMax = iota
	windowMean
	windowAny
	window3Stride1
	window3Stride2
	window5Stride1
	window5Stride2
	window7Stride1
	window7Stride2
	windowKernels
)

const (
	// A window kernel computes a block of blockPixels neighbouring outputs at a time.
	// In the block's mask, bit x says that input column x is not padding, and bit
	// outputBit+p says that output p exists.
	blockPixels = 7
	outputBit   = 24
	// maxWindowFloats bounds what one call reads, if one block is not more.
	maxWindowFloats = 1 << 19
)

// A windowTap locates a row of the window, or one cell of it, in the input and the weights.
type windowTap struct{ in, weights int }

// windowArgs asks for some blocks of one line of output. All distances are in floats.
type windowArgs struct {
	in, out       *float32
	weights, bias *float32 // bias is optional
	taps          *windowTap
	masks         *int // one for each block

	tapCount, blocks, channels int
	inStep, outStep            int // between columns
	inBlockStep, outBlockStep  int
	weightStep                 int // between the weights of one vector of channels and the next
	clamp                      int
	lo, hi                     float32
	count                      float32 // what windowMean divides by

	blocksLeft int // the assembly's own
}

// windowShape returns how many columns a kernel reads per tap, and its stride.
func windowShape(kernel int) (width, stride int) {
	if kernel <= windowAny {
		return 1, 1
	}
	return 3 + (kernel-window3Stride1)&^1, 1 + (kernel-window3Stride1)&1
}

// window computes a block for each of the masks. It changes the taps.
func (k *isa) window(kernel int, args windowArgs, taps []windowTap, masks []int) {
	width, stride := windowShape(kernel)
	args.taps, args.tapCount = &taps[0], len(taps)
	args.inBlockStep, args.outBlockStep = blockPixels*stride*args.inStep, blockPixels*args.outStep
	most := max(1, maxWindowFloats/work(blockPixels, width, len(taps), args.channels))
	for {
		args.masks, args.blocks = &masks[0], min(most, len(masks))
		if k.windowCode == nil {
			windowGo(kernel, k.lanes, &args)
		} else {
			call(k.windowCode[kernel], unsafe.Pointer(&args), kernel != windowMax)
		}
		if masks = masks[args.blocks:]; len(masks) == 0 {
			return
		}
		args.out = offset(args.out, most*args.outBlockStep)
		for i := range taps {
			taps[i].in += most * args.inBlockStep
		}
	}
}

// windowGo is the twin of the window kernels.
func windowGo(kernel, lanes int, args *windowArgs) {
	width, stride := windowShape(kernel)
	for block, mask := range unsafe.Slice(args.masks, args.blocks) {
		for p := 0; p < blockPixels && mask>>(outputBit+p)&1 != 0; p++ {
			sums := view(args.out, block*args.outBlockStep+p*args.outStep, args.channels)
			args.start(kernel, sums)
			for _, tap := range unsafe.Slice(args.taps, args.tapCount) {
				for kx := range width {
					if x := p*stride + kx; mask>>x&1 != 0 {
						in := view(args.in, block*args.inBlockStep+tap.in+x*args.inStep, len(sums))
						args.accumulate(kernel, lanes, sums, in, tap.weights+kx*lanes)
					}
				}
			}
			for c, sum := range sums {
				if kernel == windowMean {
					sum /= args.count
				}
				sums[c] = finishValue(sum, args.clamp, args.lo, args.hi)
			}
		}
	}
}

func (args *windowArgs) start(kernel int, sums []float32) {
	clear(sums)
	if kernel >= windowAny {
		copy(sums, view(args.bias, 0, len(sums)))
	}
	for c := 0; c < len(sums) && kernel == windowMax; c++ {
		sums[c] = -math.MaxFloat32
	}
}

func (args *windowArgs) accumulate(kernel, lanes int, sums, in []float32, weights int) {
	switch kernel {
	case windowMax:
		for c, x := range in[:len(sums)] {
			if x > sums[c] {
				sums[c] = x
			}
		}
	case windowMean:
		binaryGo(OpAdd, sums, sums, in)
	default:
		for c := 0; c < len(sums); c += lanes {
			for i, w := range view(args.weights, weights, min(lanes, len(sums)-c)) {
				sums[c+i] += w * in[c+i]
			}
			weights += args.weightStep
		}
	}
}
