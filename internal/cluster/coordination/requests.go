package coordination

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/cluster"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// ask calls the leader about a key or a barrier. It works in a cluster that has failed, but not after this task has stopped.
func ask[Request, Response any](ctx context.Context, a *Agent, name string, method rpc.Unary[Request, Response], request *Request) (*Response, error) {
	if !utf8.ValidString(name) {
		return nil, status.Invalidf("the name %q is not UTF-8", name)
	}
	ctx, stop := cluster.Until(ctx, a.task.Context())
	defer stop()
	return method.Call(ctx, a.conn, request)
}

// Insert sets a key that has no value yet.
func (a *Agent) Insert(ctx context.Context, key string, value []byte) error {
	_, err := ask(ctx, a, key, insertKeyValue, &wire.InsertKeyValueRequest{Kv: &wire.KeyValueEntry{Key: key, Value: value}})
	return err
}

// Get waits until a key is set, and returns its value.
func (a *Agent) Get(ctx context.Context, key string) ([]byte, error) {
	response, err := ask(ctx, a, key, getKeyValue, &wire.GetKeyValueRequest{Key: key})
	if err != nil {
		return nil, status.Errorf(status.CodeOf(err), "getting key %q: %w", key, err)
	}
	return response.Kv.GetValue(), nil
}

// TryGet returns a key's value, or a NotFound error.
func (a *Agent) TryGet(ctx context.Context, key string) ([]byte, error) {
	response, err := ask(ctx, a, key, tryGetKeyValue, &wire.TryGetKeyValueRequest{Key: key})
	return response.GetKv().GetValue(), err
}

// Delete removes a key, and all keys below it.
func (a *Agent) Delete(ctx context.Context, key string) error {
	_, err := ask(ctx, a, key, deleteKeyValue, &wire.DeleteKeyValueRequest{Key: key, IsDirectory: true})
	return err
}

// barrierUses counts how often this task has come out of a barrier, passed or failed.
type barrierUses struct {
	count   int64
	waiting bool
}

// Barrier waits until all tasks have come to a barrier as often as this one has.
// If it times out or ctx ends, it fails for all of them, and the name can be used again.
func (a *Agent) Barrier(ctx context.Context, name string, timeout time.Duration) error {
	if err := context.Cause(a.healthy); err != nil {
		return status.Errorf(status.FailedPrecondition, "barrier %q cannot be passed: %w", name, err)
	}
	counter, leave, err := a.enter(name)
	if err != nil {
		return err
	}
	// The leader's word is awaited even if the cluster fails meanwhile: the task that has
	// gone may have passed this very barrier.
	_, err = ask(ctx, a, name, waitAtBarrier, &wire.BarrierRequest{
		BarrierId: name, BarrierTimeoutInMs: timeout.Milliseconds(), SourceTask: a.self, Counter: counter,
	})
	_, ended := rpc.Payloads(err)[barrierPayload]
	if err != nil && !ended && expired(ctx) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
		defer cancel()
		_, _ = ask(ctx, a, name, cancelBarrier, &wire.CancelBarrierRequest{BarrierId: name, SourceTask: a.self, Counter: counter})
		ended = true // by that, or else just before
	}
	leave(err == nil || ended)
	return err
}

// expired allows for a deadline that the leader, to whom gRPC has passed it, notices first.
func expired(ctx context.Context) bool {
	deadline, has := ctx.Deadline()
	return ctx.Err() != nil || has && time.Until(deadline) <= 0
}

func (a *Agent) enter(name string) (counter int64, leave func(ended bool), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	uses := a.barriers[name]
	if uses.waiting {
		return 0, nil, status.Errorf(status.FailedPrecondition, "%v is at barrier %q already", a.task.ID, name)
	}
	a.barriers[name] = barrierUses{uses.count, true}
	return uses.count, func(ended bool) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if ended {
			uses.count++
		}
		a.barriers[name] = uses
	}, nil
}
