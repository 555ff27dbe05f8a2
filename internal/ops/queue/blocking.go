package queue

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
)

// elementBytes is roughly what an element costs beyond its contents.
const elementBytes = 128

// turn is a lock that a run can give up waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// acquire takes the lock, unless the run ends or closed is closed first.
func (t turn) acquire(run *kernel.Run, closed <-chan struct{}) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-run.Ctx.Done():
		return run.Interrupted()
	case <-closed:
		return status.Errorf(status.Canceled, "the session was closed")
	}
}

func (t turn) release() { <-t }

// queue is a bounded buffer. Producers take turns, and so do consumers, so that batches do not interleave.
type queue struct {
	spec
	producer, consumer turn

	mu      sync.Mutex
	items   order
	closed  bool
	changed chan struct{} // closed at the next change; nil while nobody waits
}

func newQueue(n *kernel.Node, s spec) *queue {
	q := &queue{spec: s, producer: newTurn(), consumer: newTurn(), items: new(fifo)}
	switch s.kind {
	case shuffleKind:
		q.items = &shuffled{random: philox.Seeded(n).Sampler()}
	case priorityKind:
		q.items = new(prioritized)
	}
	return q
}

func (*queue) TypeName() string { return "queue" }

func (q *queue) notify() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// await gives up the lock until ready holds or the queue is closed.
func (q *queue) await(run *kernel.Run, ready func() bool) error {
	for !q.closed && !ready() {
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		changed := q.changed
		q.mu.Unlock()
		select {
		case <-changed:
		case <-run.Ctx.Done():
		}
		q.mu.Lock()
		if err := run.Interrupted(); err != nil {
			return err
		}
	}
	return nil
}

// inTurn runs act under the lock, once those who came before have finished.
func (q *queue) inTurn(run *kernel.Run, side turn, act func() error) error {
	if err := side.acquire(run, nil); err != nil {
		return err
	}
	defer side.release()
	q.mu.Lock()
	defer q.mu.Unlock()
	return act()
}

func errClosed() error { return status.Errorf(status.Canceled, "the queue is closed") }

// put adds count elements, each when there is room for it.
func (q *queue) put(run *kernel.Run, count int, item func(i int) (element, error)) error {
	return q.inTurn(run, q.producer, func() error {
		for i := range count {
			if err := q.await(run, func() bool { return q.items.Len() < q.capacity }); err != nil {
				return err
			}
			if q.closed {
				return errClosed()
			}
			if q.items.Len() > run.MaxBytes()/elementBytes {
				return status.Errorf(status.ResourceExhausted, "the queue is above the memory limit of %d bytes", run.MaxBytes())
			}
			if err := limits.Reserve(elementBytes * len(q.types)); err != nil {
				return err
			}
			next, err := item(i)
			if err != nil {
				return err
			}
			q.items.add(next)
			q.notify()
		}
		return nil
	})
}

// take removes count elements as they arrive, so that a batch may exceed the capacity.
// If it fails it removes none.
func (q *queue) take(run *kernel.Run, count int, allowFewer bool) (taken []element, err error) {
	err = q.inTurn(run, q.consumer, func() error {
		defer q.notify()
		for len(taken) < count {
			needed := q.reserve + 1
			if q.kind == priorityKind {
				needed = count - len(taken) // or the batch would not be sorted
			}
			err := q.await(run, func() bool { return q.items.Len() >= needed })
			if left := len(taken) + q.items.Len(); err == nil && q.closed && left < count {
				if !allowFewer || left == 0 {
					err = status.Errorf(status.OutOfRange, "the queue is closed, and has %d of the %d elements wanted", left, count)
				}
				count = left
			}
			if err != nil {
				q.items.restore(taken)
				return err
			}
			if len(taken) < count {
				taken = append(taken, q.items.next())
				q.notify()
			}
		}
		return nil
	})
	return taken, err
}

// closeInTurn closes the queue once the pending enqueues are done.
func (q *queue) closeInTurn(run *kernel.Run) error {
	return q.inTurn(run, q.producer, func() error {
		if q.closed {
			return errClosed()
		}
		q.closed = true
		q.notify()
		return nil
	})
}

// Close closes the queue at once, which ends every wait.
func (q *queue) Close() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.notify()
	return nil
}
