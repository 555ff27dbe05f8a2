package remote

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// enqueue does a request's items in order, up to the first that fails.
func (w *worker) enqueue(ctx context.Context, request *clusterpb.EnqueueRequest) (*clusterpb.EnqueueResponse, error) {
	responses := make([]*clusterpb.QueueResponse, len(request.Queue))
	for i, item := range request.Queue {
		responses[i] = new(clusterpb.QueueResponse)
		if err := w.do(ctx, item, responses[i]); err != nil {
			return nil, err
		}
	}
	return &clusterpb.EnqueueResponse{QueueResponse: responses}, nil
}

func (w *worker) do(ctx context.Context, item *item, response *clusterpb.QueueResponse) error {
	switch item := item.GetItem().(type) {
	case *clusterpb.QueueItem_Operation:
		return w.execute(ctx, item.Operation, response)
	case *clusterpb.QueueItem_HandleToDecref:
		return w.drop(idOf(item.HandleToDecref))
	case *clusterpb.QueueItem_SendTensor:
		return w.receive(item.SendTensor)
	case *clusterpb.QueueItem_SendPackedHandle:
		return w.receivePacked(item.SendPackedHandle)
	case *clusterpb.QueueItem_RegisterFunction:
		return w.register(item.RegisterFunction)
	case *clusterpb.QueueItem_RemoveFunction:
		return w.unregister(item.RemoveFunction.GetFunctionName())
	case *clusterpb.QueueItem_CleanupFunction:
		w.cleanUp(item.CleanupFunction.GetStepId())
		return nil
	case *clusterpb.QueueItem_SyncRemoteExecutorForStream:
		return nil // the earlier ops have run
	}
	return status.Invalidf("an item of the queue is empty, or of a kind that Runnel does not know")
}

func (w *worker) execute(ctx context.Context, operation *clusterpb.Operation, response *clusterpb.QueueResponse) (err error) {
	if _, err := w.engine.Signature(operation.GetName()); err != nil {
		return status.Errorf(status.NotFound, "%q %s on %v", operation.GetName(), phraseOfFunction, w.self)
	}
	op := eager.Op{Name: operation.GetName(), Attrs: make(opdef.Values, len(operation.GetAttrs()))}
	for name, value := range operation.GetAttrs() {
		op.Attrs[name] = value
	}
	if bytes.HasPrefix(operation.GetAttrs()[sharedName].GetS(), []byte(kernel.AnonymousName)) {
		op.Attrs[sharedName] = kernel.AnonymousName
	}
	if op.Device, err = w.ownDevice(operation.GetDevice()); err != nil {
		return err
	}
	if op.Inputs, err = w.inputs(operation); err != nil {
		return err
	}
	defer releaseCopies(op.Inputs)
	if strings.HasSuffix(op.Name, "Send") || strings.HasSuffix(op.Name, "Recv") {
		var step *exchange.Step
		ctx, step = w.inStep(ctx, int64(w.id))
		defer step.Release()
	}
	if w.engine.Interruptible(op.Name) {
		var release func()
		ctx, release = w.bound(context.WithValue(ctx, opIDKey{}, operation.GetId()))
		defer release()
	}
	outputs, _, err := w.engine.Execute(ctx, &op, nil)
	if err = cmp.Or(err, status.FromContext(ctx)); err != nil { // a client that has given up would never free the outputs
		return w.explain(err)
	}
	if operation.GetIsFunction() {
		for _, h := range outputs {
			response.Device = append(response.Device, w.nameOf(h.Device()))
		}
	}
	response.Shape, response.Tensor, err = w.deliver(operation.GetId(), nil, outputs)
	return err
}

// releaseCopies frees the copies that a call has made of inputs on other tasks. Resources are never copied.
func releaseCopies(inputs []*eager.Handle) {
	for _, h := range inputs {
		if v := valueOf(h); v != nil && v.dtype != tensor.Resource {
			v.Release()
		}
	}
}

// explain gives the reason in place of the bare cancellation of an op whose context has ended.
func (w *worker) explain(err error) error {
	if status.CodeOf(err) == status.Canceled && w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return err
}

func (w *worker) ownDevice(name string) (*eager.Device, error) {
	device, err := w.engine.Device(name)
	if err != nil || device.Task() != nil {
		return nil, status.Invalidf("%q is an %s to %v", name, phraseOfDevice, w.self)
	}
	return device, nil
}

func (w *worker) nameOf(device *eager.Device) string {
	if device.Task() == nil {
		return w.devices[device.Index].Name
	}
	return device.Name
}

// deliver keeps an op's outputs and returns their shapes or, if the op has no id, returns their values.
// Each is kept under its entry in numbers, or else under its index.
func (w *worker) deliver(op int64, numbers []int32, outputs []*eager.Handle) (shapes []*pb.TensorShapeProto, values []*pb.TensorProto, err error) {
	for i, h := range outputs {
		if op == noOpID {
			t, err := h.Resolve()
			if err != nil {
				return nil, nil, err
			}
			encoded, err := w.exchange.Encode(t)
			if err != nil {
				return nil, nil, err
			}
			values = append(values, encoded)
			continue
		}
		id := handleID{op, int32(i)}
		if i < len(numbers) {
			id.output = numbers[i]
		}
		if v := valueOf(h); v != nil {
			v.handOver()
		} else {
			w.keep(id, h)
		}
		shapes = append(shapes, h.Shape().Proto())
	}
	return shapes, values, nil
}
