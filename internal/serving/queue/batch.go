package queue

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Batching says how requests are joined along their first dimension.
type Batching struct {
	// MaxRows is the size of a full batch. A request of up to MaxRequestRows is split to fit.
	MaxRows, MaxRequestRows int
	// MaxWaitingRows bounds the rows of the batches that have not started.
	MaxWaitingRows int
	// Timeout is how long a batch waits to fill. It goes on filling until a run is free.
	Timeout time.Duration
	// Sizes, if there are any, are those to which a batch is padded. They rise to MaxRows.
	Sizes []int
	// Threads caps Options.Runs, unless it is zero.
	Threads int
	// Pool labels the metrics.
	Pool string
}

// suits reports whether the feeds have rows, and the signature lets their number vary.
func (b *Batching) suits(call *model.Call, feeds []*tensor.Tensor) bool {
	lacksRows := func(feed *tensor.Tensor) bool {
		return feed.Rank() == 0 || feed.Dim(0) == 0 || !hasRows(feeds[0], feed.Dim(0))
	}
	isFixed := func(p model.Port) bool {
		return p.Shape.Ranked && (len(p.Shape.Dims) == 0 || p.Shape.Dims[0] >= 0 && !slices.Contains(b.Sizes, p.Shape.Dims[0]))
	}
	return len(feeds) > 0 && !slices.ContainsFunc(feeds, lacksRows) &&
		!slices.ContainsFunc(call.Inputs, isFixed) && !slices.ContainsFunc(call.Outputs, isFixed)
}

// batchKey is equal for requests that can be joined.
type batchKey struct {
	call *model.Call
	rows string // the type and shape of a row of each feed
}

func keyOf(call *model.Call, feeds []*tensor.Tensor) batchKey {
	rows := make([]byte, 0, 64)
	for _, feed := range feeds {
		rows = append(rows, byte(feed.DType()), byte(feed.Rank()))
		for _, size := range feed.Shape()[1:] {
			rows = binary.AppendUvarint(rows, uint64(size))
		}
	}
	return batchKey{call, string(rows)}
}

// batch is tasks that run together, on a goroutine of its own.
type batch struct {
	key    batchKey
	cancel context.CancelFunc
	full   chan struct{}
	done   chan struct{}
	rows   int // all that ever joined; the queue's lock guards it
	err    error

	mu    sync.Mutex // held while the feeds are read
	tasks []*task    // those whose callers still wait
}

// task is a request, or a piece of a large one.
type task struct {
	feeds, results []*tensor.Tensor
	joined         time.Time
	batch          *batch
}

func (t *task) rows() int { return t.feeds[0].Dim(0) }

// errRunAlone tells the callers of a batch that it says nothing about their own requests.
var errRunAlone = errors.New("the requests must run one by one")

