package layout

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// mover holds the inner loops for elements of one size.
type mover interface {
	// plane runs two nested loops of a strided copy.
	plane(dst *tensor.Tensor, d int, src *tensor.Tensor, s int, rows, cols Axis)
	// gather copies the chosen rows of src, counted from s, to consecutive rows of dst.
	gather(dst *tensor.Tensor, d int, src *tensor.Tensor, s int, rows []int, width int)
}

type elements[T any] struct{}

func moverOf(t *tensor.Tensor) mover {
	switch t.DType().Size() {
	case 1:
		return elements[uint8]{}
	case 2:
		return elements[uint16]{}
	case 4:
		return elements[uint32]{}
	case 8:
		return elements[uint64]{}
	case 16:
		return elements[complex128]{}
	}
	if t.DType() == tensor.String {
		return elements[string]{}
	}
	return elements[tensor.Object]{}
}

const (
	// tileSize is the side of the squares in which a transposition stays in cache.
	tileSize = 16
	// shortRun is the longest run for which a loop beats a call to copy.
	shortRun = 3
)

func (elements[T]) plane(to *tensor.Tensor, d int, from *tensor.Tensor, s int, rows, cols Axis) {
	dst, src := tensor.Raw[T](to), tensor.Raw[T](from)
	if cols.Size == 1 {
		rows, cols = cols, rows
	}
	switch n := cols.Size; {
	case n <= shortRun: // the long loop goes inside, over as many rows as stay in cache
		for first := 0; first < rows.Size; first += tileSize * tileSize {
			band := Axis{min(tileSize*tileSize, rows.Size-first), rows.Dst, rows.Src}
			stride(dst, d+first*rows.Dst, src, s+first*rows.Src, cols, band)
		}
	case cols.Dst != 1:
		stride(dst, d, src, s, rows, cols)
	case cols.Src == 1:
		for range rows.Size {
			copy(dst[d:d+n], src[s:s+n])
			d, s = d+rows.Dst, s+rows.Src
		}
	case cols.Src == 0:
		for range rows.Size {
			fill(dst[d:d+n], src[s])
			d, s = d+rows.Dst, s+rows.Src
		}
	case rows.Src != 1 || rows.Size == 1:
		stride(dst, d, src, s, rows, cols)
	case to.DType().Size() == 4 && cols.Src >= rows.Size && rows.Dst >= n:
		cpu.Transpose(tensor.Raw[uint32](to)[d:], rows.Dst, tensor.Raw[uint32](from)[s:], cols.Src, n, rows.Size)
	default:
		for first := 0; first < n; first += tileSize {
			stride(dst, d+first, src, s+first*cols.Src, rows, Axis{min(tileSize, n-first), 1, cols.Src})
		}
	}
}

// stride is kept out of line so that its counters stay in registers.
//
//go:noinline
func stride[T any](dst []T, d int, src []T, s int, rows, cols Axis) {
	for range rows.Size {
		for n, i, j := cols.Size, d, s; n > 0; n, i, j = n-1, i+cols.Dst, j+cols.Src {
			dst[i] = src[j]
		}
		d, s = d+rows.Dst, s+rows.Src
	}
}

func fill[T any](dst []T, value T) {
	const seed, longestCopy = 16, 2048 // the copies' source stays in the first-level cache
	done := min(len(dst), seed)
	for i := range dst[:done] {
		dst[i] = value
	}
	for done < len(dst) {
		done += copy(dst[done:], dst[:min(done, longestCopy)])
	}
}

func (elements[T]) gather(to *tensor.Tensor, d int, from *tensor.Tensor, s int, rows []int, width int) {
	dst, src := tensor.Raw[T](to)[d:], tensor.Raw[T](from)[s:]
	if width == 1 {
		for i, row := range rows {
			if row >= 0 {
				dst[i] = src[row]
			}
		}
		return
	}
	for i, row := range rows {
		if row >= 0 {
			copy(dst[i*width:][:width], src[row*width:][:width])
		}
	}
}
