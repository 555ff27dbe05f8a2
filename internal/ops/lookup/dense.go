package lookup

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/format/murmur"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const minBuckets, longSearch = 4, 32

// dense is an open-addressed table. Checkpoints hold its buckets as they
// are, so its hash and its order of probing are TensorFlow's.
type dense[K key] struct {
	schema
	empty, deleted []K // deleted is nil for the first version of the op
	hash           func(K) uint64
	maxLoad        float32

	mu           sync.RWMutex
	keys, values *tensor.Tensor // a row for each bucket
	count        int
}

func newDense(c *kernel.Context, s schema) (table, error) {
	s.keyShape = c.In(0).Shape().Clone()
	switch s.keyType {
	case tensor.Int32:
		return makeDense(c, s, func(k int32) uint64 { return uint64(k) })
	case tensor.Int64:
		return makeDense(c, s, func(k int64) uint64 { return uint64(k) })
	}
	return makeDense(c, s, hashString)
}

func makeDense[K key](c *kernel.Context, s schema, hash func(K) uint64) (table, error) {
	t := &dense[K]{schema: s, hash: hash, maxLoad: c.Attr.Float("max_load_factor"), empty: slices.Clone(kernel.In[K](c, 0))}
	if len(c.Inputs) > 1 {
		t.deleted = slices.Clone(kernel.In[K](c, 1))
	}
	switch {
	case !(t.maxLoad > 0 && t.maxLoad < 1):
		return nil, status.Invalidf("max_load_factor must be between 0 and 1, but is %v", t.maxLoad)
	case len(s.keyShape) > 1 || len(t.empty) == 0:
		return nil, status.Invalidf("the empty key must be a scalar or a vector, but has shape %v", s.keyShape)
	case len(c.Inputs) > 1 && (!c.In(1).Shape().Equal(s.keyShape) || slices.Equal(t.empty, t.deleted)):
		return nil, status.Invalidf("the empty and deleted keys must differ, and have one shape")
	}
	return t, t.allocate(c.Attr.Int("initial_num_buckets"), c.MaxBytes())
}

func (*dense[K]) TypeName() string { return "dense table" }

func checkBuckets(buckets int) error {
	if buckets < minBuckets || bits.OnesCount(uint(buckets)) != 1 {
		return status.Invalidf("the number of buckets must be a power of two from %d up, but is %d", minBuckets, buckets)
	}
	return nil
}

// allocate replaces the buckets with empty ones.
func (t *dense[K]) allocate(buckets, maxBytes int) error {
	if err := checkBuckets(buckets); err != nil {
		return err
	}
	keyShape, valueShape := tensor.Shape{buckets, len(t.empty)}, tensor.Shape{buckets, t.valueShape.Len()}
	if err := tensor.Reserve(t.keyType, keyShape, maxBytes); err != nil {
		return err
	}
	keys := tensor.Zeros(t.keyType, keyShape)
	if err := tensor.Reserve(t.valueType, valueShape, maxBytes); err != nil {
		return err
	}
	t.keys, t.values, t.count = keys, tensor.Zeros(t.valueType, valueShape), 0
	for bucket := range slices.Chunk(tensor.Data[K](t.keys), len(t.empty)) {
		copy(bucket, t.empty)
	}
	return nil
}

// key returns the i-th of the keys in a tensor.
func (t *dense[K]) key(keys *tensor.Tensor, i int) []K {
	return tensor.Data[K](keys)[i*len(t.empty):][:len(t.empty)]
}

func (t *dense[K]) reserved(k []K) bool {
	return slices.Equal(k, t.empty) || slices.Equal(k, t.deleted)
}

func (t *dense[K]) checkKeys(keys *tensor.Tensor) error {
	if t.live(keys) != keys.Len()/len(t.empty) {
		return status.Invalidf("the table's empty and deleted keys cannot be used as keys")
	}
	return nil
}

// live counts the keys that are not reserved.
func (t *dense[K]) live(keys *tensor.Tensor) (count int) {
	for k := range slices.Chunk(tensor.Data[K](keys), len(t.empty)) {
		if !t.reserved(k) {
			count++
		}
	}
	return count
}

