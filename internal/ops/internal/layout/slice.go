package layout

import (
	"math/bits"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxSliceEntries is the most entries that a strided slice's 32-bit masks can describe.
const maxSliceEntries = 31

// Masks is the attributes of a strided slice. Bit i of each is about entry i of begin, end and strides.
type Masks struct{ Begin, End, Ellipsis, NewAxis, Shrink uint32 }

// MasksOf reads the masks of a StridedSlice or one of its relatives.
func MasksOf(n *kernel.Node) Masks {
	mask := func(name string) uint32 { return uint32(n.Attr.Int64(name)) }
	return Masks{mask("begin_mask"), mask("end_mask"), mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask")}
}

// Spec is all that describes a strided slice.
type Spec struct {
	Masks
	// Entries is the length of the three vectors. One that is nil is not known.
	Entries              int
	Starts, Stops, Steps []int
}

// Range is the elements that a slice takes along one axis of its input.
// Step is zero if they are not known, though Count may be known still.
type Range struct{ Start, Step, Count int }

// Slice is a Spec resolved against the shape of an input.
type Slice struct {
	// Ranges has an entry for each axis of the input.
	Ranges []Range
	// Shape is that of the result, with new axes and without those that shrink.
	Shape tensor.Shape
}

// Resolve applies the spec to dims, of which any may be unknown. An axis that is taken
// whole keeps its symbol. The result is appended to into, which may be the zero Slice.
func (p *Spec) Resolve(into Slice, dims tensor.Shape) (Slice, error) {
	if p.Entries > maxSliceEntries {
		return Slice{}, status.Invalidf("a slice may have %d entries at most, not %d", maxSliceEntries, p.Entries)
	}
	if bits.OnesCount32(p.Ellipsis) > 1 {
		return Slice{}, status.Invalidf("a slice may have only one ellipsis, but ellipsis_mask is %#b", p.Ellipsis)
	}
	used := uint32(1)<<p.Entries - 1
	indexed := p.Entries - bits.OnesCount32((p.Ellipsis|p.NewAxis)&used)
	if indexed > len(dims) {
		return Slice{}, status.Invalidf("a slice of %d dimensions cannot apply to rank %d", indexed, len(dims))
	}
	rest := dims
	for i := range p.Entries {
		switch bit := uint32(1) << i; {
		case p.Ellipsis&bit != 0:
			into, rest = into.whole(rest[:len(dims)-indexed]), rest[len(dims)-indexed:]
		case p.NewAxis&bit != 0:
			into.Shape = append(into.Shape, 1)
		default:
			r, err := p.entry(i, rest[0])
			if err != nil {
				return Slice{}, err
			}
			if into.Ranges, rest = append(into.Ranges, r), rest[1:]; p.Shrink&bit == 0 {
				into.Shape = append(into.Shape, r.Count)
			}
		}
	}
	return into.whole(rest), nil
}

func (s Slice) whole(dims tensor.Shape) Slice {
	for _, size := range dims {
		s.Ranges, s.Shape = append(s.Ranges, Range{0, 1, size}), append(s.Shape, size)
	}
	return s
}

func (p *Spec) entry(i, size int) (Range, error) {
	bit, step := uint32(1)<<i, 0
	if p.Steps != nil {
		if step = p.Steps[i]; step == 0 || step < 0 && p.Shrink&bit != 0 {
			return Range{}, status.Invalidf("strides[%d] must not be zero, nor negative for a single index, but is %d", i, step)
		}
	}
	if p.Shrink&bit != 0 {
		return p.single(i, size)
	}
	openStart, openStop := p.Begin&bit != 0, p.End&bit != 0
	if step == 1 && openStop && (openStart || p.Starts != nil && p.Starts[i] == 0) {
		return Range{0, 1, size}, nil
	}
	if step == -1 && openStart && openStop && size < 0 {
		return Range{Count: size}, nil
	}
	if step == 0 || size < 0 || !openStart && p.Starts == nil || !openStop && p.Stops == nil {
		return Range{Count: tensor.Unknown}, nil
	}
	start, stop := 0, size
	if step < 0 {
		start, stop = size-1, -1
	}
	low, high := min(start, stop), max(start, stop)
	if !openStart {
		start = min(max(fromEnd(p.Starts[i], size), low), high)
	}
	if !openStop {
		stop = min(max(fromEnd(p.Stops[i], size), low), high)
	}
	switch {
	case step > 0 && stop > start:
		return Range{start, step, (stop-start-1)/step + 1}, nil
	case step < 0 && stop < start:
		return Range{start, step, (stop-start+1)/step + 1}, nil
	}
	return Range{0, 1, 0}, nil
}

func (p *Spec) single(i, size int) (Range, error) {
	if p.Starts == nil || size < 0 {
		return Range{Count: 1}, nil
	}
	index := fromEnd(p.Starts[i], size)
	if index < 0 || index >= size {
		return Range{}, status.Invalidf("slice index %d is out of bounds for a dimension of size %d", p.Starts[i], size)
	}
	return Range{index, 1, 1}, nil
}

func fromEnd(index, size int) int {
	if index < 0 {
		return index + size
	}
	return index
}

// SliceShape is the rule of a strided slice of a tensor of the given shape.
// The node's begin, end and strides are its inputs from first on.
func SliceShape(s *kernel.Shapes, input tensor.Partial, first int) tensor.Partial {
	spec := Spec{Masks: MasksOf(s.Node), Entries: tensor.Unknown}
	for i := range 3 {
		spec.Entries = s.Merge("the lengths of begin, end and strides", spec.Entries, s.Rank(first+i, 1)[0])
	}
	if spec.Entries > 2*tensor.MaxRank+1 { // each but an ellipsis takes a dimension or adds one
		s.Fail("a slice of %d entries is above the rank limit of %d", spec.Entries, tensor.MaxRank)
	}
	if s.Failed() || !input.Ranked || spec.Entries < 0 {
		return tensor.Partial{}
	}
	spec.Starts, _ = s.Ints(first)
	spec.Stops, _ = s.Ints(first + 1)
	spec.Steps, _ = s.Ints(first + 2)
	slice, err := spec.Resolve(Slice{}, input.Dims)
	return tensor.Partial{Dims: slice.Shape, Ranked: s.Check(err)}
}

// Of resolves the slice of dims that a running node's inputs from first on describe.
// The node's rule has called SliceShape. The result is appended to into.
func (m Masks) Of(c *kernel.Context, first int, into Slice, dims tensor.Shape) (Slice, error) {
	spec := Spec{m, c.In(first).Len(), c.Ints(first), c.Ints(first + 1), c.Ints(first + 2)}
	return spec.Resolve(into, dims)
}

// loops appends the loops that read the slice from an array of shape dims, and returns where they start.
func (s Slice) loops(axes []Axis, dims tensor.Shape) (_ []Axis, at int) {
	axes = Box(axes, dims, dims, dims)
	for i, r := range s.Ranges {
		at += r.Start * axes[i].Src
		axes[i] = Axis{Size: r.Count, Src: axes[i].Src * r.Step}
	}
	return dense(axes), at
}

// Read copies the slice of src to dst.
func (s Slice) Read(team *cpu.Team, dst, src *tensor.Tensor) {
	var stack [StackRank]Axis
	axes, at := s.loops(stack[:0], src.Shape())
	Copy(team, dst, 0, src, at, axes...)
}

// Write copies value into the slice of dst. It fails unless value broadcasts to the slice.
func (s Slice) Write(team *cpu.Team, dst, value *tensor.Tensor) error {
	from := value.Shape()
	for len(from) > len(s.Shape) && from[0] == 1 {
		from = from[1:]
	}
	if dims, ok := kernel.Broadcast(from, s.Shape); !ok || !dims.Equal(s.Shape) {
		return status.Invalidf("a value of shape %v does not broadcast to a slice of shape %v", value.Shape(), s.Shape.String())
	}
	targets, at := s.loops(nil, dst.Shape())
	targets = withoutOnes(targets)
	axes := withoutOnes(Broadcast(nil, s.Shape, from)) // the two differ only in axes of size 1
	for i := range axes {
		axes[i].Dst = targets[i].Src
	}
	Copy(team, dst, at, value, 0, axes...)
	return nil
}

func withoutOnes(axes []Axis) []Axis {
	kept := axes[:0]
	for _, a := range axes {
		if a.Size != 1 {
			kept = append(kept, a)
		}
	}
	return kept
}
