package eager

import (
	"context"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// defaultLimit bounds the memory of a queue whose producer outruns it.
const defaultLimit = 1 << 16

// Executor decides when ops run. A synchronous one runs each on its caller's goroutine.
//
// An asynchronous one queues them and runs them in order. The first that fails takes the rest of the
// queue with it, and until ClearError every new op fails with its error. It holds a goroutine only
// while it has work, so it needs no closing. It is safe for concurrent use, by any contexts.
type Executor struct {
	async bool
	limit int

	mu      sync.Mutex
	changed sync.Cond
	queue   []*task // the first is running
	err     error

	ahead int // how many jobs after the first have begun; only the working goroutine uses it
}

// promise is the outputs of a queued op. It is apart from the task so that it keeps no input alive.
type promise struct {
	done   chan struct{}
	values []*tensor.Tensor
	err    error
}

type task struct {
	*promise
	ctx    context.Context
	kernel *prepared
	job    Job // in place of kernel, if the op needs other tasks
	inputs []*Handle
	// abandoned says that an earlier op failed.
	abandoned bool
}

// NewExecutor returns an executor. Queuing an op waits while limit are pending; zero means a large limit.
func NewExecutor(async bool, limit int) *Executor {
	if limit <= 0 {
		limit = defaultLimit
	}
	e := &Executor{async: async, limit: limit}
	e.changed.L = &e.mu
	return e
}

// Async reports whether e queues its ops.
func (e *Executor) Async() bool { return e.async }

// Wait waits for the ops queued so far, or until ctx ends, and returns the executor's error.
func (e *Executor) Wait(ctx context.Context) error {
	if last := e.last(); last != nil {
		select {
		case <-last.done:
		case <-ctx.Done():
			return status.FromContext(ctx)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// ClearError lets ops run again. The handles that failed stay failed.
func (e *Executor) ClearError() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.err = nil
}

func (e *Executor) last() *promise {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 {
		return nil
	}
	return e.queue[len(e.queue)-1].promise
}

func (e *Executor) drain() {
	if last := e.last(); last != nil {
		<-last.done
	}
}

func (e *Executor) enqueue(t *task) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.queue) >= e.limit {
		e.changed.Wait()
	}
	if e.err != nil {
		return e.err
	}
	for _, input := range t.inputs {
		input.Retain()
	}
	if e.queue = append(e.queue, t); len(e.queue) == 1 {
		go e.work(t)
	}
	return nil
}

// work runs the queue, of which t is the first, until it is empty.
func (e *Executor) work(t *task) {
	for t != nil {
		switch {
		case t.job != nil && t.err != nil:
			t.job.Abandon(t.err)
		case t.job != nil:
			t.job.Start(t.ctx)
			e.startAhead()
			t.values, t.err = t.job.Finish(t.ctx)
		case t.err == nil:
			t.err = t.run()
		}
		e.ahead = max(e.ahead-1, 0)
		for _, input := range t.inputs {
			input.Release()
		}
		t = e.finish(t)
	}
}

// finish publishes t's result, and returns the next task.
func (e *Executor) finish(t *task) *task {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue[0], e.queue = nil, e.queue[1:]
	if t.err != nil && !t.abandoned {
		e.err = t.err
		for _, later := range e.queue {
			later.err, later.abandoned = t.err, true
		}
	}
	close(t.done)
	e.changed.Broadcast()
	if len(e.queue) == 0 {
		return nil
	}
	return e.queue[0]
}

func (t *task) run() (err error) {
	defer status.Recover(&err) // no caller lies above an executor's goroutine
	frame := t.kernel.acquire()
	defer t.kernel.release(frame)
	if err := t.kernel.run(t.ctx, frame, t.inputs); err != nil {
		return err
	}
	t.values = make([]*tensor.Tensor, len(frame.Outputs))
	for i, output := range frame.Outputs {
		t.values[i] = output.Keep()
	}
	return nil
}
