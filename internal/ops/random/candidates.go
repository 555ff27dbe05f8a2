package random

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// wordsPerCandidate is how much of the stream TensorFlow sets aside for each candidate.
const wordsPerCandidate = 2048

func candidateOps() []kernel.Op {
	return []kernel.Op{
		{Name: "UniformCandidateSampler", Shape: candidateShape, Run: sampleUniform},
		{Name: "LogUniformCandidateSampler", Shape: candidateShape, Run: sampleLogUniform},
		{Name: "FixedUnigramCandidateSampler", Shape: candidateShape, Run: sampleFixed},
		{Name: "LearnedUnigramCandidateSampler", Shape: candidateShape, Run: sampleLearned},
		{Name: "ThreadUnsafeUnigramCandidateSampler", Shape: candidateShape, Run: sampleLearned},
		{Name: "AllCandidateSampler", Shape: candidateShape, Run: allCandidates},
		{Name: "ComputeAccidentalHits", Shape: accidentalHitsShape, Run: accidentalHits},
	}
}

// classes is a distribution over the numbers below some count.
type classes struct {
	draw        func(*philox.Sampler) int64
	probability func(class int64) float32
}

func sampleUniform(c *kernel.Context) error {
	count := c.Attr.Int("range_max")
	return sampleCandidates(c, count, classes{
		draw:        func(s *philox.Sampler) int64 { return int64(s.Uniform64(uint64(count))) },
		probability: func(int64) float32 { return float32(1 / float64(count)) },
	})
}

func sampleLogUniform(c *kernel.Context) error {
	count := c.Attr.Int("range_max")
	span := math.Log1p(float64(count))
	return sampleCandidates(c, count, classes{
		draw:        func(s *philox.Sampler) int64 { return (int64(math.Exp(s.Float64()*span)) - 1) % int64(count) },
		probability: func(class int64) float32 { return float32(math.Log1p(1/(float64(class)+1)) / span) },
	})
}

func candidateShape(s *kernel.Shapes) {
	sampled := s.Attr.Int("num_sampled")
	if s.Attr.Has("range_max") && s.Attr.Bool("unique") && sampled > s.Attr.Int("range_max") {
		s.Fail("%d classes cannot give %d unique candidates", s.Attr.Int("range_max"), sampled)
	}
	s.Set(0, sampled)
	s.Set(1, s.Want(0, tensor.Unknown, s.Attr.Int("num_true"))...)
	s.Set(2, sampled)
}

func sampleCandidates(c *kernel.Context, count int, d classes) error {
	if count != c.Attr.Int("range_max") {
		return status.Invalidf("another sampler named %q has %d classes", c.Name, count)
	}
	for _, class := range kernel.In[int64](c, 0) {
		if class < 0 || class >= int64(count) {
			return status.Invalidf("class %d is not in [0, %d)", class, count)
		}
	}
	unique, picks := c.Attr.Bool("unique"), kernel.Out[int64](c, 0)
	g, err := philox.ReserveWords(c, uint64(len(picks))*wordsPerCandidate)
	sampler, seen, tries := g.Sampler(), map[int64]bool{}, 0
	for filled := 0; filled < len(picks) && err == nil; err = c.Interrupted() {
		tries++
		if class := d.draw(&sampler); !seen[class] {
			picks[filled], seen[class] = class, unique
			filled++
		}
	}
	for output, of := range [][]int64{kernel.In[int64](c, 0), picks} {
		expected := kernel.Out[float32](c, output+1)
		for i, class := range of {
			p := d.probability(class)
			if expected[i] = p * float32(tries); tries > len(picks) {
				expected[i] = float32(-math.Expm1(float64(tries) * math.Log1p(-float64(p))))
			}
		}
	}
	return err
}

func allCandidates(c *kernel.Context) error {
	picks := kernel.Out[int64](c, 0)
	for i := range picks {
		picks[i] = int64(i)
	}
	for output := 1; output <= 2; output++ {
		expected := kernel.Out[float32](c, output)
		for i := range expected {
			expected[i] = 1
		}
	}
	return nil
}

func accidentalHitsShape(s *kernel.Shapes) {
	s.Want(0, tensor.Unknown, s.Attr.Int("num_true"))
	s.Rank(1, 1)
	for i := range s.OutTypes {
		s.Set(i, tensor.Unknown)
	}
}

func accidentalHits(c *kernel.Context) error {
	positions := map[int64]int64{}
	for i, class := range kernel.In[int64](c, 1) {
		positions[class] = int64(i)
	}
	var (
		rows    []int32
		columns []int64
		weights []float32
	)
	for i, class := range kernel.In[int64](c, 0) {
		if position, hit := positions[class]; hit {
			rows, columns, weights = append(rows, int32(i/c.In(0).Dim(1))), append(columns, position), append(weights, -math.MaxFloat32)
		}
	}
	c.Set(0, tensor.Vector(rows...))
	c.Set(1, tensor.Vector(columns...))
	c.Set(2, tensor.Vector(weights...))
	return nil
}
