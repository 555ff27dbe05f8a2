// Package exchange moves the tensors of a step between tasks. A sender leaves a tensor in its own
// task's table, and the receiver pulls it from there with RecvTensor.
package exchange

import (
	"context"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	// RecvTensor waits for a tensor that a task has sent or will send.
	RecvTensor rpc.Unary[clusterpb.RecvTensorRequest, clusterpb.RecvTensorResponse] = rpc.WorkerService + "RecvTensor"

	markRecvFinished rpc.Unary[clusterpb.MarkRecvFinishedRequest, clusterpb.MarkRecvFinishedResponse] = rpc.WorkerService + "MarkRecvFinished"
)

func init() {
	cluster.AddService(func(task *cluster.Task) error {
		e := Of(task)
		RecvTensor.Handle(task.Server, e.serve)
		task.OnStop(func() {
			for _, id := range e.Steps.IDs() {
				e.Steps.Cleanup(id)
			}
		})
		return nil
	})
}

// Exchange is one task's end. It is safe for concurrent use.
type Exchange struct {
	Codec
	// Steps holds what the task has sent and nobody has yet received.
	Steps rendezvous.Steps

	task *cluster.Task
}

// Of returns a task's exchange.
func Of(task *cluster.Task) *Exchange {
	return cluster.Part(task, func(task *cluster.Task) *Exchange {
		return &Exchange{Codec: Codec{task.Devices[0].Name, task.Env.Resources, task.Env.Limits}, task: task}
	})
}

// Step is the rendezvous of one step, whose tensors may come from any task.
type Step struct {
	*rendezvous.Step
	exchange *Exchange
	peers    cluster.Peers
	prefix   string // of the names of the task's devices
}

// Open returns a step's rendezvous, which the caller must release.
func (e *Exchange) Open(id int64, peers cluster.Peers) *Step {
	return &Step{e.Steps.Open(id), e, peers, peers.Self.String() + "/"}
}

// Recv implements rendezvous.Rendezvous. It fails, with the sender's name, if that dies or freezes.
func (s *Step) Recv(ctx context.Context, key rendezvous.Key) (*tensor.Tensor, error) {
	e := s.exchange
	if strings.HasPrefix(key.Source, s.prefix) {
		return s.Step.Recv(ctx, key)
	}
	sender, err := cluster.ParseTask(key.Source)
	if err != nil {
		return nil, err
	}
	conn, err := s.peers.Conn(sender)
	if err != nil {
		return nil, err
	}
	request := &clusterpb.RecvTensorRequest{StepId: s.ID, RendezvousKey: key.String(), RequestId: int64(cluster.NewID())}
	response, err := RecvTensor.Call(ctx, conn, request)
	if err == nil && response.RequireAck { // the sender keeps its response in case of a retry
		_, err = markRecvFinished.Call(ctx, conn, &clusterpb.MarkRecvFinishedRequest{RequestId: request.RequestId})
	}
	if err != nil || response.IsDead {
		return nil, err
	}
	return e.Decode(response.Tensor)
}

func (e *Exchange) serve(ctx context.Context, request *clusterpb.RecvTensorRequest) (*clusterpb.RecvTensorResponse, error) {
	key, err := rendezvous.ParseKey(request.RendezvousKey)
	if err != nil {
		return nil, err
	}
	switch {
	case slices.ContainsFunc(e.task.Devices, func(d *clusterpb.DeviceAttributes) bool { return d.Incarnation == key.Incarnation }):
	case !slices.ContainsFunc(e.task.Devices, func(d *clusterpb.DeviceAttributes) bool { return d.Name == key.Source }):
		return nil, status.Invalidf("%s has no device %q", e.task.Name(), key.Source)
	default:
		return nil, status.Errorf(status.Aborted, "%s has restarted since the session or context began", e.task.Name())
	}
	step := e.Steps.Open(request.StepId)
	defer step.Release()
	sent, err := step.Recv(ctx, key)
	if err != nil {
		return nil, err
	}
	response := &clusterpb.RecvTensorResponse{IsDead: sent == nil}
	if response.IsDead {
		sent = tensor.Vector[float32]()
	}
	response.Tensor, err = e.Encode(sent)
	return response, err
}
