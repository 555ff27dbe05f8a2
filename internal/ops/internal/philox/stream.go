package philox

import (
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// stream is how far a stateful node has drawn.
type stream struct {
	mu   sync.Mutex
	next Generator
}

func (*stream) TypeName() string { return "random stream" }

// Seeded returns the stream that a node's seed and seed2 attributes name: a random one if both are zero.
func Seeded(n *kernel.Node) Generator {
	seed, seed2 := n.Attr.Int64("seed"), n.Attr.Int64("seed2")
	if seed == 0 && seed2 == 0 {
		return New(rand.Uint64(), rand.Uint64())
	}
	return New(uint64(seed), uint64(seed2))
}

// Reserve returns the position of the node's Seeded stream, and moves the stream on by some
// blocks for the next run. It is TensorFlow's ReserveSamples128; its ReserveRandomOutputs(n, m)
// reserves n*m blocks.
func Reserve(c *kernel.Context, blocks uint64) (Generator, error) {
	seed, seed2 := c.Attr.Int64("seed"), c.Attr.Int64("seed2")
	if seed == 0 && seed2 == 0 {
		return Seeded(c.Node), nil
	}
	// Nodes of different functions may share a name, so the seeds are part of the key.
	seeds := strconv.FormatInt(seed, 36) + "," + strconv.FormatInt(seed2, 36)
	s, err := kernel.Obtain(c.Resources, kernel.Key{Kind: kernel.RandomStream, Container: c.Attr.String("container"), Name: seeds + "," + c.Name},
		func() (*stream, error) { return &stream{next: Seeded(c.Node)}, nil })
	if err != nil {
		return Generator{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	reserved := s.next
	s.next.Skip(blocks)
	return reserved, nil
}

// ReserveWords is Reserve for a number of words, as TensorFlow's ReserveSamples32.
func ReserveWords(c *kernel.Context, words uint64) (Generator, error) { return Reserve(c, (words+3)/4) }

// FromSeed returns the stream of a stateless op's seed: two int32 or int64 values.
func FromSeed(seed *tensor.Tensor) (Generator, error) {
	switch {
	case seed.Len() == 2 && seed.DType() == tensor.Int32:
		pair := tensor.Data[int32](seed)
		return Scrambled(uint64(pair[0]), uint64(pair[1])), nil
	case seed.Len() == 2 && seed.DType() == tensor.Int64:
		pair := tensor.Data[int64](seed)
		return Scrambled(uint64(pair[0]), uint64(pair[1])), nil
	}
	return Generator{}, status.Invalidf("the seed must be two int32 or int64 values, but is %v%v", seed.DType(), seed.Shape())
}
