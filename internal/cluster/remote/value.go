package remote

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// value is a tensor on another task. It is an eager.Remote.
type value struct {
	peer   *peer
	id     handleID
	device string
	dtype  tensor.DType
	// inline, if set, is the tensor itself, which the task does not keep: it goes along with each op that uses it.
	inline *tensor.Tensor
	// What a variable holds, if the value is its handle and that is known.
	contentType  tensor.DType
	contentShape tensor.Partial

	producer atomic.Pointer[stream] // that carries the op which makes it
	ready    chan struct{}
	dims     tensor.Shape
	err      error

	mu       sync.Mutex
	claim    *claim // nil unless this member must free the value
	cleanup  runtime.Cleanup
	released bool
	fetched  *tensor.Tensor
	mirrors  map[*peer]*value
}

func (p *peer) newValue(id handleID, device string, dtype tensor.DType) *value {
	return &value{peer: p, id: id, device: device, dtype: dtype, ready: make(chan struct{})}
}

func (p *peer) inlineValue(t *tensor.Tensor, device string) *value {
	v := p.newValue(handleID{}, device, t.DType())
	v.inline, v.fetched, v.dims = t, t, t.Shape()
	close(v.ready)
	return v
}

// valueOf returns what h stands for, or nil if that is on this task.
func valueOf(h *eager.Handle) *value {
	v, _ := h.Owner().(*value)
	return v
}

// settle says that the task now has the value.
func (v *value) settle(shape *pb.TensorShapeProto) {
	v.dims = tensor.PartialFromProto(shape).Dims
	c := &claim{peer: v.peer, id: v.id, bytes: int64(max(v.dims.Len(), 0)) * int64(v.dtype.Size())}
	v.peer.member.ledger.enter(c)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.released {
		c.free()
	} else {
		v.claim, v.cleanup = c, runtime.AddCleanup(v, (*claim).free, c)
	}
	close(v.ready)
}

func (v *value) fail(err error) {
	v.err = err
	close(v.ready)
}

func (v *value) pending() bool {
	select {
	case <-v.ready:
		return false
	default:
		return true
	}
}

func (v *value) wait(ctx context.Context) error {
	select {
	case <-v.ready:
		return v.err
	case <-ctx.Done():
		return status.FromContext(ctx)
	}
}

// Release implements eager.Owner. The collector frees a value that is never released.
func (v *value) Release() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.disown(); c != nil {
		c.free()
	}
	for _, mirror := range v.mirrors {
		mirror.Release()
	}
	v.released, v.mirrors = true, nil
}

// disown needs mu.
func (v *value) disown() *claim {
	c := v.claim
	v.cleanup.Stop()
	v.claim = nil
	return c
}

// handOver leaves the freeing of the value to the client.
func (v *value) handOver() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.disown(); c != nil {
		v.peer.member.ledger.strike(c)
	}
}

// Dims implements eager.Foreign.
func (v *value) Dims() (tensor.Shape, error) {
	<-v.ready
	return v.dims, v.err
}

// Shape implements eager.Described.
func (v *value) Shape() tensor.Partial {
	dims, err := v.Dims()
	return tensor.Partial{Dims: dims, Ranked: err == nil}
}

// Content implements eager.Described.
func (v *value) Content() (tensor.DType, tensor.Partial) { return v.contentType, v.contentShape }

// Fetch implements eager.Remote.
func (v *value) Fetch() (*tensor.Tensor, error) { return v.fetch(context.Background()) }

func (v *value) fetch(ctx context.Context) (*tensor.Tensor, error) {
	if err := v.wait(ctx); err != nil {
		return nil, err
	}
	if t := v.local(); t != nil {
		return t, nil
	}
	response, err := v.peer.ask(ctx, 0, operationItem(&clusterpb.Operation{
		Id: noOpID, Name: "Identity", Device: v.device, OpInputs: []*clusterpb.Operation_Input{v.reference()},
		Attrs: map[string]*pb.AttrValue{"T": {Value: &pb.AttrValue_Type{Type: pb.DataType(v.dtype)}}},
	}))
	if err != nil {
		return nil, err
	}
	if len(response.Tensor) != 1 || tensor.DType(response.Tensor[0].Dtype) != v.dtype {
		return nil, status.Errorf(status.Internal, "%v did not give the one %v tensor that it was asked for", v.peer.id, v.dtype)
	}
	t, err := v.peer.member.exchange.Decode(response.Tensor[0])
	v.mu.Lock()
	defer v.mu.Unlock()
	v.fetched = t
	return t, err
}

// local returns the tensor if this task has a copy, or nil.
func (v *value) local() *tensor.Tensor {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.fetched
}

func (v *value) reference() *clusterpb.Operation_Input {
	return &clusterpb.Operation_Input{Item: &clusterpb.Operation_Input_RemoteHandle{RemoteHandle: &clusterpb.RemoteTensorHandle{
		OpId: v.id.op, OutputNum: v.id.output, Device: v.device, Dtype: pb.DataType(v.dtype),
	}}}
}

// claim is the duty to free a value. It is apart from the value so that it can outlive it.
type claim struct {
	peer  *peer
	id    handleID
	bytes int64
}

func (c *claim) free() {
	c.peer.member.ledger.strike(c)
	c.peer.later(decrefItem(c.id))
}

func decrefItem(id handleID) *item {
	return &item{Item: &clusterpb.QueueItem_HandleToDecref{HandleToDecref: &clusterpb.RemoteTensorHandle{OpId: id.op, OutputNum: id.output}}}
}
