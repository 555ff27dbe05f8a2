package tensor

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MaxRank is the most dimensions that a tensor can have, as in TensorFlow.
const MaxRank = 254

// Unknown stands for a dimension whose size is not known before a run.
//
// Every negative size is unknown. Those below Unknown are symbols: two
// dimensions with the same symbol have the same size.
const Unknown = -1

// Shape is the sizes of a tensor's dimensions, outermost first. A scalar has none.
// Tensors share shapes, so clone one before changing it.
type Shape []int

// UnknownDims returns a shape of the given rank with no known size.
func UnknownDims(rank int) Shape { return slices.Repeat(Shape{Unknown}, rank) }

// Known reports whether every size is known.
func (s Shape) Known() bool {
	for _, d := range s {
		if d < 0 {
			return false
		}
	}
	return true
}

// Len returns the number of elements, or Unknown if a size is unknown or the product overflows.
func (s Shape) Len() int { return MulDims(s...) }

// Equal reports whether s and other have the same sizes.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// Compatible reports whether s and other could be the same shape.
func (s Shape) Compatible(other Shape) bool {
	return slices.EqualFunc(s, other, func(a, b int) bool { return a == b || a < 0 || b < 0 })
}

// Clone returns a copy of s that the caller may change.
func (s Shape) Clone() Shape { return slices.Clone(s) }

// Strides returns how many elements apart the neighbours along each dimension are.
func (s Shape) Strides() []int {
	strides := make([]int, len(s))
	stride := 1
	for i := len(s) - 1; i >= 0; i-- {
		strides[i] = stride
		stride *= s[i]
	}
	return strides
}

// Around views s as three dimensions: those before axis, axis itself, and those after it.
func (s Shape) Around(axis int) (outer, size, inner int) {
	return s[:axis].Len(), s[axis], s[axis+1:].Len()
}

// String writes s as [2,?,3].
func (s Shape) String() string {
	if len(s) > MaxRank+1 { // no tensor's, so it is in an error message
		return fmt.Sprintf("%v and %d more sizes", s[:MaxRank], len(s)-MaxRank)
	}
	sizes := make([]string, len(s))
	for i, d := range s {
		sizes[i] = "?"
		if d >= 0 {
			sizes[i] = strconv.Itoa(d)
		}
	}
	return "[" + strings.Join(sizes, ",") + "]"
}

// MulDims multiplies sizes. The product is Unknown if one of them is, or if it overflows.
func MulDims(dims ...int) int {
	product, empty := uint(1), false
	for _, d := range dims {
		if d < 0 {
			return Unknown
		}
		if d == 0 {
			empty = true // the other sizes must still fit, or strides would overflow
			continue
		}
		high, low := bits.Mul(product, uint(d))
		if high != 0 || low > math.MaxInt {
			return Unknown
		}
		product = low
	}
	if empty {
		return 0
	}
	return int(product)
}

// AddDims adds sizes. The sum is Unknown if one of them is, or if it overflows.
func AddDims(dims ...int) int {
	sum := 0
	for _, d := range dims {
		if d < 0 || d > math.MaxInt-sum {
			return Unknown
		}
		sum += d
	}
	return sum
}

// Partial is a shape of which even the rank may be unknown, as it is in the zero value.
type Partial struct {
	Dims   Shape
	Ranked bool
}

// Ranked returns the Partial with these dimensions.
func Ranked(dims ...int) Partial { return Partial{Dims: dims, Ranked: true} }

// Known reports whether the rank and every size are known.
func (p Partial) Known() bool { return p.Ranked && p.Dims.Known() }

// Admits reports whether a tensor of shape s fits p.
func (p Partial) Admits(s Shape) bool { return !p.Ranked || p.Dims.Compatible(s) }

// Merge returns what p and other together say about one tensor, and whether they agree.
func (p Partial) Merge(other Partial) (Partial, bool) {
	switch {
	case !p.Ranked:
		return other, true
	case !other.Ranked:
		return p, true
	case !p.Dims.Compatible(other.Dims):
		return p, false
	}
	dims := p.Dims.Clone()
	for i, d := range other.Dims {
		if d >= 0 || dims[i] == Unknown {
			dims[i] = d
		}
	}
	return Ranked(dims...), true
}

// Union returns what holds for a tensor that fits either p or other.
func (p Partial) Union(other Partial) Partial {
	if !p.Ranked || !other.Ranked || len(p.Dims) != len(other.Dims) {
		return Partial{}
	}
	dims := p.Dims.Clone()
	for i, d := range other.Dims {
		if d != dims[i] {
			dims[i] = Unknown
		}
	}
	return Ranked(dims...)
}

func (p Partial) String() string {
	if !p.Ranked {
		return "<unknown>"
	}
	return p.Dims.String()
}
