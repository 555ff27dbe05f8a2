// Package random holds the stateless and stateful random ops, which draw TensorFlow's numbers.
//
// Most ops pair a source, which says where in which stream to start, with a distribution.
package random

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// blocksPerOutput is how much of a stream TensorFlow sets aside for each number.
const blocksPerOutput = 256

// source is a way to seed an op.
type source struct {
	shape  int // the input that holds the output's shape
	params int // the first input of the distribution's own
	// check and open are given the index just past the seed's inputs.
	check func(s *kernel.Shapes, end int)
	// open returns where to start. A stateful source then moves on by some blocks.
	open func(c *kernel.Context, end int, blocks uint64) (philox.Generator, error)
}

func (from source) reserve(c *kernel.Context, blocks uint64) (philox.Generator, error) {
	return from.open(c, from.params, blocks)
}

// reserveFor reserves the usual share of the stream for each element of out.
func (from source) reserveFor(c *kernel.Context, out *tensor.Tensor) (philox.Generator, error) {
	return from.reserve(c, uint64(out.Len())*blocksPerOutput)
}

// distribution is a rule and a kernel that serve any source.
type distribution struct {
	rule func(s *kernel.Shapes, from source)
	run  func(c *kernel.Context, from source) error
}

func (d distribution) op(name string, from source) kernel.Op {
	return kernel.Op{
		Name: name,
		Shape: func(s *kernel.Shapes) {
			from.check(s, from.params)
			d.rule(s, from)
		},
		Run: func(c *kernel.Context) error { return d.run(c, from) },
	}
}

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	var (
		seeded    = source{0, 1, unchecked, openNodeStream}
		stateless = source{0, 2, checkSeed, openSeed}
		keyed     = source{0, 4, checkKey, openKey}
		stored    = source{2, 3, checkStored, openStored}

		uniform     = distribution{requestedShape, plain(fillUniform)}
		normal      = distribution{requestedShape, plain(fillNormal)}
		truncated   = distribution{requestedShape, plain(fillTruncated)}
		fullInt     = distribution{requestedShape, plain(fillBits)}
		uniformInt  = distribution{boundedShape, drawUniformInt}
		shuffle     = distribution{shuffleShape, drawShuffle}
		multinomial = distribution{multinomialShape, drawMultinomial}
		binomial    = distribution{endsWithParams, drawBinomial}
	)
	r.Add(
		uniform.op("RandomUniform", seeded),
		uniform.op("StatelessRandomUniform", stateless),
		uniform.op("StatelessRandomUniformV2", keyed),
		uniform.op("StatefulUniform", stored),
		normal.op("RandomStandardNormal", seeded),
		normal.op("StatelessRandomNormal", stateless),
		normal.op("StatelessRandomNormalV2", keyed),
		normal.op("StatefulStandardNormal", source{1, 2, unchecked, openState}),
		normal.op("StatefulStandardNormalV2", stored),
		truncated.op("TruncatedNormal", seeded),
		truncated.op("StatelessTruncatedNormal", stateless),
		truncated.op("StatelessTruncatedNormalV2", keyed),
		truncated.op("StatefulTruncatedNormal", stored),
		fullInt.op("NonDeterministicInts", seeded),
		fullInt.op("StatelessRandomUniformFullInt", stateless),
		fullInt.op("StatelessRandomUniformFullIntV2", keyed),
		fullInt.op("StatefulUniformFullInt", stored),
		uniformInt.op("RandomUniformInt", seeded),
		uniformInt.op("StatelessRandomUniformInt", stateless),
		uniformInt.op("StatelessRandomUniformIntV2", keyed),
		uniformInt.op("StatefulUniformInt", stored),
		shuffle.op("RandomShuffle", seeded),
		shuffle.op("StatelessShuffle", keyed),
		multinomial.op("Multinomial", seeded),
		multinomial.op("StatelessMultinomial", source{0, 3, checkSeed, openSeed}),
		binomial.op("StatelessRandomBinomial", stateless),
		binomial.op("StatefulRandomBinomial", stored),
		distribution{extendedByParams, drawGamma}.op("RandomGamma", seeded),
		distribution{endsWithParams, drawGamma}.op("StatelessRandomGammaV2", stateless),
		distribution{endsWithParams, drawGamma}.op("StatelessRandomGammaV3", keyed),
		distribution{extendedByParams, drawPoisson}.op("RandomPoisson", seeded),
		distribution{extendedByParams, drawPoisson}.op("RandomPoissonV2", seeded),
		distribution{endsWithParams, drawPoisson}.op("StatelessRandomPoisson", stateless),
		distribution{rowParamsShape, drawBoundedRows}.op("ParameterizedTruncatedNormal", seeded),
		distribution{endsWithParams, drawBoundedColumns}.op("StatelessParameterizedTruncatedNormal", stateless),
		kernel.Op{Name: "RandomIndexShuffle", Shape: indexShuffleShape, Run: indexShuffle},
	)
	r.Add(stateOps()...)
	r.Add(candidateOps()...)
}

// requested returns the shape that an op's shape input asks for.
func requested(s *kernel.Shapes, from source) tensor.Partial {
	if !s.InTypes[from.shape].IsInteger() {
		s.Fail("the shape must be of integers, not %v", s.InTypes[from.shape])
		return tensor.Partial{}
	}
	s.Rank(from.shape, 1)
	dims, ranked := s.AsShape(from.shape)
	return tensor.Partial{Dims: dims, Ranked: ranked}
}

func requestedShape(s *kernel.Shapes, from source) { s.SetPartial(0, requested(s, from)) }

// extendedByParams is the rule of an op that draws the requested shape for each parameter.
func extendedByParams(s *kernel.Shapes, from source) {
	shape := requested(s, from)
	if params, ranked := s.In(from.params); ranked && shape.Ranked {
		s.Set(0, append(shape.Dims, params...)...)
	}
}

// endsWithParams is the rule of an op whose requested shape ends with that of its broadcast parameters.
func endsWithParams(s *kernel.Shapes, from source) {
	shape := requested(s, from)
	s.SetPartial(0, shape)
	var params tensor.Shape
	for i := from.params; i < s.NumInputs(); i++ {
		dims, ranked := s.In(i)
		if !ranked {
			return
		}
		params = s.Broadcast(params, dims)
	}
	if outer := len(shape.Dims) - len(params); shape.Ranked && (outer < 0 || !shape.Dims[outer:].Compatible(params)) {
		s.Fail("shape %v must end with the parameters' shape %v", shape, params)
	}
}
