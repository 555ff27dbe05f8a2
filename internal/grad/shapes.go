package grad

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Shapes are int32 vectors. Arithmetic on those that are known emits no op.

func (e emitter) int(n int) val { return e.constant(tensor.Scalar(int32(n))) }

func (e emitter) vector(values ...int) val {
	narrow := make([]int32, len(values))
	for i, n := range values {
		narrow[i] = int32(n)
	}
	return e.constant(tensor.Vector(narrow...))
}

// ints returns the elements of an integer value, and whether they are known.
func (v val) ints() ([]int, bool) {
	if !v.dtype().IsInteger() {
		return nil, false
	}
	if t := v.Constant(); t != nil {
		return tensor.Ints(t), true
	}
	return nil, false
}

func (v val) partial() tensor.Partial {
	if v.none() {
		return tensor.Partial{}
	}
	return v.Shape()
}

// knownDim returns a size, or a negative number. A negative axis counts from the end.
func (v val) knownDim(axis int) int {
	dims := v.partial().Dims
	if axis < 0 {
		axis += len(dims)
	}
	if axis < 0 || axis >= len(dims) {
		return tensor.Unknown
	}
	return dims[axis]
}

func (v val) shape() val {
	if p := v.partial(); p.Known() {
		return v.vector(p.Dims...)
	}
	return v.op("Shape", v)
}

func (v val) rank() val {
	if p := v.partial(); p.Ranked {
		return v.int(len(p.Dims))
	}
	return v.op("Rank", v)
}

func (v val) size() val {
	if p := v.partial(); p.Known() {
		return v.int(p.Dims.Len())
	}
	return v.op("Size", v)
}

func (v val) dim(axis int) val {
	if size := v.knownDim(axis); size >= 0 {
		return v.int(size)
	}
	return v.shape().at(axis)
}

// dimAlong is dim for an axis that is a value.
func (v val) dimAlong(axis val) val {
	if known, ok := axis.ints(); ok && len(known) == 1 {
		return v.dim(known[0])
	}
	return v.shape().gather(v.fromFront(axis).reshape(v.vector()))
}

// fromFront makes axes of v non-negative, and of type int32.
func (v val) fromFront(axes val) val {
	return axes.cast(tensor.Int32).apply("FloorMod", v.rank().apply("Maximum", v.int(1)))
}

// content returns what is known of the variable behind a handle.
func (v val) content() (tensor.DType, tensor.Partial) {
	if handle, ok := v.Value.(Handle); ok {
		return handle.Content()
	}
	return tensor.Invalid, tensor.Partial{}
}

// contentShape is shape, but looks through a handle to its variable.
func (v val) contentShape() val {
	if v.dtype() != tensor.Resource {
		return v.shape()
	}
	if _, p := v.content(); p.Known() {
		return v.vector(p.Dims...)
	}
	return v.op("VariableShape", v)
}

// at returns a row of v. A negative index counts from the end.
func (v val) at(i int) val {
	if known, ok := v.shapeElements(); ok && i >= -len(known) && i < len(known) {
		return v.int(known[(i+len(known))%len(known)])
	}
	return v.opWith("StridedSlice", attrs{"shrink_axis_mask": 1}, v, v.vector(i), v.vector(i+1), v.vector(1))
}

// shapeElements is ints for an int32 vector alone.
func (v val) shapeElements() ([]int, bool) {
	if v.dtype() != tensor.Int32 || len(v.partial().Dims) != 1 {
		return nil, false
	}
	return v.ints()
}

// end is a bound beyond any axis.
const end = 1<<31 - 1

// span returns v[lo:hi], where negative bounds count from the end.
func (v val) span(lo, hi int) val {
	known, ok := v.shapeElements()
	if !ok {
		return v.op("StridedSlice", v, v.vector(lo), v.vector(hi), v.vector(1))
	}
	clamp := func(i int) int {
		if i < 0 {
			return max(i+len(known), 0)
		}
		return min(i, len(known))
	}
	return v.vector(known[clamp(lo):max(clamp(lo), clamp(hi))]...)
}

func (v val) from(lo int) val { return v.span(lo, end) }

