// Package layout moves the elements of tensors of any type: strided copies,
// transposition, joining, slicing, gathering and scattering.
//
// Its copies run in parallel when they are large, and do not allocate when warm.
package layout

import (
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// StackRank is the rank up to which per-axis working arrays stay on the stack.
const StackRank = 8

// Axis is one loop of a strided copy: its length, and how many elements a step
// advances in the destination and in the source. Strides may be zero or negative.
type Axis struct{ Size, Dst, Src int }

// Box appends to axes the loops that visit a box of the given sizes in two row-major arrays.
func Box(axes []Axis, sizes, dst, src tensor.Shape) []Axis {
	first := len(axes)
	for _, size := range sizes {
		axes = append(axes, Axis{Size: size})
	}
	for i, dstStride, srcStride := len(sizes)-1, 1, 1; i >= 0; i-- {
		axes[first+i].Dst, axes[first+i].Src = dstStride, srcStride
		dstStride, srcStride = dstStride*dst[i], srcStride*src[i]
	}
	return axes
}

// Copy runs nested loops, outermost first, that copy from src to dst starting at the two offsets.
// The tensors' elements have one size, and what is read is not also written.
func Copy(team *cpu.Team, dst *tensor.Tensor, dstAt int, src *tensor.Tensor, srcAt int, axes ...Axis) {
	job := copyJob{dst: dst, src: src, dstAt: dstAt, srcAt: srcAt, rows: Axis{Size: 1}, cols: Axis{Size: 1}, grain: 1}
	var stack [StackRank]Axis
	loops, empty := coalesce(stack[:0], axes)
	if empty {
		return
	}
	if len(loops) > len(job.outer)+2 {
		for i := range loops[0].Size {
			Copy(team, dst, dstAt+i*loops[0].Dst, src, srcAt+i*loops[0].Src, loops[1:]...)
		}
		return
	}
	if len(loops) > 1 {
		job.cols, loops = loops[len(loops)-1], loops[:len(loops)-1]
		// In a transposition, the loop that reads neighbours pairs with the one that writes them.
		if i := slices.IndexFunc(loops, func(a Axis) bool { return a.Src == 1 }); i >= 0 && job.cols.Src > 1 {
			last := len(loops) - 1
			loops[i], loops[last], job.grain = loops[last], loops[i], tileSize
		}
	}
	if len(loops) > 0 {
		job.rows, loops = loops[len(loops)-1], loops[:len(loops)-1]
	}
	if job.cols.Size == 1 {
		job.grain = runGrain
	}
	job.rank = copy(job.outer[:], loops)
	items := job.bands()
	for _, loop := range loops {
		items *= loop.Size
	}
	spread(&copyJobs, team, items, cost(dst, min(job.grain, job.rows.Size)*job.cols.Size), job)
}

// coalesce appends axes to loops, less those of one step, and fuses neighbours that act as one.
func coalesce(loops, axes []Axis) (_ []Axis, empty bool) {
	for _, a := range axes {
		switch last := len(loops) - 1; {
		case a.Size == 0:
			return nil, true
		case a.Size == 1:
		case last >= 0 && loops[last].Dst == a.Dst*a.Size && loops[last].Src == a.Src*a.Size:
			loops[last] = Axis{loops[last].Size * a.Size, a.Dst, a.Src}
		default:
			loops = append(loops, a)
		}
	}
	return loops, false
}

// runGrain is the fewest elements of a single loop that one thread copies.
const runGrain = 1024

// copyJob is a stack of planes. An item of work is a band of grain rows in one plane.
type copyJob struct {
	dst, src     *tensor.Tensor
	dstAt, srcAt int
	outer        [StackRank - 2]Axis
	rank, grain  int
	rows, cols   Axis
}

var copyJobs sync.Pool

func (j *copyJob) bands() int { return (j.rows.Size + j.grain - 1) / j.grain }

func (j *copyJob) work(lo, hi int) {
	move, bands := moverOf(j.dst), j.bands()
	for lo < hi {
		plane, band := lo/bands, lo%bands
		count, first := min(bands-band, hi-lo), band*j.grain
		rows := Axis{min(count*j.grain, j.rows.Size-first), j.rows.Dst, j.rows.Src}
		d, s := j.dstAt+first*rows.Dst, j.srcAt+first*rows.Src
		for k := j.rank - 1; k >= 0; k-- {
			a := j.outer[k]
			d, s, plane = d+plane%a.Size*a.Dst, s+plane%a.Size*a.Src, plane/a.Size
		}
		move.plane(j.dst, d, j.src, s, rows, j.cols)
		lo += count
	}
}

// cost estimates the cycles that copying a run of t's elements takes.
func cost(t *tensor.Tensor, elements int) int {
	const bytesPerCycle, overhead = 8, 4
	return overhead + elements*max(t.DType().Size(), 1)/bytesPerCycle
}

// boundJob pairs a job with its work method, so that handing it to a team makes no closure.
type boundJob[J any] struct {
	job  J
	work func(lo, hi int)
}

// spread runs a job's items on a team. pool holds the bound jobs of this type.
func spread[J any, P interface {
	*J
	work(lo, hi int)
}](pool *sync.Pool, team *cpu.Team, items, itemCost int, job J) {
	bound, _ := pool.Get().(*boundJob[J])
	if bound == nil {
		bound = new(boundJob[J])
		bound.work = P(&bound.job).work
	}
	bound.job = job
	team.For(items, itemCost, bound.work)
	bound.job = *new(J) // the pool must not keep tensors alive
	pool.Put(bound)
}

// Fill sets every element of dst to the first of value.
func Fill(team *cpu.Team, dst, value *tensor.Tensor) {
	Copy(team, dst, 0, value, 0, Axis{Size: dst.Len(), Dst: 1})
}

// Clone copies all of src into dst, which has as many elements.
func Clone(team *cpu.Team, dst, src *tensor.Tensor) {
	Copy(team, dst, 0, src, 0, Axis{dst.Len(), 1, 1})
}

// Transpose writes to dst the elements of src, seen with the given dimensions, so that
// axis i of the result is axis perm[i] of the source. The shapes of dst and src are not used.
func Transpose(team *cpu.Team, dst, src *tensor.Tensor, dims tensor.Shape, perm []int) {
	var sourceStack, stack [StackRank]Axis
	source, axes := Box(sourceStack[:0], dims, dims, dims), stack[:0]
	for _, p := range perm {
		axes = append(axes, source[p])
	}
	Copy(team, dst, 0, src, 0, dense(axes)...)
}

// dense sets the destination's strides so that the loops write it in order.
func dense(axes []Axis) []Axis {
	for i, stride := len(axes)-1, 1; i >= 0; i-- {
		axes[i].Dst = stride
		stride *= axes[i].Size
	}
	return axes
}

// Broadcast appends to axes the loops that fill an array of shape to from one of shape from,
// which must broadcast to it.
func Broadcast(axes []Axis, to, from tensor.Shape) []Axis {
	axes = Box(axes, to, to, to)
	for back, stride := 1, 1; back <= len(to); back++ {
		a := &axes[len(axes)-back]
		a.Src = 0
		if back <= len(from) && from[len(from)-back] != 1 {
			a.Src = stride
			stride *= a.Size
		}
	}
	return axes
}

// SetInts stores values in an Int32 or Int64 tensor with as many elements.
func SetInts(dst *tensor.Tensor, values []int) {
	if dst.DType() == tensor.Int32 {
		convertInts(tensor.Data[int32](dst), values)
	} else {
		convertInts(tensor.Data[int64](dst), values)
	}
}

func convertInts[T int32 | int64](dst []T, values []int) {
	for i, v := range values {
		dst[i] = T(v)
	}
}

// Conjugate negates, in place, the imaginary parts of t if it has any, and returns t.
func Conjugate(t *tensor.Tensor) *tensor.Tensor {
	if memory, size := t.Bytes(), t.DType().Size(); t.DType().IsComplex() {
		for i := size - 1; i < len(memory); i += size {
			memory[i] ^= 0x80 // the sign bit
		}
	}
	return t
}
