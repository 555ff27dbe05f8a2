package nn

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/ops/window"
)

// A depthwise convolution is taken a tap at a time along each output
// row, which turns it into element-wise products of long vectors.

// eachRun visits the runs of the output rows [lo, hi), with room for as many elements as the run has outputs.
func (v *convolution[T]) eachRun(lo, hi int, visit func(r window.Run, room []T)) {
	room, memory := borrow[T](v.Axes[2].Out * v.filters)
	defer memory.release()
	for row := lo; row < hi && !v.team.Cancelled(); row++ {
		v.Runs(row, row+1, func(r window.Run) {
			if !v.team.Cancelled() {
				visit(r, room[:r.Len*v.filters])
			}
		})
	}
}

// inputsOf returns the input element behind each output element of a run.
func (v *convolution[T]) inputsOf(r window.Run, room []T) []T {
	multiplier := v.filters / v.Channels
	if r.Stride == 1 && multiplier == 1 {
		return v.x[r.In*v.Channels:][:len(room)]
	}
	for i := range r.Len {
		pixel, dst := v.x[(r.In+i*r.Stride)*v.Channels:][:v.Channels], room[i*v.filters:]
		if multiplier == 1 {
			copy(dst, pixel)
			continue
		}
		for channel, x := range pixel {
			fill(dst[channel*multiplier:][:multiplier], x)
		}
	}
	return room
}

func (v *convolution[T]) tap(weights []T, r window.Run) []T {
	return weights[r.Tap*v.filters:][:v.filters]
}

func (v convolution[T]) depthwiseForward() {
	rowLen := v.Axes[2].Out * v.filters
	v.team.For(v.Rows(), v.cost(v.Axes[2].Out), func(lo, hi int) {
		clear(v.y[lo*rowLen : hi*rowLen])
		v.eachRun(lo, hi, func(r window.Run, room []T) {
			mulAddRows(room, v.inputsOf(r, room), v.tap(v.w, r), nil)
			addTo(v.y[r.Out*v.filters:][:len(room)], room)
		})
	})
}

func (v convolution[T]) depthwiseInputGrad() {
	if v.mirroredDepthwise() {
		return
	}
	imageLen, rows, multiplier := v.InPixels()*v.Channels, v.Rows()/v.Batch, v.filters/v.Channels
	v.team.For(v.Batch, v.cost(v.OutPixels()), func(lo, hi int) {
		clear(v.x[lo*imageLen : hi*imageLen])
		v.eachRun(lo*rows, hi*rows, func(r window.Run, room []T) {
			mulAddRows(room, v.y[r.Out*v.filters:], v.tap(v.w, r), nil)
			for i := 0; multiplier > 1 && i < r.Len*v.Channels; i++ {
				room[i] = sum(room[i*multiplier:][:multiplier])
			}
			for i := range r.Len {
				addTo(v.x[(r.In+i*r.Stride)*v.Channels:][:v.Channels], room[i*v.Channels:])
			}
		})
	})
}

// mirroredDepthwise computes the input's gradient as a convolution with
// the filter turned round, if it is one, and reports whether it did.
func (v *convolution[T]) mirroredDepthwise() bool {
	const mostTaps = 1 << 10 // packing pads each to a whole vector, and a row cannot be interrupted
	weights, ok := asFloat32(v.w)
	h, w := &v.Axes[1], &v.Axes[2]
	down, across := (h.Size-1)*h.Dilation, (w.Size-1)*w.Dilation
	g := cpu.Geometry{
		N: v.planes().N, H: h.Out, W: w.Out,
		PadTop: down - h.Before, PadBottom: down - h.After, PadLeft: across - w.Before, PadRight: across - w.After,
	}
	if !ok || h.Size*w.Size > mostTaps || !v.planar() || v.filters != v.Channels || max(h.Stride, w.Stride) > 1 || min(g.PadTop, g.PadBottom, g.PadLeft, g.PadRight) < 0 {
		return false
	}
	turned, memory := borrow[float32](len(weights))
	defer memory.release()
	for at := 0; at < len(weights); at += v.Channels {
		copy(turned[len(weights)-at-v.Channels:], weights[at:at+v.Channels])
	}
	cpu.Depthwise(v.team, cpu.PackDepthwise(turned, v.Window(), v.Channels, 1, nil), floats(v.y), g, floats(v.x), nil, nil)
	return true
}

func (v convolution[T]) depthwiseFilterGrad() {
	cost := v.cost(v.Batch * v.OutPixels())
	shards := max(min(cost/smallWork, v.Rows(), maxShards), 1)
	sumShards(v.team, v.w, shards, cost/shards, func(shard int, partial []T) {
		sums, memory := borrow[T](v.filters)
		defer memory.release()
		lo, hi := share(v.Rows(), shards, shard)
		v.eachRun(lo, hi, func(r window.Run, room []T) {
			mul(room, v.inputsOf(r, room), v.y[r.Out*v.filters:])
			columnSums(sums, room)
			addTo(v.tap(partial, r), sums)
		})
	})
}