// between is span for bounds that are scalar values.
func (v val) between(lo, hi val) val {
	return v.op("StridedSlice", v, v.join(lo), v.join(hi), v.vector(1))
}

// join strings int32 scalars and vectors together.
func (e emitter) join(parts ...val) val {
	var all []int
	for _, part := range parts {
		known, ok := part.ints()
		if ok {
			all = append(all, known...)
			continue
		}
		vectors := make([]val, len(parts))
		for i, part := range parts {
			vectors[i] = part.flat()
		}
		return e.concat(0, vectors...)
	}
	return e.vector(all...)
}

// ones returns the shape that has n sizes of 1.
func (e emitter) ones(n val) val { return e.op("Fill", e.join(n), e.int(1)) }

// product multiplies the elements of a vector of sizes.
func (v val) product() val {
	if known, ok := v.shapeElements(); ok {
		return v.int(tensor.MulDims(known...))
	}
	return v.op("Prod", v, v.int(0))
}

// upTo counts from zero to just below the scalar v.
func (v val) upTo() val {
	if known, ok := v.ints(); ok && len(known) == 1 && known[0] >= 0 && known[0] <= tensor.MaxRank {
		return v.vector(count(known[0])...)
	}
	return v.op("Range", v.number(0), v, v.number(1))
}

func count(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// positions numbers the elements of a tensor whose shape is v.
func (v val) positions() val { return v.product().upTo().reshape(v) }

func (v val) flat() val {
	if len(v.partial().Dims) == 1 {
		return v
	}
	return v.op("Reshape", v, v.vector(-1))
}

// hasShape reports whether v is known to have a shape.
func (v val) hasShape(shape val) bool {
	dims, ok := shape.ints()
	return ok && v.partial().Known() && v.partial().Dims.Equal(dims)
}

func (v val) reshape(shape val) val {
	if v.hasShape(shape) {
		return v
	}
	return v.op("Reshape", v, shape)
}

// reshapeLike spares a Shape op if only one of w's sizes is unknown.
func (v val) reshapeLike(w val) val {
	p := w.partial()
	if i := slices.IndexFunc(p.Dims, func(size int) bool { return size <= 0 }); i >= 0 && p.Dims[i] < 0 {
		dims := p.Dims.Clone()
		if dims[i] = 1; dims.Len() > 0 {
			dims[i] = -1
			return v.op("Reshape", v, v.vector(dims...))
		}
	}
	return v.reshape(w.shape())
}

func (v val) broadcastLike(w val) val {
	shape := w.shape()
	if v.hasShape(shape) {
		return v
	}
	return v.op("BroadcastTo", v, shape)
}

// sumTo undoes broadcasting: it sums v down to the shape of x.
func (v val) sumTo(x val) val { return v.unbroadcast(x, v.partial()) }

// unbroadcast is sumTo for an x that was broadcast against a tensor of the shape other.
func (v val) unbroadcast(x val, other tensor.Partial) val {
	own := x.partial()
	if !own.Ranked || !other.Ranked {
		return v.sumToShape(x.shape())
	}
	rank := max(len(own.Dims), len(other.Dims))
	var axes []int
	for axis := range rank {
		i, j := axis-rank+len(own.Dims), axis-rank+len(other.Dims)
		switch {
		case i < 0:
			axes = append(axes, axis)
		case j < 0 || other.Dims[j] == 1:
		case own.Dims[i] == 1:
			axes = append(axes, axis)
		case own.Dims[i] == tensor.Unknown || own.Dims[i] < 0 && own.Dims[i] != other.Dims[j]:
			return v.sumToShape(x.shape())
		}
	}
	switch added := rank - len(own.Dims); {
	case len(axes) == 0:
		return v
	case added == 0:
		return v.reduce("Sum", v.vector(axes...))
	case added == len(axes):
		return v.sum(v.vector(axes...))
	}
	return v.sum(v.vector(axes...)).reshapeLike(x)
}

func (v val) sumToShape(shape val) val {
	return v.sum(v.run("BroadcastGradientArgs", nil, v.shape(), shape).at(1)).reshape(shape)
}
