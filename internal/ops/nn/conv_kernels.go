package nn

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/window"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// bandLen is how many elements of patches are made at a time, to stay in the second cache.
	bandLen = 1 << 17
	// minBandRows keeps the products of a large filter efficient, within maxBandLen elements.
	minBandRows = 256
	maxBandLen  = 1 << 22
	// maxShardedFilter is the most weights of which a gradient keeps partial sums.
	maxShardedFilter = 2 * bandLen
)

// convolution is a convolution's three tensors. In a gradient, y and the result hold gradients.
// Unless package cpu has a routine for it, each group is a product with a matrix of patches.
type convolution[T tensor.Real] struct {
	convSizes
	team    *cpu.Team
	x, w, y []T
}

func newConvolution[T tensor.Real](c *kernel.Context, v convSizes, x, w, y *tensor.Tensor) convolution[T] {
	return convolution[T]{v, c.Team, tensor.Data[T](x), tensor.Data[T](w), tensor.Data[T](y)}
}

// planar reports whether the window has no extent in depth, so that planes are images of their own.
func (v *convSizes) planar() bool { return isPoint(&v.Axes[0]) }

// planes is the geometry of a planar convolution.
func (v *convSizes) planes() cpu.Geometry {
	g := v.Geometry()
	g.N *= v.Axes[0].In
	return g
}

func isPoint(a *window.Axis) bool { return a.Size == 1 && a.Stride == 1 && a.Before+a.After == 0 }

// pointwise reports whether the input is its own matrix of patches.
func (v *convSizes) pointwise() bool { return v.planar() && isPoint(&v.Axes[1]) && isPoint(&v.Axes[2]) }

// depthwise reports whether there are several channels, each a group of its own.
func (v *convSizes) depthwise() bool { return v.groups > 1 && v.groups == v.Channels }

// worthPacking reports whether there are enough pixels to repay packing the filter for one use.
func (v *convSizes) worthPacking() bool { return v.Batch*v.OutPixels() > v.Channels }

// group returns a group's input channels and output channels, and the length of its patches.
func (v *convSizes) group() (in, out, patch int) {
	in = v.Channels / v.groups
	return in, v.filters / v.groups, v.Taps() * in
}

// bandRows returns how many output pixels to take at a time.
func (v *convSizes) bandRows() int {
	_, _, patch := v.group()
	return min(max(bandLen/patch, min(minBandRows, maxBandLen/patch), 1), v.Batch*v.OutPixels())
}

// cost estimates the work for some output pixels, in the units of Team.For.
func (v *convSizes) cost(pixels int) int {
	_, _, patch := v.group()
	const productsPerCycle = 8
	return int(min(float64(pixels)*float64(patch)*float64(v.filters/productsPerCycle+1), 1<<30))
}

// scratch estimates the floats taken for patches, a packed filter or its partial sums, and a padded or repeated input.
func (v *convSizes) scratch(team *cpu.Team, result convPart, filter *tensor.Tensor) int {
	fast := filter.DType() == tensor.Float32 && v.planar()
	switch {
	case v.depthwise() && result == convFilter:
		return min(v.Rows(), maxShards) * filter.Footprint() / 4
	case v.depthwise() && result == convOutput && fast:
		return cpu.PackedFloats(filter.Shape()) + cpu.DepthwiseScratch(v.planes(), v.Channels, v.filters/v.Channels)
	case v.depthwise(), v.pointwise() && v.groups == 1 && result != convFilter:
		return 0
	case fast && v.worthPacking() && result == convOutput:
		return cpu.PackedFloats(filter.Shape()) + cpu.ConvScratch(team, v.Window(), v.planes(), v.Channels)
	case fast && v.worthPacking() && result == convInput && v.groups == 1:
		return cpu.PackedFloats(filter.Shape()) + cpu.TransposedScratch(v.Window(), v.planes(), v.filters)
	}
	_, _, patch := v.group()
	rows := min(v.bandRows()*team.Threads(), v.Batch*v.OutPixels())
	patches := rows * patch * filter.DType().Size() / 4
	if result != convFilter || filter.Len() > maxShardedFilter {
		return patches
	}
	partials := maxShards * filter.Footprint() / 4
	if v.readsInPlace() && v.Padded() {
		g := v.planes()
		return partials + max(patches, g.N*(g.PadTop+g.H+g.PadBottom)*(g.PadLeft+g.W+g.PadRight)*v.Channels)
	}
	return partials + patches
}

// eachBand visits every group for the output pixels [lo, hi), a band at a time, with room for its patches.
func (v *convolution[T]) eachBand(lo, hi int, visit func(group, lo, hi int, room []T)) {
	_, _, patch := v.group()
	step := v.bandRows()
	room, memory := borrow[T](step * patch)
	defer memory.release()
	for ; lo < hi && !v.team.Cancelled(); lo += step {
		for group := range v.groups {
			visit(group, lo, min(lo+step, hi), room)
		}
	}
}

