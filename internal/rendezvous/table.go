package rendezvous

import (
	"context"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Table is a Rendezvous within one process. Values sent under one key are received in order.
// The zero value is empty.
type Table struct {
	mu      sync.Mutex
	values  map[Key][]Value
	waiters map[Key][]chan Value // closed by Abort
	failure error
}

// TypeName implements tensor.Object, so that a table can be kept among resources.
func (t *Table) TypeName() string { return "rendezvous" }

// Send implements Rendezvous.
func (t *Table) Send(key Key, value Value) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return t.failure
	}
	if waiter, found := pop(t.waiters, key); found {
		waiter <- value
	} else {
		push(&t.values, key, value)
	}
	return nil
}

// Recv implements Rendezvous. A receiver that gives up takes nothing from the next one.
func (t *Table) Recv(ctx context.Context, key Key) (*tensor.Tensor, error) {
	t.mu.Lock()
	value, found := pop(t.values, key)
	if failure := t.failure; found || failure != nil {
		t.mu.Unlock()
		if failure != nil {
			return nil, failure
		}
		return value.read()
	}
	waiter := make(chan Value, 1)
	push(&t.waiters, key, waiter)
	t.mu.Unlock()
	select {
	case value, found = <-waiter:
	case <-ctx.Done():
		if t.withdraw(key, waiter) {
			return nil, status.FromContext(ctx)
		}
		value, found = <-waiter
	}
	if !found {
		return nil, t.Err()
	}
	return value.read()
}

// withdraw reports whether the waiter was still waiting.
func (t *Table) withdraw(key Key, waiter chan Value) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.waiters[key], waiter)
	if i < 0 {
		return false
	}
	if t.waiters[key] = slices.Delete(t.waiters[key], i, i+1); len(t.waiters[key]) == 0 {
		delete(t.waiters, key)
	}
	return true
}

// Abort drops the table's values, and fails all receives and later sends with cause. The first cause stays.
func (t *Table) Abort(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return
	}
	for _, waiters := range t.waiters {
		for _, waiter := range waiters {
			close(waiter)
		}
	}
	t.failure, t.values, t.waiters = cause, nil, nil
}

// Err returns why the table was aborted, or nil.
func (t *Table) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

func (t *Table) state() (empty bool, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.values) == 0, t.failure
}

func push[T any](queues *map[Key][]T, key Key, item T) {
	if *queues == nil {
		*queues = map[Key][]T{}
	}
	(*queues)[key] = append((*queues)[key], item)
}

func pop[T any](queues map[Key][]T, key Key) (item T, found bool) {
	queue := queues[key]
	switch len(queue) {
	case 0:
		return item, false
	case 1:
		delete(queues, key)
	default:
		queues[key] = queue[1:]
	}
	item, queue[0] = queue[0], item
	return item, true
}
