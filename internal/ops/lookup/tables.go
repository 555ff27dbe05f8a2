package lookup

import (
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// static is a table that is filled once, and then read without a lock.
type static struct {
	schema
	contents atomic.Pointer[entries]
}

func newStatic(_ *kernel.Context, s schema) (table, error) { return &static{schema: s}, nil }

func (*static) TypeName() string { return "static table" }

func (t *static) size() int {
	if e := t.contents.Load(); e != nil {
		return e.len()
	}
	return 0
}

func (t *static) find(_ *kernel.Run, keys, defaults, out *tensor.Tensor) error {
	e := t.contents.Load()
	if e == nil {
		return status.Errorf(status.FailedPrecondition, "the table is not initialized")
	}
	if defaults.Len() > 1 {
		defaults = defaults.Part(0) // TensorFlow's static table takes a default for each key, but uses the first
	}
	e.find(keys, defaults, out)
	return nil
}

func (*static) insert(_ *kernel.Run, _, _ *tensor.Tensor) error {
	return status.Errorf(status.Unimplemented, "a static table takes no new keys")
}

func (*static) remove(*kernel.Run, *tensor.Tensor) error {
	return status.Errorf(status.Unimplemented, "keys cannot be removed from a static table")
}

// replace initializes the table. Models run their initializers more than once, so
// a repeat is accepted, and, as in TensorFlow, recognised by its size alone.
func (t *static) replace(run *kernel.Run, keys, values *tensor.Tensor) error {
	if err := t.checkShapes(keys, values); err != nil {
		return err
	}
	if keys.Len() == 0 {
		return status.Invalidf("a static table needs at least one key")
	}
	e := newEntries(&t.schema)
	if err := e.insert(keys, values, false, run.MaxBytes()); err != nil {
		return err
	}
	if !t.contents.CompareAndSwap(nil, e) && t.size() != e.len() {
		return status.Errorf(status.FailedPrecondition, "the table is already initialized with other data")
	}
	return nil
}

func (t *static) export(_ *kernel.Run) (keys, values *tensor.Tensor, err error) {
	e := t.contents.Load()
	if e == nil {
		return nil, nil, status.Errorf(status.Aborted, "the table is not initialized")
	}
	return e.export()
}

// mutable is a table of scalars or vectors that can change.
type mutable struct {
	schema
	mu       sync.RWMutex
	contents *entries
}

func newMutable(_ *kernel.Context, s schema) (table, error) {
	return &mutable{schema: s, contents: newEntries(&s)}, nil
}

func (*mutable) TypeName() string { return "mutable table" }

func (t *mutable) size() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.contents.len()
}

func (t *mutable) find(_ *kernel.Run, keys, defaults, out *tensor.Tensor) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.contents.find(keys, defaults, out)
	return nil
}

func (t *mutable) insert(run *kernel.Run, keys, values *tensor.Tensor) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contents.insert(keys, values, true, run.MaxBytes())
}

func (t *mutable) remove(_ *kernel.Run, keys *tensor.Tensor) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.contents.remove(keys)
	return nil
}

func (t *mutable) replace(run *kernel.Run, keys, values *tensor.Tensor) error {
	if err := t.checkShapes(keys, values); err != nil {
		return err
	}
	e := newEntries(&t.schema)
	if err := e.insert(keys, values, true, run.MaxBytes()); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.contents = e
	return nil
}

func (t *mutable) export(_ *kernel.Run) (keys, values *tensor.Tensor, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.contents.export()
}
