// Package queue holds the ops that wait for one another: queues and mutexes.
package queue

import (
	"time"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	for _, op := range []kernel.Op{
		{Name: "FIFOQueue", Shape: handleShape, Run: open(fifoKind)},
		{Name: "PaddingFIFOQueue", Shape: handleShape, Run: open(paddingKind)},
		{Name: "RandomShuffleQueue", Shape: handleShape, Run: open(shuffleKind)},
		{Name: "PriorityQueue", Shape: handleShape, Run: open(priorityKind)},
		{Name: "QueueEnqueue", Shape: noTimeout, Run: onQueue(enqueue), Blocks: true},
		{Name: "QueueEnqueueMany", Shape: enqueueManyShape, Run: onQueue(enqueueMany), Blocks: true},
		{Name: "QueueDequeue", Shape: noTimeout, Run: onQueue(dequeue), Blocks: true},
		{Name: "QueueDequeueMany", Shape: dequeueBatchShape, Run: onQueue(dequeueBatch(false)), Blocks: true},
		{Name: "QueueDequeueUpTo", Shape: dequeueBatchShape, Run: onQueue(dequeueBatch(true)), Blocks: true},
		{Name: "QueueClose", Shape: kernel.ScalarOutputs, Run: onQueue(closeQueue), Blocks: true},
		{Name: "QueueSize", Shape: kernel.ScalarOutputs, Run: onQueue(size)},
		{Name: "QueueIsClosed", Shape: kernel.ScalarOutputs, Run: onQueue(isClosed)},
	} {
		v2 := op
		v2.Name += "V2"
		r.Add(op, v2)
	}
	r.Add([]kernel.Op{
		{Name: "MutexV2", Shape: kernel.ScalarOutputs, Run: openMutex},
		{Name: "MutexLock", Shape: kernel.ScalarOutputs, Run: lockMutex, Blocks: true},
		{Name: "ConsumeMutexLock", Shape: kernel.ScalarOutputs, Run: consumeLock},
		{Name: "Timestamp", Shape: kernel.ScalarOutputs, Run: timestamp},
	}...)
}

func handleShape(s *kernel.Shapes) {
	if s.OutTypes[0].IsRef() {
		s.Set(0, 2)
	} else {
		s.Set(0)
	}
}

func open(k kind) kernel.Kernel {
	return func(c *kernel.Context) error {
		want, err := newSpec(c.Node, k)
		if err != nil {
			return err
		}
		key := kernel.SharedKey(c.Node, "queue")
		q, err := kernel.Obtain(c.Resources, key, func() (*queue, error) { return newQueue(c.Node, want), nil })
		if err != nil {
			return err
		}
		if !q.equal(want) {
			return status.Invalidf("shared queue %q exists with other attributes", key.Name)
		}
		c.Set(0, tensor.Handle(q))
		return nil
	}
}

func onQueue(run func(c *kernel.Context, q *queue) error) kernel.Kernel {
	return func(c *kernel.Context) error {
		q, err := kernel.Object[*queue](c, 0)
		if err != nil {
			return err
		}
		return run(c, q)
	}
}

func noTimeout(s *kernel.Shapes) {
	if timeout := s.Attr.Int("timeout_ms"); timeout != -1 {
		s.Fail("timeout_ms must be -1, but is %d; give the run a deadline instead", timeout)
	}
}

func enqueue(c *kernel.Context, q *queue) error {
	if err := q.admit(c, 0); err != nil {
		return err
	}
	item, err := c.KeepAll(c.Inputs[1:])
	if err != nil {
		return err
	}
	return q.put(c.Run, 1, func(int) (element, error) { return item, nil })
}

func enqueueManyShape(s *kernel.Shapes) {
	noTimeout(s)
	count := tensor.Unknown
	for i := 1; i < s.NumInputs(); i++ {
		if dims, ok := s.MinRank(i, 1); ok {
			count = s.Merge("the components' first sizes", count, dims[0])
		}
	}
}

func enqueueMany(c *kernel.Context, q *queue) error {
	if err := q.admit(c, 1); err != nil {
		return err
	}
	return q.put(c.Run, c.In(1).Dim(0), func(i int) (_ element, err error) {
		item := make(element, len(q.types))
		for k, batch := range c.Inputs[1:] {
			if item[k], err = c.Clone(batch.Row(i)); err != nil { // a view would keep the whole batch alive
				return nil, err
			}
		}
		return item, c.Interrupted()
	})
}

func dequeue(c *kernel.Context, q *queue) error {
	if err := q.checkTypes(c.OutTypes); err != nil {
		return err
	}
	items, err := q.take(c.Run, 1, false)
	if err == nil {
		copy(c.Outputs, items[0])
	}
	return err
}

func dequeueBatchShape(s *kernel.Shapes) {
	noTimeout(s)
	s.Size(1)
}

func dequeueBatch(allowFewer bool) func(c *kernel.Context, q *queue) error {
	return func(c *kernel.Context, q *queue) error {
		if err := q.checkTypes(c.OutTypes); err != nil {
			return err
		}
		if len(q.shapes) == 0 {
			return status.Invalidf("a queue without shapes cannot give batches")
		}
		items, err := q.take(c.Run, c.Int(1), allowFewer)
		for k := 0; k < len(q.shapes) && err == nil; k++ {
			err = batch(c, k, q.shapes[k].Dims, items)
		}
		return err
	}
}

// batch stacks component k of the items into output k, padding the sizes that are not declared.
func batch(c *kernel.Context, k int, declared tensor.Shape, items []element) error {
	shape := append(tensor.Shape{len(items)}, declared...)
	row := shape[1:]
	for axis := range row {
		row[axis] = max(row[axis], 0)
		for _, item := range items {
			row[axis] = max(row[axis], item[k].Dim(axis))
		}
	}
	out, err := c.AllocZeros(k, shape...)
	if err != nil {
		return err
	}
	var axes []layout.Axis
	for i, item := range items {
		axes = layout.Box(axes[:0], item[k].Shape(), row, item[k].Shape())
		layout.Copy(c.Team, out, i*row.Len(), item[k], 0, axes...)
	}
	return nil
}

func closeQueue(c *kernel.Context, q *queue) error {
	if c.Attr.Bool("cancel_pending_enqueues") {
		return q.Close()
	}
	return q.closeInTurn(c.Run)
}

func size(c *kernel.Context, q *queue) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	kernel.Out[int32](c, 0)[0] = int32(q.items.Len())
	return nil
}

func isClosed(c *kernel.Context, q *queue) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	kernel.Out[bool](c, 0)[0] = q.closed
	return nil
}

func timestamp(c *kernel.Context) error {
	kernel.Out[float64](c, 0)[0] = float64(time.Now().UnixMicro()) / 1e6
	return nil
}
