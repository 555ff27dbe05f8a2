package lookup

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// absent is the row of a key that a table lacks.
const absent = -1

// keyBytes is about the most that an index spends on a key.
const keyBytes = 96

// index numbers scalar keys from 0, without gaps.
type index interface {
	len() int
	// expect makes room for so many keys, if there are none yet.
	expect(count int)
	// locate gives the rows of the keys from start on.
	locate(rows []int, keys *tensor.Tensor, start int)
	// add returns the row of keys[i], which is the next one if the key is new.
	add(keys *tensor.Tensor, i int) int
	// drop removes keys[i], and returns its row, which the last key takes over.
	drop(keys *tensor.Tensor, i int) int
	export() *tensor.Tensor
}

type key interface{ int32 | int64 | string }

type mapIndex[K key] struct {
	rows map[K]int
	keys []K
}

func newIndex(dtype tensor.DType) index {
	switch dtype {
	case tensor.Int32:
		return &mapIndex[int32]{rows: map[int32]int{}}
	case tensor.Int64:
		return &mapIndex[int64]{rows: map[int64]int{}}
	}
	return &mapIndex[string]{rows: map[string]int{}}
}

func (m *mapIndex[K]) len() int { return len(m.keys) }

func (m *mapIndex[K]) expect(count int) {
	if len(m.keys) == 0 {
		m.rows, m.keys = make(map[K]int, count), slices.Grow(m.keys, count)
	}
}

func (m *mapIndex[K]) locate(rows []int, keys *tensor.Tensor, start int) {
	for i, k := range tensor.Data[K](keys)[start:][:len(rows)] {
		row, found := m.rows[k]
		if !found {
			row = absent
		}
		rows[i] = row
	}
}

func (m *mapIndex[K]) add(keys *tensor.Tensor, i int) int {
	k := tensor.Data[K](keys)[i]
	row, found := m.rows[k]
	if !found {
		row = len(m.keys)
		m.rows[k], m.keys = row, append(m.keys, k)
	}
	return row
}

func (m *mapIndex[K]) drop(keys *tensor.Tensor, i int) int {
	k := tensor.Data[K](keys)[i]
	row, found := m.rows[k]
	if !found {
		return absent
	}
	last := m.keys[len(m.keys)-1]
	m.rows[last], m.keys[row] = row, last
	m.keys = m.keys[:len(m.keys)-1]
	delete(m.rows, k)
	return row
}

func (m *mapIndex[K]) export() *tensor.Tensor { return tensor.Vector(m.keys...).Clone() }

// entries is the contents of a table with scalar keys.
type entries struct {
	index
	values *tensor.Tensor // a row for each key, and room for more
}

func newEntries(s *schema) *entries {
	return &entries{newIndex(s.keyType), tensor.Zeros(s.valueType, append([]int{0}, s.valueShape...))}
}

func (e *entries) width() int { return e.values.Shape()[1:].Len() }

func (e *entries) find(keys, defaults, out *tensor.Tensor) {
	findRows(keys.Len(), e.values, defaults, out, func(rows []int, start int) { e.locate(rows, keys, start) })
}

// insert adds entries. Unless overwrite is set, a key that is present must come with the value that it has.
func (e *entries) insert(keys, values *tensor.Tensor, overwrite bool, maxBytes int) error {
	if err := e.reserve(e.len()+keys.Len(), maxBytes); err != nil {
		return err
	}
	if err := limits.Reserve(tensor.MulDims(keys.Len(), keyBytes)); err != nil {
		return err
	}
	e.expect(keys.Len())
	width := e.width()
	for i := range keys.Len() {
		next := e.len()
		row := e.add(keys, i)
		if row != next && !overwrite && !sameElement(e.values, row, values, i) {
			return status.Errorf(status.FailedPrecondition, "key %s has the two values %s and %s",
				keys.Brief(i), e.values.Brief(row), values.Brief(i))
		}
		tensor.Copy(e.values, row*width, values, i*width, width)
	}
	return nil
}

func sameElement(a *tensor.Tensor, i int, b *tensor.Tensor, j int) bool {
	if a.DType() == tensor.String {
		return tensor.Data[string](a)[i] == tensor.Data[string](b)[j]
	}
	return a.Format(i) == b.Format(j)
}

func (e *entries) reserve(rows, maxBytes int) error {
	shape := e.values.Shape().Clone()
	if rows <= shape[0] {
		return nil
	}
	shape[0] = max(rows, shape[0]+shape[0]/2)
	if err := tensor.Reserve(e.values.DType(), shape, maxBytes); err != nil {
		return err
	}
	grown := tensor.Zeros(e.values.DType(), shape)
	tensor.Copy(grown, 0, e.values, 0, e.values.Len())
	e.values = grown
	return nil
}

func (e *entries) remove(keys *tensor.Tensor) {
	width := e.width()
	for i := range keys.Len() {
		if row := e.drop(keys, i); row != absent {
			tensor.Copy(e.values, row*width, e.values, e.len()*width, width)
		}
	}
}

func (e *entries) export() (keys, values *tensor.Tensor, err error) {
	const largestKey = 16
	if err := limits.Reserve(e.len()*largestKey + e.values.Footprint()); err != nil {
		return nil, nil, err
	}
	return e.index.export(), e.values.Part(0, append([]int{e.len()}, e.values.Shape()[1:]...)...).Clone(), nil
}
