// Package cross forms feature crosses: for each row of a batch, every way to take one value from each column.
package cross

import (
	"math"
	"strconv"

	"github.com/dgryski/go-farm"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const intBytes = 8

// Column is one feature: row i has the values from Splits[i] up to Splits[i+1].
type Column struct {
	// Values holds strings or int64s.
	Values *tensor.Tensor
	Splits []int
}

// Dense returns the column whose rows are those of a matrix.
func Dense(c *kernel.Context, values *tensor.Tensor) (Column, error) {
	splits, err := kernel.Make[int](c, tensor.AddDims(values.Dim(0), 1))
	for i := range splits {
		splits[i] = i * values.Dim(1)
	}
	return Column{values, splits}, err
}

// Sparse returns the column of a sparse matrix whose entries are in order.
func Sparse(c *kernel.Context, indices, values *tensor.Tensor, rows int) (Column, error) {
	if rows < 0 {
		return Column{}, status.Invalidf("a sparse input has the negative batch size %d", rows)
	}
	splits, err := kernel.Make[int](c, tensor.AddDims(rows, 1))
	points, next := tensor.Data[int64](indices), 0
	for row := range len(splits) - 1 {
		for next < values.Len() && points[2*next] == int64(row) {
			next++
		}
		splits[row+1] = next
	}
	return Column{values, splits}, err
}

// Crosses is the crosses of some columns.
type Crosses struct {
	run     *kernel.Run
	columns []Column
	// Splits says where each row's crosses start, and ends with their number.
	Splits []int
}

// Of counts the crosses of columns, which must have one number of rows.
func Of(run *kernel.Run, columns []Column) (Crosses, error) {
	if len(columns) == 0 {
		return Crosses{run: run, Splits: []int{0}}, nil
	}
	if err := limits.Reserve(len(columns[0].Splits) * intBytes); err != nil {
		return Crosses{}, err
	}
	splits := make([]int, len(columns[0].Splits))
	for _, column := range columns {
		if len(column.Splits) != len(splits) {
			return Crosses{}, status.Invalidf("the batch sizes must be equal, but are %d and %d", len(splits)-1, len(column.Splits)-1)
		}
	}
	for row := range len(splits) - 1 {
		count := 1
		for _, column := range columns {
			count = tensor.MulDims(count, column.Splits[row+1]-column.Splits[row])
		}
		if splits[row+1] = tensor.AddDims(splits[row], count); splits[row+1] < 0 {
			return Crosses{}, status.Invalidf("the number of crosses overflows at row %d", row)
		}
	}
	return Crosses{run, columns, splits}, nil
}

// Len returns the number of crosses.
func (x Crosses) Len() int { return x.Splits[len(x.Splits)-1] }

// all yields each cross's number and the position of its value in each column. The last column varies fastest.
// It ends early if the run is stopped.
func (x Crosses) all(yield func(int, []int) bool) {
	at := make([]int, len(x.columns))
	for row := range len(x.Splits) - 1 {
		for k, column := range x.columns {
			at[k] = column.Splits[row]
		}
		for i := x.Splits[row]; i < x.Splits[row+1]; i++ {
			if !yield(i, at) || i%256 == 255 && x.run.Interrupted() != nil {
				return
			}
			for k := len(at) - 1; k >= 0; k-- {
				if at[k]++; at[k] < x.columns[k].Splits[row+1] {
					break
				}
				at[k] = x.columns[k].Splits[row]
			}
		}
	}
}

// textBytes returns about the length of all the crosses as text. It is negative if that overflows.
func (x Crosses) textBytes(separator string) int {
	const numberBytes = 10
	total := tensor.MulDims(x.Len(), max(len(x.columns)-1, 0), len(separator))
	for _, column := range x.columns {
		if column.Values.DType() != tensor.String {
			total = tensor.AddDims(total, tensor.MulDims(x.Len(), numberBytes))
			continue
		}
		texts := tensor.Data[string](column.Values)
		for row := range len(x.Splits) - 1 {
			values, size := texts[column.Splits[row]:column.Splits[row+1]], 0
			for _, text := range values {
				size += len(text)
			}
			total = tensor.AddDims(total, tensor.MulDims(size, (x.Splits[row+1]-x.Splits[row])/max(len(values), 1)))
		}
	}
	return total
}

// Join writes each cross to out as text.
func (x Crosses) Join(out []string, separator string) error {
	const smallBytes, scratchCopies = 64 << 10, 3
	if size := x.textBytes(separator); size < 0 || size > smallBytes {
		if err := x.run.Admit(size); err != nil {
			return err
		}
		if err := limits.Reserve(tensor.AddDims(size, tensor.MulDims(scratchCopies, size/x.Len()))); err != nil {
			return err
		}
	}
	var text []byte
	for i, at := range x.all {
		text = text[:0]
		for k, column := range x.columns {
			if k > 0 {
				text = append(text, separator...)
			}
			if column.Values.DType() == tensor.String {
				text = append(text, tensor.Data[string](column.Values)[at[k]]...)
			} else {
				text = strconv.AppendInt(text, tensor.Data[int64](column.Values)[at[k]], 10)
			}
		}
		out[i] = string(text)
	}
	return x.run.Interrupted()
}

// Hasher says how crosses become bucket numbers.
type Hasher struct {
	// Bytes hashes a string.
	Bytes func([]byte) uint64
	// HashInts says, for a column, whether integers are hashed too, and do not stand for themselves.
	HashInts func(column int) bool
	// Seed is chained before the values, if it is not nil.
	Seed *uint64
	// Buckets is their number. Zero or less means as many as an int64 can count.
	Buckets int64
}

// Write fills a string or int64 tensor as the ops with the attributes hash_key and num_buckets do.
func (x Crosses) Write(out *tensor.Tensor, n *kernel.Node) error {
	if out.DType() == tensor.String {
		return x.Join(tensor.Data[string](out), "_X_")
	}
	x.Hash(tensor.Data[int64](out), Hasher{
		Bytes:    farm.Fingerprint64,
		HashInts: func(int) bool { return false },
		Seed:     new(uint64(n.Attr.Int64("hash_key"))),
		Buckets:  n.Attr.Int64("num_buckets"),
	})
	return x.run.Interrupted()
}

func (h Hasher) column(k int, values *tensor.Tensor) []uint64 {
	if values.DType() != tensor.String && !h.HashInts(k) {
		return tensor.Raw[uint64](values)
	}
	hashes := make([]uint64, values.Len())
	var scratch []byte
	for i := range hashes {
		if values.DType() == tensor.String {
			scratch = append(scratch[:0], tensor.Data[string](values)[i]...)
			hashes[i] = h.Bytes(scratch)
		} else {
			hashes[i] = h.Bytes(values.Bytes()[8*i:][:4]) // TensorFlow hashes only the low half
		}
	}
	return hashes
}

// Hash writes each cross's bucket to out.
func (x Crosses) Hash(out []int64, h Hasher) {
	hashes := make([][]uint64, len(x.columns))
	for k, column := range x.columns {
		hashes[k] = h.column(k, column.Values)
	}
	buckets := uint64(math.MaxInt64)
	if h.Buckets > 0 {
		buckets = uint64(h.Buckets)
	}
	for i, at := range x.all {
		hash := hashes[0][at[0]]
		if h.Seed != nil {
			hash = chain(*h.Seed, hash)
		}
		for k := 1; k < len(at); k++ {
			hash = chain(hash, hashes[k][at[k]])
		}
		out[i] = int64(hash % buckets)
	}
}

// chain mixes two fingerprints into one: it is MurmurHash64A's step and finish on a single word.
func chain(state, word uint64) uint64 {
	const multiplier, shift = 0xc6a4a7935bd1e995, 47
	word *= multiplier
	state = (state ^ multiplier ^ (word^word>>shift)*multiplier) * multiplier
	state = (state ^ state>>shift) * multiplier
	return state ^ state>>shift
}
