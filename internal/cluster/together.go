package cluster

import (
	"context"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
)

// Together calls a function for each item, all at once, and turns a panic into an error.
// The first to fail stops the others, with its error as the cause, and that is what it returns.
func Together[T any](ctx context.Context, items []T, call func(ctx context.Context, i int, item T) error) (failure error) {
	try := func(ctx context.Context, i int) (err error) {
		defer status.Recover(&err)
		return call(ctx, i, items[i])
	}
	switch len(items) {
	case 0:
		return nil
	case 1:
		return try(ctx, 0)
	}
	shared, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var calls sync.WaitGroup
	var first sync.Once
	run := func(i int) {
		if err := try(shared, i); err != nil {
			first.Do(func() {
				failure = err
				cancel(err)
			})
		}
	}
	for i := 1; i < len(items); i++ {
		calls.Go(func() { run(i) })
	}
	run(0)
	calls.Wait()
	return failure
}
