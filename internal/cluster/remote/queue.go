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
	if err != nil {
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

func idOf(handle *clusterpb.RemoteTensorHandle) handleID {
	return handleID{handle.GetOpId(), handle.GetOutputNum()}
}

func (w *worker) keep(id handleID, h *eager.Handle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handles[id] = h
}

func (w *worker) drop(id handleID) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handles[id] == nil {
		return w.missing(id)
	}
	delete(w.handles, id)
	return nil
}

func (w *worker) missing(id handleID) error {
	return status.Invalidf("%s: %v has no output %d of op %d; it was freed, or the op failed", phraseOfHandle, w.self, id.output, id.op)
}

func (w *worker) inputs(operation *clusterpb.Operation) (inputs []*eager.Handle, err error) {
	inputs = make([]*eager.Handle, len(operation.GetOpInputs()))
	for i, input := range operation.GetOpInputs() {
		if handle := input.GetRemoteHandle(); handle != nil {
			inputs[i], err = w.find(handle)
		} else {
			inputs[i], err = w.handleOf(input.GetTensor(), "")
		}
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// find returns a value that this task keeps, or a handle to one that another does.
func (w *worker) find(handle *clusterpb.RemoteTensorHandle) (*eager.Handle, error) {
	id := idOf(handle)
	w.mu.Lock()
	h := w.handles[id]
	w.mu.Unlock()
	if h != nil {
		return h, nil
	}
	remote := w.view.Load().remote
	device := cmp.Or(remote[handle.GetDevice()], remote[handle.GetOpDevice()])
	if device == nil {
		return nil, w.missing(id)
	}
	v := device.Task().(*peer).newValue(id, device.Name, tensor.DType(handle.Dtype))
	close(v.ready)
	h = device.Wrap(v.dtype, v)
	if len(handle.ResourceDtypesAndShapes) > 0 { // the client sends those once, and frees them as it does a value
		w.keep(id, h)
	}
	return h, nil
}

// handleOf decodes a tensor for a device, which may be unnamed. The handle of a resource lies where that does.
func (w *worker) handleOf(encoded *pb.TensorProto, deviceName string) (*eager.Handle, error) {
	if encoded == nil {
		return nil, status.Invalidf("an input is neither a handle nor a tensor")
	}
	t, err := w.exchange.Decode(encoded)
	if err != nil {
		return nil, err
	}
	if resources := encoded.GetResourceHandleVal(); len(resources) == 1 {
		if device := w.view.Load().remote[resources[0].GetDevice()]; device != nil {
			return device.Wrap(t.DType(), device.Task().(*peer).inlineValue(t, device.Name)), nil
		}
	}
	if deviceName == "" {
		return eager.NewHandle(t), nil
	}
	device, err := w.engine.Device(deviceName)
	if err != nil {
		return nil, err
	}
	if p, remote := device.Task().(*peer); remote {
		return device.Wrap(t.DType(), p.inlineValue(t, device.Name)), nil
	}
	return eager.NewHandle(t).CopyTo(device)
}

func (w *worker) receive(sent *clusterpb.SendTensorOp) error {
	for i, encoded := range sent.GetTensors() {
		h, err := w.handleOf(encoded, sent.DeviceName)
		if err != nil {
			return err
		}
		w.keep(handleID{sent.OpId, int32(i)}, h)
	}
	return nil
}

func (w *worker) receivePacked(sent *clusterpb.SendPackedHandleOp) (err error) {
	parts := make([]*eager.Handle, len(sent.GetHandles()))
	for i, part := range sent.GetHandles() {
		if handle := part.GetRemoteHandle(); handle != nil {
			parts[i], err = w.find(handle)
		} else {
			parts[i], err = w.handleOf(part.GetLocalHandle().GetTensor(), part.GetLocalHandle().GetDevice())
		}
		if err != nil {
			return err
		}
	}
	packed, err := w.engine.Pack(parts)
	if err == nil {
		w.keep(handleID{op: sent.OpId}, packed)
	}
	return err
}
