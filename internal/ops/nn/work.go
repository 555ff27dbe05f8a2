package nn

import (
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// smallWork is the cost, in the units of Team.For, below which one thread is best.
	smallWork = 1 << 15
	// blockLen is how many elements a kernel of several passes takes at a time, to stay in the first cache.
	blockLen = 2048
	// maxShards is the most partial sums of a reduction. Their number depends on
	// sizes alone, so that a result does not change with the number of threads.
	maxShards = 8
)

// job is work on a range of items.
type job interface{ run(lo, hi int) }

// spread runs a job on n items that each cost so much. It allocates only if the work is large.
func spread[J job](team *cpu.Team, n, cost int, j J) {
	if isSmall(n, cost) {
		j.run(0, n)
	} else {
		spreadLarge(team, n, cost, j)
	}
}

//go:noinline
func spreadLarge[J job](team *cpu.Team, n, cost int, j J) { team.For(n, cost, j.run) }

func isSmall(n, cost int) bool { return float64(n)*float64(cost) < smallWork }

// scratch is working memory that outlives a kernel's run, so that the next need not allocate.
type scratch struct {
	buffer tensor.Buffer
	header tensor.Tensor
	shape  [1]int
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// borrow returns n dirty elements, valid until release. The size of some tensor must bound n.
func borrow[T tensor.Number](n int) ([]T, *scratch) {
	s := scratches.Get().(*scratch)
	s.shape[0] = n
	s.buffer.Lend(&s.header, tensor.TypeOf[T](), s.shape[:])
	return tensor.Data[T](&s.header), s
}

func (s *scratch) release() { scratches.Put(s) }

// sumShards sets sums to the total of shards partial sums, each of which add makes from zeros.
func sumShards[T tensor.Number](team *cpu.Team, sums []T, shards, cost int, add func(shard int, partial []T)) {
	if shards <= 1 {
		clear(sums)
		add(0, sums)
		return
	}
	partials, memory := borrow[T](shards * len(sums))
	defer memory.release()
	team.For(shards, cost, func(lo, hi int) {
		for shard := lo; shard < hi; shard++ {
			partial := partials[shard*len(sums):][:len(sums)]
			clear(partial)
			add(shard, partial)
		}
	})
	columnSums(sums, partials)
}

// share returns part i of n things cut into nearly equal parts.
func share(n, parts, i int) (lo, hi int) {
	size, extra := n/parts, n%parts
	return i*size + min(i, extra), (i+1)*size + min(i+1, extra)
}

// sumBlocks sets sums to the column sums of a matrix of count elements. terms returns
// the elements from an offset on, as many as room holds, and may build them there.
func sumBlocks[T tensor.Number](team *cpu.Team, sums []T, count int, terms func(room []T, offset int) []T) {
	cols := len(sums)
	shards, step := max(min(count/smallWork, maxShards), 1), wholeRows(cols)
	sumShards(team, sums, shards, count/shards, func(shard int, partial []T) {
		room, memory := borrow[T](step + cols)
		defer memory.release()
		lo, hi := share(count/cols, shards, shard)
		for at := lo * cols; at < hi*cols; at += step {
			columnSums(room[step:], terms(room[:min(step, hi*cols-at)], at))
			addTo(partial, room[step:])
		}
	})
}

// wholeRows returns about blockLen elements, as a whole number of rows.
func wholeRows(cols int) int { return max(blockLen/cols, 1) * cols }

func channelsFirst(n *kernel.Node) bool {
	return strings.HasPrefix(string(n.Attr.Value("data_format").GetS()), "NC")
}

// channelsLast returns the elements of a batch of images with the channels
// innermost: t itself, unless its channels come first. The shape does not change.
func channelsLast(t *tensor.Tensor, first bool, spatialRank int) *tensor.Tensor {
	if !first {
		return t
	}
	images, channels, pixels := t.Shape().Around(t.Rank() - spatialRank - 1)
	moved := tensor.Zeros(t.DType(), t.Shape())
	swapAxes(moved, t, images, channels, pixels)
	return moved
}

// restoreChannels undoes channelsLast in place, for an output.
func restoreChannels(t *tensor.Tensor, first bool, spatialRank int) {
	if first {
		images, channels, pixels := t.Shape().Around(t.Rank() - spatialRank - 1)
		swapAxes(t, t.Clone(), images, pixels, channels)
	}
}

func swapAxes(dst, src *tensor.Tensor, batch, rows, cols int) {
	layout.Transpose(nil, dst, src, tensor.Shape{batch, rows, cols}, []int{0, 2, 1})
}
