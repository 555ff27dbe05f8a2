package sparse

import (
	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/cross"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func crossOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SparseCross", Shape: crossShape, Run: crossFeatures},
		{Name: "SparseCrossV2", Shape: crossShape, Run: crossFeatures},
		{Name: "SparseCrossHashed", Shape: crossShape, Run: crossFeatures},
	}
}

func crossShape(s *kernel.Shapes) {
	n := s.Attr.Int("N")
	if start, end := s.InputRange("values"); end-start != n {
		s.Fail("there are %d lists of indices, but %d of values", n, end-start)
		return
	}
	for i := range n {
		parts(s, i, n+i, 2*n+i)
		s.Want(2*n+i, 2)
	}
	start, end := s.InputRange("dense_inputs")
	for i := start; i < end; i++ {
		s.Rank(i, 2)
	}
	switch s.Op {
	case "SparseCrossV2":
		s.Scalars(end)
	case "SparseCrossHashed":
		s.Scalars(end, end+1)
		s.Want(end+2, 2)
	}
	setResult(s, unknown, 2)
}

func crossesOf(c *kernel.Context) (cross.Crosses, error) {
	n, dense := c.Attr.Int("N"), c.InList("dense_inputs")
	columns := make([]cross.Column, n+len(dense))
	for i := range columns {
		var err error
		if i < n {
			columns[i], err = cross.Sparse(c, c.In(i), c.In(n+i), c.Int(2*n+i))
		} else {
			columns[i], err = cross.Dense(c, dense[i-n])
		}
		if err != nil {
			return cross.Crosses{}, err
		}
	}
	return cross.Of(c.Run, columns)
}

func crossFeatures(c *kernel.Context) error {
	crosses, err := crossesOf(c)
	if err != nil {
		return err
	}
	indices, err := c.Alloc(0, crosses.Len(), 2)
	if err != nil {
		return err
	}
	places, rows, widest := tensor.Data[int64](indices), len(crosses.Splits)-1, 0
	for row := range rows {
		width := crosses.Splits[row+1] - crosses.Splits[row]
		for col := range width {
			places[0], places[1], places = int64(row), int64(col), places[2:]
		}
		widest = max(widest, width)
	}
	layout.SetInts(c.Out(2), []int{rows, widest})

	values, err := c.Alloc(1, crosses.Len())
	switch {
	case err != nil:
	case c.Op == "SparseCrossHashed":
		crosses.Hash(tensor.Data[int64](values), saltedHasher(c))
	case c.Op == "SparseCrossV2":
		err = crosses.Join(tensor.Data[string](values), kernel.In[string](c, len(c.Inputs)-1)[0])
	default:
		err = crosses.Write(values, c.Node)
	}
	return err
}

// saltedHasher reads the last three inputs: num_buckets, strong_hash and salt.
func saltedHasher(c *kernel.Context) cross.Hasher {
	last, sparseColumns := len(c.Inputs)-1, c.Attr.Int("N")
	strong, salt := kernel.In[bool](c, last-1)[0], tensor.Raw[uint64](c.In(last))
	h := cross.Hasher{
		Bytes:    farm.Fingerprint64,
		HashInts: func(column int) bool { return strong || column < sparseColumns },
		Buckets:  kernel.In[int64](c, last-2)[0],
	}
	if strong {
		h.Bytes = func(text []byte) uint64 { return siphash.Hash(salt[0], salt[1], text) }
	}
	return h
}
