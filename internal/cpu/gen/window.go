package main

import (
	"fmt"
	"math"
)

const (
	blockPixels = 7  // outputs computed together
	outputBit   = 24 // where a block's mask starts to list its outputs
	tapBytes    = 16 // the size of a windowTap
)

// A window is a kernel that slides over a row of pixels, each channel on its own.
type window struct {
	*builder
	op            opcode // opVFMA for a convolution; opVMaxNumber or opVAdd for a pool
	width, stride int
}

func writeWindows(f *file) {
	add := func(name string, index any, w window) {
		f.kernel(name, slot("Window", index), "windowArgs", func(b *builder) {
			w.builder = b
			w.kernel()
		})
	}
	add("maxPool", "windowMax", window{op: opVMaxNumber, width: 1, stride: 1})
	add("avgPool", "windowMean", window{op: opVAdd, width: 1, stride: 1})
	add("depthwise", "windowAny", window{op: opVFMA, width: 1, stride: 1})
	for _, width := range []int{3, 5, 7} {
		for _, stride := range []int{1, 2} {
			name := fmt.Sprintf("%dStride%d", width, stride)
			add("depthwise"+name, "window"+name, window{op: opVFMA, width: width, stride: stride})
		}
	}
	f.table("Window", "windowKernels")
}

func (w window) kernel() {
	w.prepareSweep("channels")
	in, out, masks, inStep := w.get("in"), w.get("out"), w.get("masks"), w.bytes("inStep")
	w.repeatSlowly("blocks", func() {
		mask, weights := w.load(at(masks, 0)), w.get("weights")
		w.sweep("channels", 1, func(s span) {
			sums := w.start(s)
			tap := w.get("taps")
			w.repeat("tapCount", func() {
				w.accumulate(s, sums, tap, weights, in, inStep, mask)
				w.addImm(tap, tapBytes)
			})
			w.store(s, sums, out, mask)
			w.advance(weights, w.get("weightStep"))
		})
		w.addImm(masks, 8)
		w.advance(in, w.get("inBlockStep"))
		w.advance(out, w.get("outBlockStep"))
	})
}

func (w window) start(s span) vec {
	first := 0.0
	if w.op == opVMaxNumber {
		first = -math.MaxFloat32
	}
	sums := w.filled(1, first)
	if w.op == opVFMA {
		w.ifSet("bias", func(bias *reg) { w.readInto(sums, s, bias) })
	}
	return append(sums, w.into(newVec(blockPixels-1), opVMove, 0, sums)...)
}

// accumulate takes in one row of the window. Each input column is loaded once and
// used for every output that it touches; the mask skips those in the padding.
func (w window) accumulate(s span, sums vec, tap, weights, in, inStep, mask *reg) {
	var filter vec
	if w.op == opVFMA {
		filter = w.read(span{size: w.width}, w.index(weights, w.load(at(tap, 8))))
	}
	column := w.index(w.index(in, w.load(at(tap, 0))), s.index)
	for x := range (blockPixels-1)*w.stride + w.width {
		if x > 0 {
			w.addReg(column, inStep)
		}
		w.ifBit(mask, x, func() {
			value := w.read(span{size: 1, partial: s.partial}, column)
			for p := range sums {
				k, sum := x-p*w.stride, sums[p:p+1]
				switch {
				case k < 0 || k >= w.width:
				case w.op == opVFMA:
					w.into(sum, opVFMA, 0, value, filter[k:k+1], sum)
				case w.op == opVMaxNumber:
					w.into(sum, w.op, 0, value, sum)
				default:
					w.into(sum, w.op, 0, sum, value)
				}
			}
		})
	}
}

func (w window) store(s span, sums vec, out, mask *reg) {
	if w.op == opVAdd {
		w.into(sums, opVDiv, 0, sums, w.param("count"))
	}
	if w.op == opVFMA {
		w.clampIfAsked(sums)
	}
	pixel, step, done := w.index(out, s.index), w.bytes("outStep"), w.newLabel("stored")
	for p := range sums {
		if p > 0 {
			w.emit(instr{op: opJumpIfBitClear, src: []*reg{mask}, imm: outputBit + p, label: done})
			w.addReg(pixel, step)
		}
		w.write(span{size: 1, partial: s.partial}, pixel, sums[p:])
	}
	w.place(done)
}