func (q *Queue) runBatched(ctx context.Context, call *model.Call, feeds, results []*tensor.Tensor) error {
	tasks, err := q.enqueue(call, feeds)
	if err != nil {
		return err
	}
	defer func() {
		for _, t := range tasks {
			t.leave()
		}
	}()
	for _, t := range tasks {
		select {
		case <-t.batch.done:
			err = t.batch.err
		case <-ctx.Done():
			err = status.FromContext(ctx)
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = gather(tasks, results)
	}
	if errors.Is(err, errRunAlone) {
		return q.runAlone(ctx, call, feeds, results)
	}
	return err
}

// gather joins the results of a request's pieces.
func gather(tasks []*task, results []*tensor.Tensor) (err error) {
	if len(tasks) == 1 {
		copy(results, tasks[0].results)
		return nil
	}
	for i := range results {
		pieces, rows := make([]*tensor.Tensor, len(tasks)), 0
		for j, t := range tasks {
			pieces[j], rows = t.results[i], rows+t.rows()
			if !hasRows(pieces[j], t.rows()) || !pieces[j].Shape()[1:].Equal(pieces[0].Shape()[1:]) {
				return errRunAlone
			}
		}
		if results[i], err = concatenate(pieces, rows); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) enqueue(call *model.Call, feeds []*tensor.Tensor) (tasks []*task, err error) {
	options, rows, key, now := q.options.Batching, feeds[0].Dim(0), keyOf(call, feeds), time.Now()
	if rows > options.MaxRequestRows {
		return nil, status.Invalidf("the request has %d rows, but max_batch_size is %d", rows, options.MaxRequestRows)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waitingRows > 0 && rows > options.MaxWaitingRows-q.waitingRows {
		return nil, status.Errorf(status.ResourceExhausted, "the batching queue of model %q is full: see max_enqueued_batches", q.model)
	}
	q.waitingRows += rows
	for first := 0; first < rows; first += options.MaxRows {
		t := &task{feeds: rowsOf(feeds, first, min(options.MaxRows, rows-first)), joined: now}
		q.join(key, t)
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// join adds a task to the batch that is filling, or to a new one. The caller holds the queue's lock.
func (q *Queue) join(key batchKey, t *task) {
	most := q.options.Batching.MaxRows
	b := q.filling[key]
	if b != nil && (b.rows+t.rows() > most || !b.add(t)) {
		q.stopFilling(b)
		b = nil
	}
	if b == nil {
		ctx, cancel := context.WithCancel(context.Background())
		b = &batch{key: key, cancel: cancel, full: make(chan struct{}), done: make(chan struct{}), tasks: []*task{t}}
		q.filling[key] = b
		go func() {
			b.err = q.process(ctx, b)
			close(b.done)
		}()
	}
	t.batch = b
	if b.rows += t.rows(); b.rows == most {
		q.stopFilling(b)
	}
}

func (q *Queue) stopFilling(b *batch) {
	if q.filling[b.key] == b {
		delete(q.filling, b.key)
		close(b.full)
	}
}

// add fails if every caller has left, and so cancelled the batch.
func (b *batch) add(t *task) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.tasks) == 0 {
		return false
	}
	b.tasks = append(b.tasks, t)
	return true
}

// leave takes a task's feeds out of its batch. The last to leave cancels the run.
func (t *task) leave() {
	b := t.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tasks = slices.DeleteFunc(b.tasks, func(other *task) bool { return other == t }); len(b.tasks) == 0 {
		b.cancel()
	}
}

// await returns once the batch has a run to itself, or has been cancelled. Nothing joins it afterwards.
func (q *Queue) await(ctx context.Context, b *batch) error {
	if timeout := q.options.Batching.Timeout; timeout > 0 {
		select {
		case <-time.After(timeout):
		case <-b.full:
		case <-ctx.Done():
		}
	}
	err := q.acquire(ctx)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopFilling(b)
	q.waitingRows -= b.rows
	return err
}

func (q *Queue) process(ctx context.Context, b *batch) (err error) {
	defer status.Recover(&err)
	if err := q.await(ctx, b); err != nil {
		return err
	}
	defer q.release()
	feeds, results := b.key.call.Room()
	tasks, rows, err := b.merge(feeds, q.options.Batching.Sizes)
	if err != nil {
		return errRunAlone
	}
	for _, t := range tasks {
		q.metrics.Queued(q.options.Batching.Pool, time.Since(t.joined))
	}
	q.metrics.Batch(q.model, rows)
	if err := b.key.call.Run(ctx, feeds, results); err != nil {
		if len(tasks) > 1 {
			return errRunAlone // so that one bad request fails no other
		}
		return err
	}
	if len(tasks) == 1 && hasRows(feeds[0], rows) {
		tasks[0].results = results
		return nil
	}
	if slices.ContainsFunc(results, func(r *tensor.Tensor) bool { return !hasRows(r, feeds[0].Dim(0)) }) {
		return errRunAlone
	}
	first := 0
	for _, t := range tasks {
		t.results = rowsOf(results, first, t.rows())
		first += t.rows()
	}
	return nil
}

// merge fills feeds with copies of those of the tasks that still wait, padded to the next of sizes.
func (b *batch) merge(feeds []*tensor.Tensor, sizes []int) (tasks []*task, rows int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.tasks) == 0 {
		return nil, 0, context.Canceled
	}
	for _, t := range b.tasks {
		rows += t.rows()
	}
	padded := rows
	if i, _ := slices.BinarySearch(sizes, rows); i < len(sizes) {
		padded = sizes[i]
	}
	pieces := make([]*tensor.Tensor, len(b.tasks))
	for i := 0; i < len(feeds) && err == nil; i++ {
		for j, t := range b.tasks {
			pieces[j] = t.feeds[i]
		}
		feeds[i], err = concatenate(pieces, padded)
	}
	return slices.Clone(b.tasks), rows, err
}
