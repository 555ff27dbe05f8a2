package strings

import (
	"encoding/binary"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"
	"github.com/runnel-ml/runnel/internal/format/murmur"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func hashOps() []kernel.Op {
	return []kernel.Op{
		{Name: "StringToHashBucket", Shape: kernel.Unchanged, New: newBuckets(murmur.Sum64)},
		{Name: "StringToHashBucketFast", Shape: kernel.Unchanged, New: newBuckets(farm.Fingerprint64)},
		{Name: "StringToHashBucketStrong", Shape: kernel.Unchanged, New: newKeyedBuckets},
		{Name: "Fingerprint", Shape: fingerprintShape, Run: fingerprint},
	}
}

func newBuckets(hash func([]byte) uint64) func(*kernel.Node) (kernel.Kernel, error) {
	return func(n *kernel.Node) (kernel.Kernel, error) {
		buckets := n.Attr.Int64("num_buckets")
		if buckets < 1 {
			return nil, status.Invalidf("num_buckets must be positive, but is %d", buckets)
		}
		return func(c *kernel.Context) error {
			out := kernel.Out[int64](c, 0)
			for i, text := range kernel.In[string](c, 0) {
				out[i] = int64(hash(bytesOf(text)) % uint64(buckets))
			}
			return nil
		}, nil
	}
}

func newKeyedBuckets(n *kernel.Node) (kernel.Kernel, error) {
	key := n.Attr.Value("key").GetList().GetI()
	if len(key) != 2 {
		return nil, status.Invalidf("the key must have 2 elements, but has %d", len(key))
	}
	return newBuckets(func(data []byte) uint64 { return siphash.Hash(uint64(key[0]), uint64(key[1]), data) })(n)
}

const fingerprintSize = 8

func fingerprintShape(s *kernel.Shapes) {
	s.Scalars(1)
	rows := tensor.Unknown
	if dims, ok := s.MinRank(0, 1); ok {
		rows = dims[0]
	}
	if dtype := s.InTypes[0]; dtype.Size() == 0 && dtype != tensor.String {
		s.Fail("a %v tensor has no fingerprint", dtype)
	}
	s.Set(0, rows, fingerprintSize)
}

func fingerprint(c *kernel.Context) error {
	if method := kernel.In[string](c, 1)[0]; method != "farmhash64" {
		return status.Invalidf("the method must be farmhash64, not %q", method)
	}
	data, out := c.In(0).Bytes(), kernel.Out[uint8](c, 0)
	if c.InTypes[0] == tensor.String {
		for _, text := range kernel.In[string](c, 0) {
			data = binary.LittleEndian.AppendUint64(data, farm.Fingerprint64(bytesOf(text)))
		}
		if len(data) == len(out) { // a row of one string is not hashed twice
			copy(out, data)
			return nil
		}
	}
	rows := c.In(0).Dim(0)
	for i := range rows {
		size := len(data) / rows
		binary.LittleEndian.PutUint64(out[i*fingerprintSize:], farm.Fingerprint64(data[i*size:][:size]))
	}
	return nil
}
