package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

func TestALeaseEndsOnlyLongAfterItsLastCallerHasLeft(t *testing.T) {
	task, err := NewTask(&clusterpb.ServerDef{Cluster: Spec{{"ps", 0}: "127.0.0.1:0"}.Def(), JobName: "ps", Protocol: "grpc"}, Options{})
	if err != nil || task.Start() != nil {
		t.Fatal(err)
	}
	defer task.Stop() //nolint:errcheck // other tests check it
	calls := make(chan context.Context, 1)
	GetStatus.Handle(task.Server, func(ctx context.Context, _ *clusterpb.GetStatusRequest) (*clusterpb.GetStatusResponse, error) {
		calls <- ctx
		return new(clusterpb.GetStatusResponse), nil
	})
	visit := func() (call context.Context, leave func()) {
		conn, err := Dial("the task", task.Spec[task.ID])
		if err == nil {
			_, err = GetStatus.CallWhenUp(t.Context(), conn, new(clusterpb.GetStatusRequest))
		}
		if err != nil {
			t.Fatal(err)
		}
		call = <-calls
		return call, func() {
			for conn.Close(); rpc.CallerOf(call).Absence() == 0; {
				time.Sleep(time.Millisecond)
			}
		}
	}
	var ended atomic.Int32
	first, leave := visit()
	lease := task.NewLease(first, func() { ended.Add(1) })
	expect := func(want int32, when string, grace, longest time.Duration) {
		t.Helper()
		if task.leases.endAbandoned(grace, longest); ended.Load() != want {
			t.Errorf("%s, it has ended %d times", when, ended.Load())
		}
	}
	expect(0, "with its caller there", 1, 1)
	leave()
	expect(0, "soon after its caller has left", 1, time.Hour)
	second, leave := visit()
	lease.Renew(second)
	expect(0, "with its caller back", 1, 1)
	leave()
	expect(1, "long after its caller has left", 1, 1)
	expect(1, "later still", 1, 1)
}

func TestTogetherOutlivesAPanic(t *testing.T) {
	err := Together(t.Context(), []bool{false, true}, func(ctx context.Context, _ int, panics bool) error {
		if panics {
			panic("a bug")
		}
		<-ctx.Done()
		return ctx.Err()
	})
	if !errors.Is(err, status.ErrPanic) {
		t.Errorf("got %v", err)
	}
}
