// Package mutate makes and alters tensors, attributes and graphs for fuzzing.
// It favours the values at which sizes, indices and counts go wrong.
package mutate

import (
	"math"
	"math/rand/v2"
	"strings"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxLen bounds the elements of a tensor that is made. An empty one may have sizes of any magnitude.
func maxLen() int { return *scale << 17 }

// Source makes values. The same seed gives the same ones.
type Source struct {
	*rand.Rand
	// Tame keeps floats between -1 and 1, so that results can be compared.
	Tame bool
}

// New returns a source.
func New(seed, stream uint64) *Source { return &Source{Rand: rand.New(rand.NewPCG(seed, stream))} }

// Pick returns one of some values.
func Pick[T any](s *Source, values ...T) T { return values[s.IntN(len(values))] }

// OneIn reports true once in n times.
func (s *Source) OneIn(n int) bool { return s.IntN(n) == 0 }

// Small returns a size, axis or index that is likely to be valid.
func (s *Source) Small() int { return Pick(s, 0, 1, 1, 1, 2, 2, 3, 4) }

// Int returns a number at which something is likely to break.
func (s *Source) Int() int64 {
	switch s.IntN(5) {
	case 0:
		return s.Int64N(12) - 4
	case 1:
		return Pick[int64](s, -1, 0, 7, 16, 17, 33, 64, 65, 255, 300)
	case 2:
		return Pick[int64](s, 1000, 2000, 4096, 30_000, 1<<16, 100_000, 1<<20, 1<<24)
	case 3:
		return Pick[int64](s, math.MaxInt32, math.MaxInt32-1, math.MinInt32, 1<<30, 1<<31, 1<<32, 1<<32+1, 1<<40)
	}
	return Pick[int64](s, math.MaxInt64, math.MaxInt64-1, math.MinInt64, math.MinInt64+1, 1<<62, 1<<61, 1<<60, -1<<62, 1<<62+1)
}

// Dim returns a size, which may be too large for any tensor but an empty one.
func (s *Source) Dim() int {
	for {
		if size := tensor.ToInt(s.Int()); size >= 0 {
			return size
		}
	}
}

// Float returns a number that is likely to be mishandled.
func (s *Source) Float() float64 {
	if s.Tame {
		return 2*s.Float64() - 1
	}
	return Pick(s, 0, 1, -1, 0.5, 2, 1e-30, 1e-6, 1000, 1e6, 3e9, -3e9, 1e19, 3e38, -3e38, 1e300, math.Inf(1), math.Inf(-1), math.NaN())
}

// Text returns a string, or a damaged form of old.
func (s *Source) Text(old string) string {
	if old != "" && s.OneIn(12) {
		return strings.Repeat(old, Pick(s, 100, 1000, 30_000)/len(old)+1)
	}
	if old == "" || s.OneIn(4) {
		return Pick(s, "", "a", "b", "file", "0", "-1", "1e99", " ", ",", "a,b", "\xff\xfe", "é€😀", "{}", "%", "(a*)*", "..", "1 0,1", "UTF-8",
			"SAME", "VALID", "EXPLICIT", "NHWC", "NCHW", "NDHWC", "NCDHW", "ab,bc->ac", "...a->a...", "aa->", "VALUE_ROWIDS", "ROW_SPLITS")
	}
	return string(s.Bytes([]byte(old)))
}

// Bytes returns a damaged copy of data, which must not be empty.
func (s *Source) Bytes(data []byte) []byte {
	data, at := append([]byte{}, data...), s.IntN(len(data))
	switch s.IntN(6) {
	case 0:
		return data[:at]
	case 1:
		return append(data[:at:at], data[s.IntN(len(data)):]...)
	case 2:
		copy(data[at:], Pick(s, "\xff\xff\xff\x7f", "\x7f\xff\xff\xff", "\x00\x00\x00\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	case 3:
		data[at] = byte(s.Uint32())
	default:
		data[at] ^= 1 << s.IntN(8)
	}
	return data
}

// Shape returns a small shape.
func (s *Source) Shape() tensor.Shape {
	shape := make(tensor.Shape, Pick(s, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5))
	for i := range shape {
		shape[i] = Pick(s, 1, 2, 2, 2, 3)
	}
	return shape
}

// Type returns one of the commonest types, or now and then any.
func (s *Source) Type() tensor.DType {
	if s.OneIn(4) {
		return Pick(s, tensor.DTypes()...)
	}
	return Pick(s, tensor.Float32, tensor.Float32, tensor.Int32, tensor.Int64, tensor.String)
}
