// Package philox is the Philox 4x32-10 generator, seeded and consumed as TensorFlow
// does, so that a seed gives the same numbers.
package philox

import (
	"math"
	"math/bits"
)

// Block is one output of the generator.
type Block = [4]uint32

// Generator is a position in a stream. A copy continues independently.
type Generator struct {
	Key       uint64
	Low, High uint64 // the counter
}

// New returns the stream of a stateful op's seed and seed2.
func New(seed, seed2 uint64) Generator { return Generator{Key: seed, High: seed2} }

// Scrambled returns the stream of a stateless op's two seeds.
func Scrambled(seed0, seed1 uint64) Generator {
	mixer := Generator{Key: 0x02461e29_3ec8f720, Low: seed0, High: seed1}
	mixed := mixer.Next()
	return Generator{Key: Join(mixed[0], mixed[1]), High: Join(mixed[2], mixed[3])}
}

// Skip moves past count blocks.
func (g *Generator) Skip(count uint64) {
	var carry uint64
	g.Low, carry = bits.Add64(g.Low, count, 0)
	g.High += carry
}

// Skipped returns the position count blocks after g.
func (g Generator) Skipped(count uint64) Generator {
	g.Skip(count)
	return g
}

// Next returns the next block.
func (g *Generator) Next() Block {
	const (
		rounds                   = 10
		multiplierA, multiplierB = 0xD2511F53, 0xCD9E8D57
		weylA, weylB             = 0x9E3779B9, 0xBB67AE85
	)
	x0, x1, x2, x3 := uint32(g.Low), uint32(g.Low>>32), uint32(g.High), uint32(g.High>>32)
	k0, k1 := uint32(g.Key), uint32(g.Key>>32)
	for range rounds {
		a, b := uint64(x0)*multiplierA, uint64(x2)*multiplierB
		x0, x1, x2, x3 = uint32(b>>32)^x1^k0, uint32(b), uint32(a>>32)^x3^k1, uint32(a)
		k0, k1 = k0+weylA, k1+weylB
	}
	g.Skip(1)
	return Block{x0, x1, x2, x3}
}

// Join makes 64 bits of two words.
func Join(low, high uint32) uint64 { return uint64(high)<<32 | uint64(low) }

// Float32 maps a word into [0, 1).
func Float32(word uint32) float32 { return math.Float32frombits(127<<23|word&(1<<23-1)) - 1 }

// Float64 maps two words, in the order drawn, into [0, 1).
func Float64(first, second uint32) float64 {
	return math.Float64frombits(1023<<52|Join(second, first)&(1<<52-1)) - 1
}

// Sampler draws from a stream a word at a time, as TensorFlow's SimplePhilox does.
type Sampler struct {
	generator Generator
	block     Block
	left      int
}

// Sampler returns a sampler that starts at g.
func (g Generator) Sampler() Sampler { return Sampler{generator: g} }

// Uint32 draws one word.
func (s *Sampler) Uint32() uint32 {
	if s.left == 0 {
		s.block, s.left = s.generator.Next(), len(s.block)
	}
	s.left--
	return s.block[len(s.block)-1-s.left]
}

// Uint64 draws two words.
func (s *Sampler) Uint64() uint64 { return Join(s.Uint32(), s.Uint32()) }

// Float32 draws from [0, 1).
func (s *Sampler) Float32() float32 { return Float32(s.Uint32()) }

// Float64 draws from [0, 1).
func (s *Sampler) Float64() float64 { return Float64(s.Uint32(), s.Uint32()) }

// Uniform draws from [0, n) without bias. If n is 0 it draws a word and returns 0.
func (s *Sampler) Uniform(n uint32) uint32 { return unbiased(n, s.Uint32) }

// Uniform64 is Uniform for 64 bits.
func (s *Sampler) Uniform64(n uint64) uint64 { return unbiased(n, s.Uint64) }

func unbiased[T uint32 | uint64](n T, draw func() T) T {
	word := draw()
	if n == 0 {
		return 0
	}
	for surplus := -n % n; word < surplus; {
		word = draw()
	}
	return word % n
}
