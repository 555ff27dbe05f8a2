package remote

import (
	"context"
	"fmt"
	"maps"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const sharedName = "shared_name"

// operation is the eager.Job of an op, or a whole function, that runs on one other task.
type operation struct {
	peer    *peer
	id      int64
	call    *eager.Call
	values  []*value
	outputs []*eager.Handle

	held   lease
	stream *stream // set once the op is sent
	err    error   // why it could not be, or failed
}

func (p *peer) newOperation(id int64, call *eager.Call) *operation {
	types := call.Node.OutTypes
	o := &operation{peer: p, id: id, call: call, values: make([]*value, len(types)), outputs: make([]*eager.Handle, len(types))}
	for i, dtype := range types {
		o.values[i] = p.newValue(handleID{id, int32(i)}, call.Device.Name, dtype)
		o.outputs[i] = call.Device.Wrap(dtype, o.values[i])
	}
	if call.Node.Op == "VarHandleOp" {
		o.values[0].contentType, o.values[0].contentShape = call.Node.Attr.Type("dtype"), call.Node.Attr.Shape("shape")
	}
	return o
}

func (o *operation) Outputs() []*eager.Handle { return o.outputs }

func (o *operation) request(ctx context.Context, on *stream) (*clusterpb.EnqueueRequest, error) {
	node, device := o.call.Node, o.call.Device.Name
	inputs, err := o.peer.inputs(ctx, o.call.Inputs, device, on)
	if err != nil {
		return nil, node.Blame(err)
	}
	request := o.peer.request(operationItem(&clusterpb.Operation{
		Id: o.id, Name: node.Op, Device: device, Attrs: attrsToSend(node), OpInputs: inputs, IsFunction: o.call.Functions[node.Op] != nil,
	}))
	if len(o.values) == 0 {
		request.Queue = append(request.Queue, syncItem)
	}
	return request, nil
}

// attrsToSend gives a new resource a name of its own, since TensorFlow makes only variables anonymously.
// A Runnel task knows such a name by its start, and frees the resource with its handle.
func attrsToSend(node *opdef.Node) map[string]*pb.AttrValue {
	attrs := node.Attr.Given()
	if node.Op != "VarHandleOp" && string(attrs[sharedName].GetS()) == kernel.AnonymousName {
		attrs = maps.Clone(attrs)
		attrs[sharedName] = &pb.AttrValue{Value: &pb.AttrValue_S{S: fmt.Appendf(nil, "%s-%x", kernel.AnonymousName, cluster.NewID())}}
	}
	return attrs
}

func (o *operation) Start(ctx context.Context) {
	if o.stream != nil {
		return
	}
	if o.held, o.err = o.peer.lease(ctx, o.call.Functions, nil); o.err != nil {
		return
	}
	for name, def := range o.call.Functions {
		if o.peer.member.engine.Function(name) != def { // it was removed while the call was queued
			o.peer.forget(name)
		}
	}
	var request *clusterpb.EnqueueRequest
	if request, o.err = o.request(ctx, nil); o.err == nil {
		o.stream, o.err = o.peer.send(ctx, request)
		o.announce()
	}
}

func (o *operation) StartAfter(ctx context.Context, earlier eager.Job) bool {
	before, ok := earlier.(*operation)
	if !ok || before.peer != o.peer || before.stream == nil || ctx.Err() != nil {
		return false
	}
	for _, input := range o.call.Inputs {
		if !o.peer.atHand(input, before.stream) {
			return false
		}
	}
	request, err := o.request(ctx, before.stream)
	if err != nil {
		return false // Start will meet the error again, in its turn
	}
	if o.held, ok = o.peer.leaseKnown(o.call.Functions); ok {
		o.stream = before.stream
		o.stream.follow(request)
		o.announce()
	}
	return ok
}

func (o *operation) announce() {
	for _, v := range o.values {
		v.producer.Store(o.stream)
	}
}

func (o *operation) Finish(ctx context.Context) ([]*tensor.Tensor, error) {
	var response *clusterpb.QueueResponse
	if o.err == nil {
		response, o.err = o.stream.answer(ctx, len(o.values))
	}
	if o.err != nil {
		o.Abandon(o.err)
		return nil, o.err
	}
	o.peer.release(o.held)
	for i, v := range o.values {
		v.settle(response.Shape[i])
	}
	return nil, nil
}

func (o *operation) Abandon(cause error) {
	o.peer.release(o.held)
	for _, v := range o.values {
		v.fail(cause)
	}
}
