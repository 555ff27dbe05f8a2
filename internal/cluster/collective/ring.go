package collective

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	sectionAlignment = 64
	// A reduction that may be subdivided is, until its sections are no larger than this.
	largestSection = 4 << 20
	maxRings       = 1 << 10
)

// ring is an order of a group's ranks, in which each pulls from the one before it.
type ring struct {
	ranks []int
	self  int // this member's place in it
}

// newRing keeps each task's devices together, and starts them at an offset, which counts backwards from the last if it is negative.
func newRing(tasks [][]int, offset, rank int) ring {
	var r ring
	for _, devices := range tasks {
		devices, start := slices.Clone(devices), offset%len(devices)
		if offset < 0 {
			slices.Reverse(devices)
			start = -start
		}
		r.ranks = slices.Concat(r.ranks, devices[start:], devices[:start])
	}
	r.self = slices.Index(r.ranks, rank)
	return r
}

// after returns the place that lies some steps, which may be negative, after this member's.
func (r ring) after(steps int) int { return (r.self + steps + len(r.ranks)) % len(r.ranks) }

// offsets returns one offset for each ring over which a reduction is split.
func offsets(call *collective.Call, tasks int) []int {
	if len(call.Offsets) > 0 {
		return call.Offsets
	}
	if call.MaxSubdivisions == collective.NoSubdivision {
		return []int{0}
	}
	perTask := call.GroupSize / tasks
	most := min(cmp.Or(max(call.MaxSubdivisions, 0), 2), maxRings) * perTask
	count := 1
	for count < most && len(call.Output.Bytes())/(call.GroupSize*count) > largestSection {
		count++
	}
	list := make([]int, count)
	for i := range list {
		list[i] = i * max(perTask/count, 1) * (1 - i%2*2)
	}
	return list
}

// sectionLength returns the elements of each section but the last ones. TensorFlow goes on to the next
// multiple of the alignment even from one that is a multiple already, and a peer must cut where it does.
func sectionLength(t *tensor.Tensor, sections int) int {
	size := t.DType().Size()
	bytes := (t.Len() + sections - 1) / sections * size
	return (bytes/sectionAlignment + 1) * sectionAlignment / size
}

func (x *exchange) reduce() error {
	tasks := x.group.tasks()
	rings := offsets(x.Call, len(tasks))
	if len(rings) > maxRings {
		return status.Invalidf("a reduction can be split over %d rings, not %d", maxRings, len(rings))
	}
	total := x.Output.Len()
	length := sectionLength(x.Output, x.GroupSize*len(rings))
	for i, offset := range rings {
		r := newRing(tasks, offset, x.rank)
		for origin := range x.GroupSize {
			section := origin*len(rings) + i
			if start := section * length; start < total {
				count := min(length, total-start)
				x.spawn(func() error {
					return x.reduceSection(r, origin, section, x.Input.Part(start, count), x.Output.Part(start, count))
				})
			}
		}
	}
	return nil
}

// reduceSection takes a section round the ring twice. From its origin, each member folds in its own part,
// and the last one has the result; from there, each member keeps a copy.
func (x *exchange) reduceSection(r ring, origin, section int, own, result *tensor.Tensor) error {
	const folding, copying = 0, 1
	previous, next := r.after(-1), r.ranks[r.after(1)]
	hops, last := r.after(-origin), x.GroupSize-1
	partial := result
	switch {
	case hops > 0:
		var failure error
		size := result.DType().Size()
		err := x.pull(r.ranks[previous], x.key(folding, section, previous), &rpc.Chunk{Data: result.Bytes(), Arrived: func(from, to int) {
			piece := result.Part(from/size, (to-from)/size)
			if failure = cmp.Or(failure, x.Fold(piece, own.Part(from/size, piece.Len()))); hops == last {
				x.Finish(piece)
			}
		}})
		if err != nil || failure != nil {
			return cmp.Or(err, failure)
		}
	case own.Borrowed() || last == 0: // after a failure, gRPC may read what was offered for longer than a loan lasts
		tensor.Copy(result, 0, own, 0, own.Len())
	default:
		partial = own
	}
	if hops < last {
		// The result may overwrite what is offered here, because it cannot exist before that has been taken.
		x.offer(next, x.key(folding, section, r.self), partial.Bytes())
		if err := x.pull(r.ranks[previous], x.key(copying, section, previous), &rpc.Chunk{Data: result.Bytes()}); err != nil {
			return err
		}
	}
	if last > 0 && hops != last-1 {
		x.offer(next, x.key(copying, section, r.self), result.Bytes())
	}
	return nil
}

// gather takes each member's tensor round the ring once.
func (x *exchange) gather() error {
	count := x.Input.Len()
	if count == 0 {
		return nil
	}
	r := newRing(x.group.tasks(), 0, x.rank)
	previous, next := r.after(-1), r.after(1)
	tensor.Copy(x.Output, x.rank*count, x.Input, 0, count)
	for origin := range x.GroupSize {
		data := x.Output.Part(origin*count, count).Bytes()
		x.spawn(func() error {
			if origin != x.rank {
				if err := x.pull(previous, x.key(0, origin, previous), &rpc.Chunk{Data: data}); err != nil {
					return err
				}
			}
			if origin != next {
				x.offer(next, x.key(0, origin, x.rank), data)
			}
			return nil
		})
	}
	return nil
}
