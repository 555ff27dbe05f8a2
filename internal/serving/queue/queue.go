// Package queue decides when the requests for one model run: a few at a time, and in batches if so configured.
package queue

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/serving/metrics"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Options configures a Queue.
type Options struct {
	// Runs is how many runs may be in progress. Zero means one for each core: more would only share
	// the cores, and each would need buffers of its own.
	Runs int
	// MaxWaiting is how many requests may wait for a run, outside batches.
	MaxWaiting int
	// Batching, unless it is nil, joins requests into batches.
	Batching *Batching
}

// Queue runs the calls of one model. It is safe for concurrent use.
type Queue struct {
	options Options
	model   string
	metrics *metrics.Set
	slots   chan struct{} // holds a token for each run in progress
	waiting atomic.Int64

	mu          sync.Mutex
	filling     map[batchKey]*batch
	waitingRows int
}

// New returns an empty queue for the named model.
func New(model string, options Options, counts *metrics.Set) *Queue {
	runs := cmp.Or(options.Runs, runtime.GOMAXPROCS(0))
	if b := options.Batching; b != nil && b.Threads > 0 {
		runs = min(runs, b.Threads)
	}
	return &Queue{options: options, model: model, metrics: counts, slots: make(chan struct{}, runs), filling: map[batchKey]*batch{}}
}

// Run is call.Run when its turn comes. It fails at once if the queue is full.
// However it ends, nothing reads the feeds afterwards.
func (q *Queue) Run(ctx context.Context, call *model.Call, feeds, results []*tensor.Tensor) error {
	if b := q.options.Batching; b != nil && b.suits(call, feeds) {
		return q.runBatched(ctx, call, feeds, results)
	}
	return q.runAlone(ctx, call, feeds, results)
}

func (q *Queue) runAlone(ctx context.Context, call *model.Call, feeds, results []*tensor.Tensor) error {
	select {
	case q.slots <- struct{}{}:
	default:
		if q.waiting.Add(1) > int64(q.options.MaxWaiting) {
			q.waiting.Add(-1)
			return status.Errorf(status.ResourceExhausted, "the queue of model %q is full: --max_queued_requests is %d", q.model, q.options.MaxWaiting)
		}
		err := q.acquire(ctx)
		if q.waiting.Add(-1); err != nil {
			return err
		}
	}
	defer q.release()
	return call.Run(ctx, feeds, results)
}

func (q *Queue) acquire(ctx context.Context) error {
	select {
	case q.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return status.FromContext(ctx)
	}
}

func (q *Queue) release() { <-q.slots }
