package array

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func diagonalOps() []kernel.Op {
	ops := []kernel.Op{
		{Name: "Diag", Shape: diagShape, Run: diag},
		{Name: "DiagPart", Shape: diagPartShape, Run: diagPart},
		{Name: "MatrixBandPart", Shape: bandPartShape, Run: bandPart},
	}
	for _, version := range []string{"", "V2", "V3"} {
		ops = append(ops,
			kernel.Op{Name: "MatrixDiag" + version, Shape: matrixDiagShape, Run: matrixDiag},
			kernel.Op{Name: "MatrixDiagPart" + version, Shape: matrixDiagPartShape, Run: matrixDiagPart},
			kernel.Op{Name: "MatrixSetDiag" + version, Shape: matrixSetDiagShape, Run: matrixSetDiag})
	}
	return ops
}

func diagShape(s *kernel.Shapes) {
	if dims, ok := s.MinRank(0, 1); ok {
		s.Set(0, slices.Concat(dims, dims)...)
	}
}

func diag(c *kernel.Context) error {
	n := c.In(0).Len()
	layout.Copy(c.Team, c.Zeros(0), 0, c.In(0), 0, layout.Axis{Size: n, Dst: n + 1, Src: 1})
	return nil
}

func diagPartShape(s *kernel.Shapes) {
	if dims, ok := s.MinRank(0, 2); ok {
		half, same := tensor.Ranked(dims[:len(dims)/2]...).Merge(tensor.Ranked(dims[len(dims)/2:]...))
		if !same {
			s.Fail("the two halves of shape %v must be equal", dims)
		}
		s.SetPartial(0, half)
	}
}

func diagPart(c *kernel.Context) error {
	n := c.OutShape(0).Len()
	layout.Copy(c.Team, c.Out(0), 0, c.In(0), 0, layout.Axis{Size: n, Dst: 1, Src: n + 1})
	return nil
}

func bandPartShape(s *kernel.Shapes) {
	s.Scalars(1, 2)
	kernel.Unchanged(s)
	if dims, ok := s.MinRank(0, 2); ok {
		for i, size := range dims[len(dims)-2:] {
			if count, known := s.Int(i + 1); known && size >= 0 && count > size {
				s.Fail("%s must be at most %d, but is %d", s.InputName(i+1), size, count)
			}
		}
	}
}

func bandPart(c *kernel.Context) error {
	in, out, lower, upper := c.In(0), c.Zeros(0), c.Int(1), c.Int(2)
	if in.Len() == 0 {
		return nil
	}
	rows, cols := in.Dim(-2), in.Dim(-1)
	if lower < 0 {
		lower = rows
	}
	if upper < 0 {
		upper = cols
	}
	for i := range in.Len() / cols {
		if start, end := max(i%rows-lower, 0), min(i%rows+upper+1, cols); start < end {
			tensor.Copy(out, i*cols+start, in, i*cols+start, end-start)
		}
	}
	return nil
}

// band is a range of diagonals. Zero is the main one, and those above it are positive.
type band struct{ lower, upper int }

func bandOf(k []int) band { return band{k[0], k[len(k)-1]} }

func (b band) count() int { return b.upper - b.lower + 1 }

// longest returns the length of the band's longest diagonal in a matrix.
func (b band) longest(rows, cols int) int { return min(rows+min(b.upper, 0), cols-max(b.lower, 0)) }

// knownBand reads input i as a band. The oldest ops have no such input, and use the main diagonal.
func knownBand(s *kernel.Shapes, i int) (b band, ok bool) {
	if i >= s.NumInputs() {
		return band{}, true
	}
	maxRank(s, i, 1)
	k, known := s.Ints(i)
	if known && (len(k) == 0 || len(k) > 2 || k[0] > k[len(k)-1] || bandOf(k).count() <= 0) {
		s.Fail("k must be one diagonal, or a lower and an upper one, but is %v", k)
	}
	if !known || s.Failed() {
		return band{}, false
	}
	return bandOf(k), true
}

// packedShape returns the shape of a band taken from matrices of shape dims.
func (b band) packedShape(s *kernel.Shapes, dims tensor.Shape) tensor.Shape {
	packed, rows, cols := dims[:len(dims)-2].Clone(), dims[len(dims)-2], dims[len(dims)-1]
	if b.count() > 1 {
		packed = append(packed, b.count())
	}
	if rows < 0 || cols < 0 {
		return append(packed, tensor.Unknown)
	}
	for _, k := range []int{b.lower, b.upper} {
		if k != 0 && (k <= -rows || k >= cols) {
			s.Fail("diagonal %d is outside a matrix of %d rows and %d columns", k, rows, cols)
		}
	}
	return append(packed, b.longest(rows, cols))
}

