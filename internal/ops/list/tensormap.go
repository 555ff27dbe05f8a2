package list

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// tensorMap is an immutable map from tensors to tensors: a tree of small buckets, indexed by hash.
type tensorMap struct {
	buckets *tree[bucket]
	size    int
}

// bucket holds entries by the identity of their keys.
type bucket map[string]entry

// entry is a key and its value, which is nil if the map lacks the key.
type entry struct{ key, value *tensor.Tensor }

func (*tensorMap) TypeName() string { return "tensorflow::TensorMap" }

func identify(key *tensor.Tensor) (identity string, hash int) {
	text := fmt.Appendf(nil, "%v%v%s", key.DType(), key.Shape(), key.Bytes())
	if key.DType() == tensor.String {
		text = fmt.Appendf(text, "%q", tensor.Data[string](key))
	}
	return string(text), int(crc32.ChecksumIEEE(text) >> 8)
}

func (m *tensorMap) get(key *tensor.Tensor) *tensor.Tensor {
	identity, hash := identify(key)
	if b := m.buckets.at(hash); b != nil {
		return (*b)[identity].value
	}
	return nil
}

// with returns a map in which a key has another value, or none.
func (m *tensorMap) with(key, value *tensor.Tensor) *tensorMap {
	identity, hash := identify(key)
	changed := bucket{}
	if b := m.buckets.at(hash); b != nil {
		changed = maps.Clone(*b)
	}
	others := m.size - len(changed)
	if changed[identity] = (entry{key, value}); value == nil {
		delete(changed, identity)
	}
	return &tensorMap{m.buckets.with(hash, &changed), others + len(changed)}
}

func (m *tensorMap) entries() (all []entry) {
	m.buckets.walk(0, 1, func(_ int, b *bucket) bool {
		for _, e := range *b {
			all = append(all, e)
		}
		return true
	})
	return all
}

// ZerosLike returns the empty map, since a missing key adds nothing.
func (*tensorMap) ZerosLike(kernel.Walk) (tensor.Object, error) { return new(tensorMap), nil }

// Add returns the union of two maps, with the values of shared keys summed.
func (m *tensorMap) Add(w kernel.Walk, object tensor.Object) (_ tensor.Object, err error) {
	other, ok := object.(*tensorMap)
	if !ok {
		return nil, status.Invalidf("only a map can be added to a map")
	}
	for _, e := range other.entries() {
		const keyCopies = 8 // identify quotes and copies it
		size := tensor.AddDims(8*itemBytes, tensor.MulDims(keyCopies, e.key.Footprint()+e.key.TextBytes()))
		if err := cmp.Or(limits.Reserve(size), w.Interrupted()); err != nil {
			return nil, err
		}
		if own := m.get(e.key); own != nil {
			if e.value, err = addTensors(w, own, e.value); err != nil {
				return nil, err
			}
		}
		m = m.with(e.key, e.value)
	}
	return m, nil
}

func mapOps() []kernel.Op {
	return []kernel.Op{
		{Name: "EmptyTensorMap", Shape: kernel.ScalarOutputs, Run: newMap},
		{Name: "TensorMapSize", Shape: kernel.ScalarOutputs, Run: onMap(mapSize)},
		{Name: "TensorMapHasKey", Shape: kernel.ScalarOutputs, Run: onMap(hasKey)},
		{Name: "TensorMapInsert", Shape: kernel.ScalarOutputs, Run: onMap(insertKey)},
		{Name: "TensorMapErase", Shape: kernel.ScalarOutputs, Run: onMap(eraseKey)},
		{Name: "TensorMapLookup", Shape: kernel.UnknownOutputs, Run: onMap(lookUpKey)},
		{Name: "TensorMapStackKeys", Shape: kernel.UnknownOutputs, Run: onMap(stackKeys)},
	}
}

func newMap(c *kernel.Context) error {
	setVariant(c, new(tensorMap))
	return nil
}

func onMap(run func(c *kernel.Context, m *tensorMap) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		m, err := kernel.Object[*tensorMap](c, 0)
		if err != nil {
			return err
		}
		if len(c.Inputs) > 1 && c.InTypes[1].Storage() == tensor.Variant {
			return status.Invalidf("a key cannot have type %v", c.InTypes[1])
		}
		return run(c, m)
	}
}

func mapSize(c *kernel.Context, m *tensorMap) error {
	kernel.Out[int32](c, 0)[0] = int32(m.size)
	return nil
}

func hasKey(c *kernel.Context, m *tensorMap) error {
	kernel.Out[bool](c, 0)[0] = m.get(c.In(1)) != nil
	return nil
}

func insertKey(c *kernel.Context, m *tensorMap) error {
	entry, err := c.KeepAll(c.Inputs[1:])
	if err != nil {
		return err
	}
	setVariant(c, m.with(entry[0], entry[1]))
	return nil
}

func eraseKey(c *kernel.Context, m *tensorMap) error {
	if m.get(c.In(1)) == nil {
		return status.Invalidf("the map has no key %v to erase", c.In(1))
	}
	setVariant(c, m.with(c.In(1), nil))
	return nil
}

func lookUpKey(c *kernel.Context, m *tensorMap) error {
	value := m.get(c.In(1))
	if value == nil || value.DType() != c.OutTypes[0] {
		return status.Invalidf("the map has no %v value for key %v", c.OutTypes[0], c.In(1))
	}
	c.Set(0, value)
	return nil
}

func stackKeys(c *kernel.Context, m *tensorMap) error {
	var keys sequence
	for _, e := range m.entries() {
		if e.key.DType() != c.OutTypes[0] {
			return status.Invalidf("a key has type %v, not %v", e.key.DType(), c.OutTypes[0])
		}
		keys = append(keys, e.key)
	}
	return stack(c, len(keys), tensor.Partial{}, keys.present)
}