// probe returns the bucket that holds k, and the first free one on the way. Either may be absent.
// Keys can be chosen so that they all collide, so it gives up a long search once the run is stopped.
func (t *dense[K]) probe(run *kernel.Run, k []K) (found, free int) {
	hash := t.hash(k[0])
	if len(k) > 1 {
		hash = 0
		for _, part := range k {
			hash ^= t.hash(part) + 0x9e3779b97f4a7800 + hash<<10 + hash>>4
		}
	}
	buckets := t.keys.Dim(0)
	free = absent
	for step := range uint64(buckets) {
		hash += step
		bucket := int(hash & uint64(buckets-1))
		held := t.key(t.keys, bucket)
		if slices.Equal(held, k) {
			return bucket, free
		}
		if free == absent && t.reserved(held) {
			free = bucket
		}
		if slices.Equal(held, t.empty) {
			break
		}
		if step%longSearch == longSearch-1 && run.Interrupted() != nil {
			return absent, absent
		}
	}
	return absent, free
}

func (t *dense[K]) size() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.count
}

func (t *dense[K]) find(run *kernel.Run, keys, defaults, out *tensor.Tensor) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	findRows(keys.Len()/len(t.empty), t.values, defaults, out, func(rows []int, start int) {
		for i := range rows {
			rows[i], _ = t.probe(run, t.key(keys, start+i))
		}
	})
	return t.checkKeys(keys)
}

func (t *dense[K]) insert(run *kernel.Run, keys, values *tensor.Tensor) error {
	if err := t.checkKeys(keys); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	buckets := t.keys.Dim(0)
	for buckets > 0 && float32(t.count+keys.Len()/len(t.empty)) > float32(buckets)*t.maxLoad {
		buckets *= 2
	}
	if oldKeys, oldValues, oldCount := t.keys, t.values, t.count; buckets != oldKeys.Dim(0) {
		if err := t.allocate(buckets, run.MaxBytes()); err != nil {
			return err
		}
		if err := t.store(run, oldKeys, oldValues); err != nil {
			t.keys, t.values, t.count = oldKeys, oldValues, oldCount
			return err
		}
	}
	return t.store(run, keys, values)
}

// store puts the keys that are not reserved in buckets, of which enough are free.
func (t *dense[K]) store(run *kernel.Run, keys, values *tensor.Tensor) error {
	width := t.values.Dim(1)
	for i := range keys.Len() / len(t.empty) {
		k := t.key(keys, i)
		if t.reserved(k) {
			continue
		}
		bucket, free := t.probe(run, k)
		if bucket == absent {
			if bucket = free; free == absent {
				return cmp.Or(run.Interrupted(), status.Errorf(status.ResourceExhausted, "the table has no free bucket"))
			}
			copy(t.key(t.keys, bucket), k)
			t.count++
		}
		tensor.Copy(t.values, bucket*width, values, i*width, width)
	}
	return nil
}

func (t *dense[K]) remove(run *kernel.Run, keys *tensor.Tensor) error {
	if t.deleted == nil {
		return status.Invalidf("keys cannot be removed from a table that has no deleted key")
	}
	if err := t.checkKeys(keys); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range keys.Len() / len(t.empty) {
		if bucket, _ := t.probe(run, t.key(keys, i)); bucket != absent {
			copy(t.key(t.keys, bucket), t.deleted)
			t.count--
		}
	}
	return nil
}

func (t *dense[K]) replace(run *kernel.Run, keys, values *tensor.Tensor) error {
	if keys.Rank() == 0 {
		return status.Invalidf("the keys of a dense table cannot be a scalar")
	}
	buckets, width := keys.Dim(0), t.valueShape.Len()
	if err := checkBuckets(buckets); err != nil {
		return err
	}
	if keys.Len() != tensor.MulDims(buckets, len(t.empty)) || values.Len() != tensor.MulDims(buckets, width) {
		return status.Invalidf("keys of shape %v and values of shape %v are not buckets of this table", keys.Shape(), values.Shape())
	}
	ownKeys, ownValues, err := cloneBoth(run, keys.Reshape(buckets, len(t.empty)), values.Reshape(buckets, width))
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keys, t.values = ownKeys, ownValues
	t.count = t.live(keys)
	return nil
}

func (t *dense[K]) export(run *kernel.Run) (keys, values *tensor.Tensor, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return cloneBoth(run, t.keys, t.values)
}

func cloneBoth(run *kernel.Run, keys, values *tensor.Tensor) (_, _ *tensor.Tensor, err error) {
	if keys, err = run.Clone(keys); err == nil {
		values, err = run.Clone(values)
	}
	return keys, values, err
}

func hashString(s string) uint64 { return murmur.Sum64([]byte(s)) }