func matrixDiagPartShape(s *kernel.Shapes) {
	if s.NumInputs() > 1 && s.Partial(2).Dims.Len() == 0 {
		s.Fail("padding_value must not be empty")
	}
	dims, ranked := s.MinRank(0, 2)
	if b, known := knownBand(s, 1); known && ranked {
		s.Set(0, b.packedShape(s, dims)...)
	}
}

func matrixSetDiagShape(s *kernel.Shapes) {
	kernel.Unchanged(s)
	s.MinRank(1, 1)
	dims, ranked := s.MinRank(0, 2)
	if b, known := knownBand(s, 2); known && ranked {
		s.Want(1, b.packedShape(s, dims)...)
	}
}

func matrixDiagShape(s *kernel.Shapes) {
	dims, ranked := s.MinRank(0, 1)
	b, known := knownBand(s, 1)
	rows, cols, rowsKnown, colsKnown := -1, -1, true, true
	if s.NumInputs() > 1 {
		s.Scalars(2, 3, 4)
		rows, rowsKnown = s.Int(2)
		cols, colsKnown = s.Int(3)
	}
	if !ranked || !known {
		return
	}
	batch, length := dims[:len(dims)-1], dims[len(dims)-1]
	if b.count() > 1 {
		if _, ok := s.MinRank(0, 2); !ok {
			return
		}
		s.Merge("the numbers of diagonals in k and in the input", b.count(), batch[len(batch)-1])
		batch = batch[:len(batch)-1]
	}
	if rowsKnown && colsKnown {
		rows, cols = b.matrixSize(s, length, rows, cols)
	} else {
		rows, cols = tensor.Unknown, tensor.Unknown
	}
	s.Set(0, append(batch.Clone(), rows, cols)...)
}

// matrixSize returns the size of a matrix whose longest diagonal in the band has the given length.
// rows and cols are the sizes asked for, or -1 for the least that will do.
func (b band) matrixSize(s *kernel.Shapes, length, rows, cols int) (int, int) {
	leastRows, leastCols := sum(s, length, -min(b.upper, 0)), sum(s, length, max(b.lower, 0))
	switch {
	case length < 0 && rows == -1 && cols == -1 && b == band{}:
		return length, length
	case length < 0:
		return max(rows, tensor.Unknown), max(cols, tensor.Unknown)
	case rows == -1 && cols == -1:
		return max(leastRows, leastCols), max(leastRows, leastCols)
	case rows == -1:
		rows = leastRows
	case cols == -1:
		cols = leastCols
	}
	if rows < leastRows || cols < leastCols || rows != leastRows && cols != leastCols {
		s.Fail("diagonals %d to %d of a matrix of %d rows and %d columns do not have length %d", b.lower, b.upper, rows, cols, length)
	}
	return rows, cols
}

// padded makes output 0, filled with the padding value that is the last input of the newer ops.
func padded(c *kernel.Context) *tensor.Tensor {
	if len(c.Inputs) == 1 {
		return c.Zeros(0)
	}
	out := c.Out(0)
	layout.Fill(c.Team, out, c.In(len(c.Inputs)-1))
	return out
}

func matrixDiag(c *kernel.Context) error     { return moveBand(c, 1, padded(c), c.In(0), false) }
func matrixSetDiag(c *kernel.Context) error  { return moveBand(c, 2, cloned(c), c.In(1), false) }
func matrixDiagPart(c *kernel.Context) error { return moveBand(c, 1, c.In(0), padded(c), true) }

// moveBand copies the band that input k names from packed rows into matrices, or the other way.
func moveBand(c *kernel.Context, k int, matrices, packed *tensor.Tensor, extract bool) error {
	if matrices.Len() == 0 || packed.Len() == 0 {
		return nil
	}
	var b band
	if k < len(c.Inputs) {
		b = bandOf(c.Ints(k))
	}
	above, below, _ := strings.Cut(c.Attr.String("align"), "_")
	rows, cols, longest := matrices.Dim(-2), matrices.Dim(-1), packed.Dim(-1)
	for i := range b.count() {
		d := b.upper - i
		length := max(band{d, d}.longest(rows, cols), 0)
		inMatrix, inPacked := max(-d, 0)*cols+max(d, 0), i*longest
		if (d < 0 || above == "RIGHT") && (d > 0 || below == "RIGHT") {
			inPacked += longest - length
		}
		batch := matrices.Len() / (rows * cols)
		if extract {
			layout.Copy(c.Team, packed, inPacked, matrices, inMatrix,
				layout.Axis{Size: batch, Dst: b.count() * longest, Src: rows * cols}, layout.Axis{Size: length, Dst: 1, Src: cols + 1})
		} else {
			layout.Copy(c.Team, matrices, inMatrix, packed, inPacked,
				layout.Axis{Size: batch, Dst: rows * cols, Src: b.count() * longest}, layout.Axis{Size: length, Dst: cols + 1, Src: 1})
		}
	}
	return nil
}
