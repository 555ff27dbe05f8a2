package rendezvous

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestKeysAreTensorFlows(t *testing.T) {
	const text = "/job:ps/replica:0/task:0/device:CPU:0;00000000000000ff;/job:worker/replica:0/task:0/device:CPU:0;edge_5_x;6315961604705615773:3"
	key, err := ParseKey(text)
	if err != nil || key.String() != text || key.Incarnation != 255 || key.Name != "edge_5_x" {
		t.Fatalf("got %+v, %v", key, err)
	}
	if want := (Position{Frame: Position{}.Enter("while"), Iteration: 3}); key.Position != want {
		t.Errorf("the key is at %v, and the third trip of a loop named while at %v", key.Position, want)
	}
	for _, bad := range []string{"", "a;b;c;d", "a;xyz;c;d;0:0", "a;1;c;d;0", "a;1;c;d;0:0;"} {
		if _, err := ParseKey(bad); !errors.Is(err, status.InvalidArgument) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

func send(t *testing.T, r Rendezvous, name string, value int32) {
	t.Helper()
	if err := r.Send(Key{Name: name}, Value{Tensor: tensor.Scalar(value)}); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, r Rendezvous, name string, want int32) {
	t.Helper()
	if got, err := r.Recv(t.Context(), Key{Name: name}); err != nil || tensor.Data[int32](got)[0] != want {
		t.Errorf("%s is %v, %v; want %d", name, got, err, want)
	}
}

func TestEitherSideMayComeFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		send(t, &table, "early", 1)
		send(t, &table, "early", 2)
		go expect(t, &table, "late", 3)
		synctest.Wait()
		send(t, &table, "late", 3)
		expect(t, &table, "early", 1)
		expect(t, &table, "early", 2)
		if err := table.Send(Key{}, Value{}); err != nil {
			t.Fatal(err)
		}
		if dead, err := table.Recv(t.Context(), Key{}); dead != nil || err != nil {
			t.Errorf("a dead tensor came as %v, %v", dead, err)
		}
	})
}

func TestAReceiverThatGivesUpTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := table.Recv(ctx, Key{Name: "x"}); !errors.Is(err, status.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		send(t, &table, "x", 7)
		expect(t, &table, "x", 7)
	})
}

func TestStepsLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps Steps
		held := func(want int) {
			t.Helper()
			if ids := steps.IDs(); len(ids) != want {
				t.Errorf("there are tables for %v, want %d", ids, want)
			}
		}
		sender := steps.Open(1)
		send(t, sender, "x", 1)
		sender.Release()
		held(1)
		receiver := steps.Open(1)
		expect(t, receiver, "x", 1)
		receiver.Release()
		held(0)

		waiter := steps.Open(2)
		go func() {
			defer waiter.Release()
			if _, err := waiter.Recv(t.Context(), Key{}); !errors.Is(err, status.Aborted) {
				t.Errorf("after the clean-up got %v", err)
			}
		}()
		synctest.Wait()
		steps.Cleanup(2)
		synctest.Wait()
		held(0)

		failed := steps.Open(3)
		failed.Abort(status.DataLoss)
		failed.Release()
		late := steps.Open(3)
		if _, err := late.Recv(t.Context(), Key{}); !errors.Is(err, status.DataLoss) {
			t.Errorf("a latecomer got %v", err)
		}
		late.Release()
		time.Sleep(2 * failureMemory)
		held(0)
	})
}
