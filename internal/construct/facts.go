package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxKnownLen is the most elements of a value that is propagated: enough for any shape, axes or paddings.
const maxKnownLen = 2 * tensor.MaxRank

// fact is what is known of an output.
type fact struct {
	kernel.Fact
	held content
	same Output // the earliest output that is known to be equal, if there is one
}

// content is the variable behind a handle, or the items of a list.
type content struct {
	dtype tensor.DType
	shape tensor.Partial
}

func (c content) known() bool { return c.dtype != tensor.Invalid }

func shaped(shape tensor.Partial) fact { return fact{Fact: kernel.Fact{Shape: shape}} }

// outline returns what is known of v, apart from its value.
func outline(v grad.Value) fact {
	known := shaped(v.Shape())
	if handle, ok := v.(grad.Handle); ok {
		known.held.dtype, known.held.shape = handle.Content()
	}
	return known
}

func (f fact) outline() fact { return fact{Fact: kernel.Fact{Shape: f.Shape}, held: f.held} }

// union returns what holds for a value that fits either f or other.
func (f fact) union(other fact) fact {
	either := shaped(f.Shape.Union(other.Shape))
	if f.held.dtype == other.held.dtype {
		either.held = content{f.held.dtype, f.held.shape.Union(other.held.shape)}
	}
	return either
}

func samePartial(a, b tensor.Partial) bool { return a.Ranked == b.Ranked && a.Dims.Equal(b.Dims) }

// relax forgets what a trip round a loop does not keep, and reports whether it kept everything.
func relax(assumed, after []fact) (settled bool) {
	settled = true
	for i, old := range assumed {
		if i >= len(after) {
			break
		}
		assumed[i] = old.union(after[i])
		settled = settled && samePartial(assumed[i].Shape, old.Shape) &&
			assumed[i].held.dtype == old.held.dtype && samePartial(assumed[i].held.shape, old.held.shape)
	}
	return settled
}

// fact returns what is known of the output, inferring it if need be. The graph is locked.
func (o Output) fact() fact {
	o.Node.settle()
	return o.outlet().fact
}

// origin returns the earliest output that is known to equal o. The graph is locked.
func (o Output) origin() Output {
	if same := o.fact().same; same.Node != nil {
		return same
	}
	return o
}

// forwarded returns the fact of an output that equals o.
func (o Output) forwarded() fact {
	known := o.outlet().fact
	if known.same.Node == nil && !o.dtype().IsRef() {
		known.same = o
	}
	return known
}

// assume replaces what is known of the output.
func (o Output) assume(known fact) {
	o.Node.graph.mu.Lock()
	defer o.Node.graph.mu.Unlock()
	o.Node.settle()
	known.same = Output{}
	o.outlet().fact = known
}

func isIndex(dtype tensor.DType) bool { return dtype == tensor.Int32 || dtype == tensor.Int64 }

// worthKnowing reports whether a value is one that shapes may depend on.
func worthKnowing(dtype tensor.DType, shape tensor.Partial) bool {
	if !shape.Known() || dtype.IsRef() || dtype.Size() == 0 {
		return false
	}
	count := shape.Dims.Len()
	return count == 0 || count == 1 || count > 0 && count <= maxKnownLen && !dtype.IsFloat() && !dtype.IsComplex()
}

// setSizes says what an integer output holds. Negative elements are unknown.
func (f *fact) setSizes(dtype tensor.DType, sizes []int) {
	if !isIndex(dtype) || !f.Shape.Known() || f.Shape.Dims.Len() != len(sizes) {
		return
	}
	if !tensor.Shape(sizes).Known() {
		f.Sizes = mapSlice(sizes, func(size int) int { return max(size, tensor.Unknown) })
	} else if value := indexTensor(dtype, sizes, f.Shape.Dims); slices.Equal(tensor.Ints(value), sizes) {
		f.Value = value
	}
}

func indexTensor(dtype tensor.DType, elements []int, shape tensor.Shape) *tensor.Tensor {
	if dtype == tensor.Int32 {
		return tensor.Of(mapSlice(elements, func(e int) int32 { return int32(e) }), len(elements)).Reshape(shape...)
	}
	return tensor.Of(mapSlice(elements, func(e int) int64 { return int64(e) }), len(elements)).Reshape(shape...)
}

// asShape reads an integer output as a shape, in which -1 is an unknown size or, alone, an unknown rank.
func (f fact) asShape() tensor.Partial {
	sizes := f.Sizes
	if f.Value != nil && isIndex(f.Value.DType()) {
		sizes = mapSlice(tensor.Ints(f.Value), func(size int) int { return max(size, tensor.Unknown) })
	} else if sizes == nil {
		return tensor.Partial{}
	}
	return tensor.Partial{Dims: sizes, Ranked: len(f.Shape.Dims) == 1}
}
