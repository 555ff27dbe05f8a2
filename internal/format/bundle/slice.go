package bundle

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// whole is the length of an extent that spans its dimension.
const whole = -1

type extent struct{ start, length int }

// Slice is a box within a tensor.
type Slice struct {
	full    tensor.Shape
	extents []extent
}

// maxSliceText has room for three numbers in each dimension.
const maxSliceText = 64 * tensor.MaxRank

// ParseSlice reads the notation of the save and restore ops: a tensor's sizes, then
// for each dimension "-" or "start,length", as in "4 5 0,2:-". The empty text gives nil.
func ParseSlice(text string) (*Slice, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > maxSliceText {
		return nil, status.Invalidf("the slice %q has more dimensions than a tensor may", text)
	}
	words := strings.Fields(text)
	s, valid := new(Slice), len(words) >= 2
	number := func(word string) int {
		value, err := strconv.Atoi(word)
		valid = valid && err == nil && value >= 0
		return value
	}
	if valid {
		for _, word := range words[:len(words)-1] {
			s.full = append(s.full, number(word))
		}
		for word := range strings.SplitSeq(words[len(words)-1], ":") {
			e := extent{0, whole}
			if start, length, _ := strings.Cut(word, ","); word != "-" {
				e = extent{number(start), number(length)}
			}
			s.extents = append(s.extents, e)
		}
	}
	if !valid {
		return nil, status.Invalidf(`%q is not a shape and a slice of it, such as "4 5 0,2:-"`, text)
	}
	if !s.fits() {
		return nil, status.Invalidf("the slice in %q does not fit its shape", text)
	}
	return s, nil
}

func wholeSlice(full tensor.Shape) *Slice {
	s := &Slice{full, make([]extent, len(full))}
	for i := range s.extents {
		s.extents[i].length = whole
	}
	return s
}

func sliceFromProto(full tensor.Shape, proto *pb.TensorSliceProto) *Slice {
	s := &Slice{full: full}
	for _, stored := range proto.GetExtent() {
		e := extent{tensor.ToInt(stored.GetStart()), whole}
		if stored.GetHasLength() != nil {
			e.length = tensor.ToInt(stored.GetLength())
		}
		s.extents = append(s.extents, e)
	}
	return s
}

func (s *Slice) proto() *pb.TensorSliceProto {
	proto := new(pb.TensorSliceProto)
	for _, e := range s.extents {
		stored := &pb.TensorSliceProto_Extent{Start: int64(e.start)}
		if e.length != whole {
			stored.HasLength = &pb.TensorSliceProto_Extent_Length{Length: int64(e.length)}
		}
		proto.Extent = append(proto.Extent, stored)
	}
	return proto
}

func (s *Slice) fits() bool {
	if len(s.extents) != len(s.full) || len(s.full) > tensor.MaxRank || s.full.Len() < 0 {
		return false
	}
	for i := range s.extents {
		if e := s.extent(i); e.start < 0 || e.length < 0 || e.length > s.full[i]-e.start {
			return false
		}
	}
	return true
}

// extent returns the span along a dimension, with its length spelt out.
func (s *Slice) extent(axis int) extent {
	e := s.extents[axis]
	if e.length == whole {
		e.length = s.full[axis]
	}
	return e
}

// Shape returns the sizes of the box.
func (s *Slice) Shape() tensor.Shape {
	shape := make(tensor.Shape, len(s.extents))
	for i := range shape {
		shape[i] = s.extent(i).length
	}
	return shape
}

// overlap returns the box that two slices of one tensor share, which may be empty.
func (s *Slice) overlap(other *Slice) *Slice {
	common := &Slice{s.full, make([]extent, len(s.extents))}
	for i := range s.extents {
		a, b := s.extent(i), other.extent(i)
		start := max(a.start, b.start)
		common.extents[i] = extent{start, max(0, min(a.start+a.length, b.start+b.length)-start)}
	}
	return common
}

// copyOverlap copies the elements that two slices of rank 1 or more share.
func copyOverlap(dst *tensor.Tensor, to *Slice, src *tensor.Tensor, from *Slice) {
	common := to.overlap(from)
	var walk func(axis, dstAt, srcAt int)
	walk = func(axis, dstAt, srcAt int) {
		e := common.extents[axis]
		dstAt = dstAt*dst.Dim(axis) + e.start - to.extents[axis].start
		srcAt = srcAt*src.Dim(axis) + e.start - from.extents[axis].start
		if axis == len(common.extents)-1 {
			tensor.Copy(dst, dstAt, src, srcAt, e.length)
			return
		}
		for i := range e.length {
			walk(axis+1, dstAt+i, srcAt+i)
		}
	}
	walk(0, 0, 0)
}

// key returns the key under which this slice of a tensor is stored. It is in
// "ordered code", which sorts as the values do: 0, the name, the rank, then each extent.
func (s *Slice) key(name string) string {
	key := []byte{0}
	for _, b := range []byte(name) {
		if key = append(key, b); b == 0 || b == 0xff {
			key = append(key, ^b)
		}
	}
	key = append(key, 0, 1)
	if rank := len(s.extents); rank == 0 {
		key = append(key, 0)
	} else {
		key = append(key, 1, byte(rank))
	}
	for _, e := range s.extents {
		key = appendOrdered(appendOrdered(key, int64(e.start)), int64(e.length))
	}
	return string(key)
}

// appendOrdered writes a signed number big-endian in n bytes, with the top n bits flipped.
func appendOrdered(dst []byte, value int64) []byte {
	width := bits.Len64(uint64(max(value, ^value)))/7 + 1
	start := len(dst)
	for i := width - 1; i >= 0; i-- {
		dst = append(dst, byte(value>>(8*i)))
	}
	for bit := range width {
		dst[start+bit/8] ^= 0x80 >> (bit % 8)
	}
	return dst
}
