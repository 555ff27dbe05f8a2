package random

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	keyWords    = 3
	maxRounds   = 1000
	minWordBits = 8
)

func indexShuffleShape(s *kernel.Shapes) {
	if rounds := s.Attr.Int("rounds"); rounds < 4 || rounds > maxRounds || rounds%2 != 0 {
		s.Fail("rounds must be even, from 4 to %d, but is %d", maxRounds, rounds)
	}
	seeds := s.Partial(1)
	if dims, ok := s.MinRank(1, 1); ok {
		s.Merge("the length of a seed and 3", dims[len(dims)-1], keyWords)
		seeds.Dims = dims[:len(dims)-1]
	}
	var shape tensor.Shape
	ranked := true
	for _, each := range []tensor.Partial{s.Partial(0), seeds, s.Partial(2)} {
		switch ranked = ranked && each.Ranked; {
		case len(each.Dims) > 1:
			s.Fail("the inputs must hold one item or a vector of items, not shape %v", each)
		case len(each.Dims) == 1 && shape == nil:
			shape = each.Dims
		case len(each.Dims) == 1:
			shape = tensor.Shape{s.Merge("the inputs' lengths", shape[0], each.Dims[0])}
		}
	}
	if ranked || shape != nil {
		s.Set(0, shape...)
	}
}

// words returns the bits of 32- or 64-bit integers, with signs extended.
func words(t *tensor.Tensor) []uint64 {
	switch t.DType() {
	case tensor.Int32:
		return convert(make([]uint64, t.Len()), tensor.Data[int32](t))
	case tensor.Uint32:
		return convert(make([]uint64, t.Len()), tensor.Data[uint32](t))
	}
	return tensor.Raw[uint64](t)
}

// indexShuffle permutes [0, max_index] by enciphering an index until it is in that range again.
func indexShuffle(c *kernel.Context) error {
	indices, seeds, limits, out := words(c.In(0)), words(c.In(1)), words(c.In(2)), c.Out(0)
	cipher := simon{keys: make([]uint64, c.Attr.Int("rounds"))}
	for i := range out.Len() {
		index, limit := indices[i%len(indices)], limits[i%len(limits)]
		if index > limit || out.DType().IsSigned() && limit > math.MaxInt64 {
			return status.Invalidf("index %s is not between 0 and max_index %s", c.In(0).Format(i%len(indices)), c.In(2).Format(i%len(limits)))
		}
		if err := c.Interrupted(); err != nil {
			return err
		}
		cipher.schedule(seeds[i*keyWords%len(seeds):], limit)
		for index = cipher.encipher(index); index > limit; {
			index = cipher.encipher(index)
		}
		if out.DType().Size() == 4 {
			tensor.Raw[uint32](out)[i] = uint32(index)
		} else {
			tensor.Raw[uint64](out)[i] = index
		}
	}
	return nil
}

// simon is the Simon block cipher (Beaulieu and others, 2013) with a word of any width.
type simon struct {
	width uint
	mask  uint64
	keys  []uint64
}

func (s *simon) rotate(word uint64, left uint) uint64 {
	return (word<<left | word>>(s.width-left)) & s.mask
}

func (s *simon) schedule(seed []uint64, limit uint64) {
	const constant, sequence uint64 = 0xfffffffc, 0x7369f885192c0ef5
	blockBits := uint(math.Ceil(math.Log2(float64(max(limit, 1)))))
	s.width = max((blockBits+1)/2, minWordBits)
	s.mask = 1<<s.width - 1
	for i := range s.keys {
		if i < keyWords {
			s.keys[i] = seed[i] & s.mask
			continue
		}
		last := s.keys[i-1]
		s.keys[i] = constant&s.mask ^ sequence&s.mask>>(i-keyWords)&1 ^ s.keys[i-keyWords] ^
			s.rotate(last, s.width-3) ^ s.rotate(last, s.width-4)
	}
}

func (s *simon) encipher(block uint64) uint64 {
	high, low := block>>s.width&s.mask, block&s.mask
	for _, key := range s.keys {
		high, low = low, high^s.rotate(low, 1)&s.rotate(low, 8)^s.rotate(low, 2)^key
	}
	return high<<s.width | low
}
