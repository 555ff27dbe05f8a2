package remote

import (
	"cmp"

	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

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
	if device := w.view.Load().remote[exchange.HomeOf(t)]; device != nil {
		return device.Wrap(t.DType(), device.Task().(*peer).inlineValue(t, device.Name)), nil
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
