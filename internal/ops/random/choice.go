package random

import (
	"math"
	"slices"
	"sort"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func shuffleShape(s *kernel.Shapes, _ source) { kernel.Unchanged(s) }

func drawShuffle(c *kernel.Context, from source) error {
	in, rows := c.In(0), 1
	if in.Len() > 1 {
		rows = in.Dim(0)
	}
	g, err := from.reserve(c, (uint64(rows)+2)/4)
	if err != nil {
		return err
	}
	order, err := kernel.Make[int](c, rows)
	if err != nil {
		return err
	}
	for i := range order {
		order[i] = i
	}
	out, width, sampler := c.Out(0), in.Len()/rows, g.Sampler()
	for i := range order {
		other := i + int(uint64(sampler.Uint32())%uint64(rows-i))
		order[i], order[other] = order[other], order[i]
		tensor.Copy(out, i*width, in, order[i]*width, width)
	}
	return nil
}

func multinomialShape(s *kernel.Shapes, _ source) {
	logits := s.Rank(0, 2)
	if logits[1] == 0 {
		s.Fail("there must be at least one class")
	}
	s.Scalars(1)
	s.Set(0, logits[0], s.Size(1))
}

// drawMultinomial takes all rows from one stream, as TensorFlow does on one thread.
func drawMultinomial(c *kernel.Context, from source) error {
	if !c.InTypes[0].IsFloat() {
		return status.Invalidf("the logits must be floats, not %v", c.InTypes[0])
	}
	out := c.Out(0)
	if out.Len() == 0 {
		return nil
	}
	rows, samples := uint64(out.Dim(0)), out.Dim(1)
	g, err := from.reserve(c, rows*((uint64(samples)+3)&^3)*2*blocksPerOutput)
	if err != nil {
		return err
	}
	picks, err := kernel.Make[float64](c, out.Len())
	if err != nil {
		return err
	}
	sampler, cumulative, rest := g.Sampler(), make([]float64, c.In(0).Dim(1)), picks
	for logits := range slices.Chunk(doubles(c.In(0)), len(cumulative)) {
		total := accumulateOdds(cumulative, logits)
		for i := range samples {
			if i%4096 == 0 && c.Interrupted() != nil {
				return c.Interrupted()
			}
			target := sampler.Float64() * total
			rest[i] = float64(sort.Search(len(cumulative), func(class int) bool { return cumulative[class] > target }))
		}
		rest = rest[samples:]
	}
	store(out, picks)
	return nil
}

// accumulateOdds gives the running sum of the classes' odds, which are zero where a logit is not finite.
func accumulateOdds(cumulative, logits []float64) (total float64) {
	top := -math.MaxFloat64
	for _, logit := range logits {
		if logit > top && logit <= math.MaxFloat64 {
			top = logit
		}
	}
	for class, logit := range logits {
		if logit <= top {
			total += math.Exp(logit - top)
		}
		cumulative[class] = total
	}
	return total
}
