package tfjson

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// column gathers the elements of one input. Its shape is that of the first lists read, which all others must match.
type column struct {
	dtype   tensor.DType
	shape   tensor.Shape // a size is unknown until its first list ends
	ranked  bool         // an element or an empty list has shown how deep the lists go
	given   int          // how many values the request has had for it
	numbers []byte
	strings []string
}

func (c *column) reset(dtype tensor.DType) {
	*c = column{dtype: dtype, numbers: c.numbers[:0]}
}

// value reads nested lists, or one element, that lie at an axis of the column.
func (p *Parser) value(c *column, axis int) error {
	if p.peek() != '[' {
		if c.ranked && axis != len(c.shape) {
			return ragged(p.mismatch("a list"))
		}
		c.ranked = true
		return p.element(c)
	}
	if axis == len(c.shape) {
		if c.ranked {
			return ragged(p.mismatch("a single value"))
		}
		c.shape = append(c.shape, tensor.Unknown)
	}
	more, err := p.open(']')
	count := 0
	for ; more; count++ {
		if err := p.value(c, axis+1); err != nil {
			return atIndex(count, err)
		}
		more, err = p.next(']')
	}
	switch c.ranked = true; {
	case err != nil:
		return err
	case c.shape[axis] == tensor.Unknown:
		c.shape[axis] = count
	case c.shape[axis] != count:
		return ragged(status.Invalidf("expected a list of %d, but found one of %d", c.shape[axis], count))
	}
	return nil
}

func ragged(cause error) error { return status.Invalidf("the lists are ragged: %w", cause) }

func (p *Parser) element(c *column) error {
	size, start := c.dtype.Size(), p.at
	var bits uint64
	var n number
	switch storage := c.dtype.Storage(); {
	case storage == tensor.Float32 && p.number(&n):
		bits = uint64(math.Float32bits(n.float32()))
	case storage == tensor.String:
		text, err := p.stringValue()
		if err != nil {
			return err
		}
		c.strings = append(c.strings, string(text))
		return p.spend(len(text) + int(unsafe.Sizeof("")))
	case storage == tensor.Bool:
		if p.word("true") {
			bits = 1
		} else if !p.word("false") {
			return p.mismatch("true or false")
		}
	case !storage.IsFloat() && !storage.IsInteger():
		return status.Errorf(status.Unimplemented, "JSON has no form for %v values; use gRPC", c.dtype)
	case !p.number(&n):
		return p.mismatch("a number of type " + c.dtype.String())
	case storage == tensor.Float64:
		bits = math.Float64bits(n.float64())
	case storage == tensor.Float16:
		bits = uint64(tensor.ToHalf(n.float32()))
	case storage == tensor.BFloat16:
		bits = uint64(tensor.ToBHalf(n.float32()))
	default:
		var fits bool
		if bits, fits = n.integer(8*size, storage.IsSigned()); !fits {
			p.at = start
			return p.mismatch("an integer in the range of " + c.dtype.String())
		}
	}
	c.numbers = binary.LittleEndian.AppendUint64(c.numbers, bits)[:len(c.numbers)+size]
	return p.spend(size)
}

func (c *column) tensor() (*tensor.Tensor, error) {
	if c.dtype == tensor.String {
		return tensor.Of(c.strings, c.shape...), nil
	}
	return tensor.FromBytes(c.dtype, c.shape, c.numbers)
}
