package random

import (
	"math"
	"math/bits"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// fixedUnigrams draws classes by given weights, in constant time, with Vose's alias method.
type fixedUnigrams struct {
	weights []float32
	total   float32
	keep    []float32 // the chance that a class stands for itself, and not for its alias
	alias   []int
}

func (*fixedUnigrams) TypeName() string { return "unigram distribution" }

func (f *fixedUnigrams) draw(s *philox.Sampler) int64 {
	chance, class := s.Float32(), int(s.Uniform(uint32(len(f.weights))))
	if chance >= f.keep[class] {
		class = f.alias[class]
	}
	return int64(class)
}

func (f *fixedUnigrams) probability(class int64) float32 { return f.weights[class] / f.total }

func sampleFixed(c *kernel.Context) error {
	f, err := kernel.Obtain(c.Resources, kernel.Key{Kind: "fixed unigrams", Name: c.Name}, func() (*fixedUnigrams, error) {
		return newFixedUnigrams(c)
	})
	if err != nil {
		return err
	}
	return sampleCandidates(c, len(f.weights), classes{f.draw, f.probability})
}

func newFixedUnigrams(c *kernel.Context) (*fixedUnigrams, error) {
	if c.Attr.String("vocab_file") != "" || c.Attr.Int("num_shards") != 1 {
		return nil, status.Errorf(status.Unimplemented, "unigrams cannot come from vocab_file, or be sharded")
	}
	counts, reserved := c.Attr.Floats("unigrams"), c.Attr.Int("num_reserved_ids")
	if reserved < 0 || reserved != c.Attr.Int("range_max")-len(counts) {
		return nil, status.Invalidf("range_max must be the %d reserved ids plus the %d unigrams", reserved, len(counts))
	}
	const bytesPerClass = 64 // in the tables and the lists that build them
	if err := c.Admit(tensor.MulDims(reserved+len(counts), bytesPerClass)); err != nil {
		return nil, err
	}
	scaled, err := kernel.Make[float64](c, reserved+len(counts))
	if err != nil {
		return nil, err
	}
	f, sum, possible := &fixedUnigrams{weights: make([]float32, reserved)}, 0.0, 0
	for _, count := range counts {
		weight := float32(math.Pow(float64(count), float64(c.Attr.Float("distortion"))))
		f.weights, f.total, sum = append(f.weights, weight), f.total+weight, sum+float64(weight)
		if weight > 0 {
			possible++
		}
	}
	if usable := sum > 0 && sum < math.MaxFloat32; !usable || c.Attr.Bool("unique") && possible < c.Attr.Int("num_sampled") {
		return nil, status.Invalidf("%d positive unigrams that sum to %v cannot give the candidates", possible, sum)
	}
	for i, weight := range f.weights {
		scaled[i] = float64(weight) * float64(len(scaled)) / sum
	}
	f.pairUp(scaled)
	return f, nil
}

// pairUp tops up each class whose scaled weight is below 1 from one that has more.
func (f *fixedUnigrams) pairUp(scaled []float64) {
	f.keep, f.alias = make([]float32, len(scaled)), make([]int, len(scaled))
	var light, heavy []int
	file := func(class int) {
		if f.alias[class] = class; scaled[class] < 1 {
			light = append(light, class)
		} else {
			heavy = append(heavy, class)
		}
	}
	for class := range scaled {
		file(class)
	}
	for len(light) > 0 && len(heavy) > 0 {
		taker, giver := light[len(light)-1], heavy[len(heavy)-1]
		light, heavy = light[:len(light)-1], heavy[:len(heavy)-1]
		f.keep[taker], f.alias[taker] = float32(scaled[taker]), giver
		scaled[giver] -= 1 - scaled[taker]
		file(giver)
	}
}

// learnedUnigrams draws each class in proportion to one more than the times that it was true.
type learnedUnigrams struct {
	mu    sync.Mutex
	sums  []uint32 // a Fenwick tree of the weights, from index 1
	total uint32
}

func (*learnedUnigrams) TypeName() string { return "unigram distribution" }

func (l *learnedUnigrams) count(class int64) {
	if l.total == math.MaxInt32 {
		return
	}
	l.total++
	for i := int(class) + 1; i < len(l.sums); i += i & -i {
		l.sums[i]++
	}
}

func (l *learnedUnigrams) draw(s *philox.Sampler) int64 {
	class, rest := 0, s.Uniform(l.total)
	for step := 1 << (bits.Len(uint(len(l.sums))) - 1); step > 0; step /= 2 {
		if next := class + step; next < len(l.sums) && l.sums[next] <= rest {
			class, rest = next, rest-l.sums[next]
		}
	}
	return int64(class)
}

func (l *learnedUnigrams) probability(class int64) float32 {
	below := func(end int64) (sum uint32) {
		for ; end > 0; end &= end - 1 {
			sum += l.sums[end]
		}
		return sum
	}
	return float32(below(class+1)-below(class)) / float32(l.total)
}

func sampleLearned(c *kernel.Context) error {
	l, err := kernel.Obtain(c.Resources, kernel.Key{Kind: "learned unigrams", Name: c.Name}, func() (*learnedUnigrams, error) {
		count := c.Attr.Int("range_max")
		if count >= math.MaxInt32 {
			return nil, status.Invalidf("range_max must be below %d, but is %d", math.MaxInt32, count)
		}
		sums, err := kernel.Make[uint32](c, count+1)
		for i := range sums {
			sums[i] = uint32(i & -i)
		}
		return &learnedUnigrams{sums: sums, total: uint32(count)}, err
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := sampleCandidates(c, len(l.sums)-1, classes{l.draw, l.probability}); err != nil {
		return err
	}
	for _, class := range kernel.In[int64](c, 0) {
		l.count(class)
	}
	return nil
}
