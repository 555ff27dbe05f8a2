package math

import (
	"math"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// A reducer is an associative operation, in the forms that reductions, scans and segments need.
type reducer[T any] struct {
	identity T
	fold     binaryLoop[T, T]
	// row reduces adjacent elements.
	row func(src []T) T
	// columns, if it is not nil, is a faster way to fold rows that are stride apart into dst.
	columns func(dst, src []T, rows, stride int)
	// running, if it is not nil, is a faster way to set dst[i] to the reduction of src[:i+1].
	running unaryLoop[T, T]
}

func sumReducer[T tensor.Number]() *reducer[T] {
	r := &reducer[T]{fold: vectorized(cpu.OpAdd, add[T]), running: func(dst, src []T) {
		var sum T
		for i, x := range src[:len(dst)] {
			sum += x
			dst[i] = sum
		}
	}}
	r.columns = ifFloat32(cpu.ColumnSums, r.columns)
	r.row = ifFloat32(cpu.Sum, func(src []T) T {
		var a, b, c, d T
		for ; len(src) >= 4; src = src[4:] {
			a, b, c, d = a+src[0], b+src[1], c+src[2], d+src[3]
		}
		for _, x := range src {
			a += x
		}
		return (a + b) + (c + d)
	})
	return r
}

func prodReducer[T tensor.Number]() *reducer[T] {
	return &reducer[T]{identity: 1, fold: vectorized(cpu.OpMul, multiply[T]), row: func(src []T) T {
		product := T(1)
		for _, x := range src {
			product *= x
		}
		return product
	}}
}

func maxReducer[T tensor.Real]() *reducer[T] {
	lowest, _ := limits[T](math.Inf(1))
	return &reducer[T]{identity: lowest, fold: vectorized(cpu.OpMax, maximum[T]), row: ifFloat32(cpu.MaxOf, slices.Max[[]T])}
}

func minReducer[T tensor.Real]() *reducer[T] {
	_, highest := limits[T](math.Inf(1))
	return &reducer[T]{identity: highest, fold: vectorized(cpu.OpMin, minimum[T]), row: ifFloat32(cpu.MinOf, slices.Min[[]T])}
}

func logicalReducer(identity bool, fold binaryLoop[bool, bool]) *reducer[bool] {
	return &reducer[bool]{identity: identity, fold: fold, row: func(src []bool) bool { return slices.Contains(src, !identity) != identity }}
}

// logSumExpReducer serves scans only.
func logSumExpReducer[T tensor.Float]() *reducer[T] {
	return &reducer[T]{identity: T(math.Inf(-1)), fold: pairwise(func(x, y T) T {
		low, high := min(x, y), max(x, y)
		if math.IsInf(float64(high), 0) {
			return high
		}
		return high + T(math.Log1p(math.Exp(float64(low-high))))
	})}
}

// limits returns the least and greatest integer of type T, or ∓float if T is a float.
func limits[T tensor.Real](float float64) (lowest, highest T) {
	dtype := tensor.TypeOf[T]()
	all := ^uint64(0) >> (64 - 8*unsafe.Sizeof(lowest))
	switch {
	case dtype.IsFloat():
		return T(-float), T(float)
	case dtype.IsSigned():
		return -T(all>>1) - 1, T(all >> 1)
	}
	return 0, T(all)
}

// finiteLimits returns the least and greatest finite value of dtype, which T stands for.
func finiteLimits[T tensor.Real](dtype tensor.DType) (lowest, highest T) {
	switch dtype {
	case tensor.Float16:
		return limits[T](0x1.ffcp15)
	case tensor.BFloat16:
		return limits[T](0x1.fep127)
	case tensor.Float32:
		return limits[T](math.MaxFloat32)
	}
	return limits[T](math.MaxFloat64)
}

// A pass reduces the middle axis of an array of shape [outer, size, inner].
type pass struct{ outer, size, inner int }

// A long axis is reduced in blocks, and then their results are. That bounds the
// rounding error of a sum, and shares out work in the same way for any number of threads.
const (
	rowBlock    = 2048 // adjacent elements
	columnBlock = 256  // rows
	columnTile  = 1024 // columns that one item of work covers
)

func (p pass) block() int {
	if p.inner == 1 {
		return rowBlock
	}
	return columnBlock
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// reduce sets dst, of shape [outer, inner], to the reduction of src. No size may be zero.
func (r *reducer[T]) reduce(team *cpu.Team, dst, src []T, p pass) {
	blocks := ceilDiv(p.size, p.block())
	if blocks == 1 {
		r.reduceBlocks(team, dst, src, p)
		return
	}
	partial, memory := borrow[T](p.outer * blocks * p.inner)
	r.reduceBlocks(team, partial, src, p)
	r.reduce(team, dst, partial, pass{p.outer, blocks, p.inner})
	memory.release()
}

// reduceBlocks sets dst, of shape [outer, blocks, inner], to the reduction of each block.
func (r *reducer[T]) reduceBlocks(team *cpu.Team, dst, src []T, p pass) {
	items := len(dst) / p.inner * ceilDiv(p.inner, columnTile)
	if staysSerial(len(src), cheap) {
		r.reduceItems(dst, src, p, 0, items)
	} else {
		team.For(items, len(src)/items, func(lo, hi int) { r.reduceItems(dst, src, p, lo, hi) })
	}
}

func (r *reducer[T]) reduceItems(dst, src []T, p pass, lo, hi int) {
	block := p.block()
	if p.inner == 1 && p.size <= block {
		for i := lo; i < hi; i++ {
			dst[i] = r.row(src[i*p.size:][:p.size])
		}
		return
	}
	blocks, tiles := ceilDiv(p.size, block), ceilDiv(p.inner, columnTile)
	for item := lo; item < hi; item++ {
		result, column := item/tiles, item%tiles*columnTile
		first := result % blocks * block
		rows := min(block, p.size-first)
		in := src[(result/blocks*p.size+first)*p.inner+column:]
		out := dst[result*p.inner+column:][:min(columnTile, p.inner-column)]
		if p.inner == 1 {
			out[0] = r.row(in[:rows])
		} else {
			r.foldRows(out, in, rows, p.inner)
		}
	}
}

// foldRows sets dst to the reduction of one or more rows of src, which are stride apart.
func (r *reducer[T]) foldRows(dst, src []T, rows, stride int) {
	if r.columns != nil {
		r.columns(dst, src, rows, stride)
		return
	}
	copy(dst, src)
	for row := 1; row < rows; row++ {
		r.fold(dst, dst, src[row*stride:][:len(dst)])
	}
}