// patches returns a group's patches for the output pixels [lo, hi).
func (v *convolution[T]) patches(group, lo, hi int, room []T) matrix[T] {
	in, _, patch := v.group()
	if v.pointwise() {
		return rowsOf(v.x[lo*v.Channels+group*in:], v.Channels)
	}
	window.Patches(&v.Frame, room, v.x[group*in:], lo, hi, in, v.Channels)
	return rowsOf(room, patch)
}

func convForward[T tensor.Real](c *kernel.Context, sizes convSizes, x, w, y *tensor.Tensor) {
	v := newConvolution[T](c, sizes, x, w, y)
	weights, fast := asFloat32(v.w)
	switch fast = fast && v.planar(); {
	case fast && v.depthwise():
		filter := cpu.PackDepthwise(weights, v.Window(), v.Channels, v.filters/v.Channels, nil)
		cpu.Depthwise(c.Team, filter, floats(v.x), v.planes(), floats(v.y), nil, nil)
	case v.depthwise():
		v.depthwiseForward()
	case v.pointwise() && v.groups == 1:
		multiply(c.Team, len(v.y)/v.filters, v.filters, v.Channels, rowsOf(v.x, v.Channels), rowsOf(v.w, v.filters), rowsOf(v.y, v.filters), false)
	case fast && v.worthPacking():
		g := v.planes()
		spec := cpu.FilterSpec{Window: v.Window(), In: v.Channels, Out: v.filters, Groups: v.groups, HintN: g.N, HintH: g.H, HintW: g.W}
		cpu.Conv2D(c.Team, cpu.PackFilter(c.Team, weights, spec, nil), floats(v.x), g, floats(v.y), nil)
	default:
		v.forward()
	}
}

func (v convolution[T]) forward() {
	_, out, patch := v.group()
	pixels, step := v.Batch*v.OutPixels(), v.bandRows()
	v.team.For((pixels+step-1)/step, v.cost(step), func(first, end int) {
		v.eachBand(first*step, min(end*step, pixels), func(group, lo, hi int, room []T) {
			multiply(v.team, hi-lo, out, patch, v.patches(group, lo, hi, room),
				rowsOf(v.w[group*out:], v.filters), rowsOf(v.y[lo*v.filters+group*out:], v.filters), false)
		})
	})
}

func convInputGrad[T tensor.Real](c *kernel.Context, sizes convSizes, x, w, y *tensor.Tensor) {
	v := newConvolution[T](c, sizes, x, w, y)
	weights, fast := asFloat32(v.w)
	switch {
	case v.depthwise():
		v.depthwiseInputGrad()
	case v.pointwise() && v.groups == 1:
		multiply(c.Team, len(v.y)/v.filters, v.Channels, v.filters,
			rowsOf(v.y, v.filters), rowsOf(v.w, v.filters).transpose(), rowsOf(v.x, v.Channels), false)
	case fast && v.planar() && v.groups == 1 && v.worthPacking():
		filter := cpu.PackTransposed(c.Team, weights, v.Window(), v.filters, v.Channels, nil)
		cpu.ConvTranspose(c.Team, filter, floats(v.y), v.planes(), floats(v.x), nil)
	default:
		v.inputGrad()
	}
}

func (v convolution[T]) inputGrad() {
	in, out, patch := v.group()
	imageLen, pixels := v.InPixels()*v.Channels, v.OutPixels()
	v.team.For(v.Batch, v.cost(pixels), func(first, end int) {
		clear(v.x[first*imageLen : end*imageLen])
		v.eachBand(first*pixels, end*pixels, func(group, lo, hi int, room []T) {
			multiply(v.team, hi-lo, patch, out, rowsOf(v.y[lo*v.filters+group*out:], v.filters),
				rowsOf(v.w[group*out:], v.filters).transpose(), rowsOf(room, patch), false)
			v.Spans(lo, hi, in, v.Channels, func(from, to, length int) { addTo(v.x[to+group*in:][:length], room[from:]) })
		})
	})
}

func convFilterGrad[T tensor.Real](c *kernel.Context, sizes convSizes, x, w, y *tensor.Tensor) {
	if v := newConvolution[T](c, sizes, x, w, y); v.depthwise() {
		v.depthwiseFilterGrad()
	} else {
		v.filterGrad()
	}
}

// filterGrad shares out the pixels if the filter is small. A large one's products are parallel themselves.
func (v convolution[T]) filterGrad() {
	_, out, patch := v.group()
	pixels := v.Batch * v.OutPixels()
	shards := min(pixels/minBandRows, v.cost(pixels)/smallWork, maxShards)
	if shards < 2 || len(v.w) > maxShardedFilter {
		shards = 1
	} else if dw, ok := asFloat32(v.w); ok && v.readsInPlace() {
		filterGradInPlace(v.team, v.convSizes, shards, floats(v.x), dw, floats(v.y))
		return
	}
	sumShards(v.team, v.w, shards, v.cost(pixels/shards), func(shard int, partial []T) {
		first, end := share(pixels, shards, shard)
		v.eachBand(first, end, func(group, lo, hi int, room []T) {
			multiply(v.team, patch, out, hi-lo, v.patches(group, lo, hi, room).transpose(),
				rowsOf(v.y[lo*v.filters+group*out:], v.filters), rowsOf(partial[group*out:], v.filters), true)
		})
	})
}
