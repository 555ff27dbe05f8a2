package queue_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runnel-ml/runnel/internal/ops/queue"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

var (
	ints   = tensor.Vector[int32]
	number = tensor.Scalar[int32]
	typed  = attrs{"component_types": []tensor.DType{tensor.Int32}}
)

func declare(capacity int, dims ...int) attrs {
	return attrs{"component_types": typed["component_types"], "shapes": []tensor.Partial{tensor.Ranked(dims...)}, "capacity": capacity}
}

func TestFIFO(t *testing.T) {
	for _, v := range []string{"", "V2"} {
		h := optest.New(t, queue.Register)
		q := h.Do("FIFOQueue"+v, declare(-1))[0]
		h.Check([]optest.Case{
			{Op: "QueueEnqueue" + v, In: ts{q, number(1)}},
			{Op: "QueueEnqueue" + v, In: ts{q, ints(1)}, Code: status.InvalidArgument},
			{Op: "QueueEnqueueMany" + v, In: ts{q, ints(2, 3, 4, 5)}},
			{Op: "QueueDequeue" + v, Attrs: typed, In: ts{q}, Want: ts{number(1)}},
			{Op: "QueueDequeueMany" + v, Attrs: typed, In: ts{q, number(2)}, Want: ts{ints(2, 3)}},
			{Op: "QueueDequeueMany" + v, Attrs: typed, In: ts{q, number(0)}, Want: ts{ints()}},
			{Op: "QueueClose" + v, In: ts{q}},
			{Op: "QueueIsClosed" + v, In: ts{q}, Want: ts{tensor.Scalar(true)}},
			{Op: "QueueEnqueue" + v, In: ts{q, number(1)}, Code: status.Canceled},
			{Op: "QueueDequeueMany" + v, Attrs: typed, In: ts{q, number(3)}, Code: status.OutOfRange},
			{Op: "QueueSize" + v, In: ts{q}, Want: ts{number(2)}},
			{Op: "QueueDequeueUpTo" + v, Attrs: typed, In: ts{q, number(3)}, Want: ts{ints(4, 5)}},
			{Op: "QueueDequeueUpTo" + v, Attrs: typed, In: ts{q, number(3)}, Code: status.OutOfRange},
		}...)
	}
}

func TestOrders(t *testing.T) {
	h, seeded := optest.New(t, queue.Register), declare(10)
	seeded["seed"], seeded["seed2"], seeded["min_after_dequeue"] = 1, 2, 2
	padded, shuffled := h.Do("PaddingFIFOQueueV2", declare(-1, -1))[0], h.Do("RandomShuffleQueueV2", seeded)[0]
	ranked, both := h.Do("PriorityQueueV2", declare(-1))[0], attrs{"component_types": []tensor.DType{tensor.Int64, tensor.Int32}}
	h.Check([]optest.Case{
		{Op: "QueueEnqueueV2", In: ts{padded, ints(1)}},
		{Op: "QueueEnqueueV2", In: ts{padded, ints(2, 3)}},
		{Op: "QueueDequeueManyV2", Attrs: typed, In: ts{padded, number(2)}, Want: ts{tensor.Of([]int32{1, 0, 2, 3}, 2, 2)}},
		{Op: "QueueEnqueueManyV2", In: ts{shuffled, ints(1, 2, 3, 4, 5, 6)}},
		{Op: "QueueDequeueManyV2", Attrs: typed, In: ts{shuffled, number(4)}, Want: ts{ints(6, 1, 3, 4)}}, // TensorFlow's order
		{Op: "QueueEnqueueManyV2", In: ts{ranked, tensor.Vector[int64](5, -1, 3), ints(1, 2, 3)}},
		{Op: "QueueDequeueManyV2", Attrs: both, In: ts{ranked, number(3)}, Want: ts{nil, ints(2, 3, 1)}},
	}...)
}

// beside runs a case in another run of h's session, and returns once that has finished or is waiting.
func beside(t *testing.T, h *optest.Harness, c optest.Case) {
	other := optest.New(t, queue.Register)
	other.Env = h.Env
	go other.Check(c)
	synctest.Wait()
}

func TestWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := optest.New(t, queue.Register)
		q := h.Do("FIFOQueueV2", declare(2))[0]
		beside(t, h, optest.Case{Op: "QueueEnqueueManyV2", In: ts{q, ints(1, 2, 3, 4, 5)}})
		h.Check([]optest.Case{
			{Op: "QueueSizeV2", In: ts{q}, Want: ts{number(2)}},
			{Op: "QueueDequeueManyV2", Attrs: typed, In: ts{q, number(4)}, Want: ts{ints(1, 2, 3, 4)}},
		}...)

		var cancel context.CancelFunc
		h.Ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		h.Check([]optest.Case{
			{Op: "QueueDequeueManyV2", Attrs: typed, In: ts{q, number(2)}, Code: status.DeadlineExceeded},
			{Op: "QueueSizeV2", In: ts{q}, Want: ts{number(1)}},
		}...)

		beside(t, h, optest.Case{Op: "QueueEnqueueManyV2", In: ts{q, ints(6, 7)}, Code: status.Canceled})
		if err := h.Resources.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestMutex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := optest.New(t, queue.Register)
		m := h.Do("MutexV2", nil)
		h.Do("ConsumeMutexLock", nil, h.Do("MutexLock", nil, m...)...)
		h.Do("MutexLock", nil, m...)
		beside(t, h, optest.Case{Op: "MutexLock", In: m, Want: ts{nil}})
		if err := h.EndStep(); err != nil {
			t.Error(err)
		}
		beside(t, h, optest.Case{Op: "MutexLock", In: m, Code: status.Canceled})
		if err := h.Resources.Close(); err != nil {
			t.Error(err)
		}
		h.Check(optest.Case{Op: "Timestamp", Want: ts{tensor.Scalar(float64(time.Now().Unix()))}, Tol: 1e-12})
	})
}
