package remote

import (
	"context"
	"strconv"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxInlineBytes is the size up to which sending a tensor with each op costs less than a call to store it.
const maxInlineBytes = 1 << 10

func isSmall(t *tensor.Tensor) bool {
	return t != nil && t.DType().Size() > 0 && len(t.Bytes()) <= maxInlineBytes
}

// CopyIn implements eager.Task.
func (p *peer) CopyIn(h *eager.Handle, device *eager.Device) (*eager.Handle, error) {
	if h.DType() == tensor.Resource {
		return nil, status.Invalidf("a resource on %s cannot be copied to another task", h.Device().Name)
	}
	if p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	var copied *value
	var err error
	if v := valueOf(h); v != nil && !isSmall(v.local()) {
		copied, err = p.transfer(context.Background(), v, device.Name)
	} else {
		copied, err = p.store(h, device.Name)
	}
	if err != nil {
		return nil, err
	}
	return device.Wrap(h.DType(), copied), nil
}

// store gives the task a tensor that this one has.
func (p *peer) store(h *eager.Handle, device string) (*value, error) {
	t, err := h.Resolve()
	if err != nil {
		return nil, err
	}
	if isSmall(t) {
		return p.inlineValue(t.Keep(), device), nil
	}
	encoded, err := p.member.exchange.Encode(t)
	if err != nil {
		return nil, err
	}
	v := p.newValue(handleID{op: p.member.newOpID()}, device, t.DType())
	sending := &clusterpb.SendTensorOp{OpId: v.id.op, Tensors: []*pb.TensorProto{encoded}, DeviceName: device}
	if _, err := p.ask(context.Background(), 0, &item{Item: &clusterpb.QueueItem_SendTensor{SendTensor: sending}}); err != nil {
		return nil, err
	}
	v.settle(encoded.TensorShape)
	return v, nil
}

// transfer has the task pull a value straight from the one that has it.
func (p *peer) transfer(ctx context.Context, v *value, device string) (*value, error) {
	if err := v.wait(ctx); err != nil {
		return nil, err
	}
	m := p.member
	copied := p.newValue(handleID{op: m.newOpID()}, device, v.dtype)
	attrs := func(typeAttr string) map[string]*pb.AttrValue {
		encoded, _ := opdef.Values{ // such values always encode
			typeAttr: v.dtype, "tensor_name": strconv.FormatInt(copied.id.op, 10), "client_terminated": false,
			"send_device": v.device, "send_device_incarnation": int64(m.view.Load().incarnation(v.device)), "recv_device": device,
		}.Encode()
		return encoded
	}
	send := &clusterpb.Operation{Id: m.newOpID(), Name: "_Send", Device: v.device, Attrs: attrs("T"), OpInputs: []*clusterpb.Operation_Input{v.reference()}}
	if _, err := v.peer.ask(ctx, 0, operationItem(send), syncItem); err != nil {
		return nil, err
	}
	response, err := p.ask(ctx, 1, operationItem(&clusterpb.Operation{Id: copied.id.op, Name: "_Recv", Device: device, Attrs: attrs("tensor_type")}))
	if err != nil {
		return nil, err
	}
	copied.settle(response.Shape[0])
	return copied, nil
}

// mirror returns a copy of v on the task, which lasts as long as v.
func (p *peer) mirror(ctx context.Context, v *value, device string) (*value, error) {
	v.mu.Lock()
	known := v.mirrors[p]
	v.mu.Unlock()
	if known != nil {
		return known, nil
	}
	copied, err := p.transfer(ctx, v, device)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if known := v.mirrors[p]; known != nil {
		copied.Release()
		return known, nil
	}
	if v.mirrors == nil {
		v.mirrors = map[*peer]*value{}
	}
	v.mirrors[p] = copied
	return copied, nil
}

// inputs returns how an op on one of the task's devices names its inputs, and first brings there those that
// are on a third task. It waits for each, unless its op comes earlier on the stream that this op will take.
func (p *peer) inputs(ctx context.Context, handles []*eager.Handle, device string, on *stream) ([]*clusterpb.Operation_Input, error) {
	inputs := make([]*clusterpb.Operation_Input, len(handles))
	for i, h := range handles {
		var err error
		if inputs[i], err = p.input(ctx, h, device, on); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func (p *peer) input(ctx context.Context, h *eager.Handle, device string, on *stream) (*clusterpb.Operation_Input, error) {
	v := valueOf(h)
	switch {
	case v == nil || v.inline != nil || v.peer != p && isSmall(v.local()):
		t, err := h.Resolve()
		if err != nil {
			return nil, err
		}
		encoded, err := p.member.exchange.Encode(t)
		return &clusterpb.Operation_Input{Item: &clusterpb.Operation_Input_Tensor{Tensor: encoded}}, err
	case v.peer.ctx.Err() != nil:
		return nil, context.Cause(v.peer.ctx)
	case v.peer != p:
		mirror, err := p.mirror(ctx, v, device)
		if err != nil {
			return nil, err
		}
		return mirror.reference(), nil
	case on != nil && v.pending():
		return v.reference(), nil
	}
	return v.reference(), v.wait(ctx)
}

// atHand reports whether input would neither wait nor make a call.
func (p *peer) atHand(h *eager.Handle, on *stream) bool {
	v := valueOf(h)
	if v == nil {
		return !h.Pending() && h.Device().Custom() == nil
	}
	return v.inline != nil || v.peer == p && (!v.pending() || v.producer.Load() == on)
}
