package collective

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// broadcast goes down a tree of one device from each task, and then down a tree within each task.
func (x *exchange) broadcast(source int) error {
	if x.Input != nil {
		tensor.Copy(x.Output, 0, x.Input, 0, x.Input.Len())
	}
	trees := x.group.tasks()
	if len(trees) > 1 {
		envoys := make([]int, len(trees))
		for i, devices := range trees {
			envoys[i] = devices[rootOf(devices, source)]
		}
		trees = slices.Insert(trees, 0, envoys)
	}
	for number, ranks := range trees {
		if self := slices.Index(ranks, x.rank); self >= 0 {
			if err := x.descend(number, ranks, self, rootOf(ranks, source)); err != nil {
				return err
			}
		}
	}
	return nil
}

// rootOf returns the place of the source among some ranks, or else the first.
func rootOf(ranks []int, source int) int { return max(slices.Index(ranks, source), 0) }

func (x *exchange) descend(tree int, ranks []int, self, root int) error {
	data := x.Output.Bytes()
	if self != root {
		from, chunk := parent(self, root), &rpc.Chunk{Data: data}
		if x.Output.DType() == tensor.Bool {
			chunk.Arrived = func(from, to int) { // Go's operators misbehave on any bool but 0 and 1
				for i := from; i < to; i++ {
					data[i] = min(data[i], 1)
				}
			}
		}
		if err := x.pull(ranks[from], x.key(tree, from, self), chunk); err != nil {
			return err
		}
	}
	for child, rank := range ranks {
		if child != root && parent(child, root) == self {
			x.offer(rank, x.key(tree, self, child), data)
		}
	}
	return nil
}

// parent returns whom a place pulls from. The places form a binary heap, before which a root other than 0 stands as well.
func parent(place, root int) int {
	switch {
	case root == 0:
		return (place - 1) / 2
	case place < 2:
		return root
	}
	return place/2 - 1
}
