package remote

import (
	"context"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// step is the eager.Job of a call that spans tasks. Its parts run at once, and pass tensors under the step's id.
type step struct {
	member  *member
	id      int64
	opID    int64
	split   *split
	inputs  []*eager.Handle
	outputs []*eager.Handle
	results []*tensor.Tensor // the outputs that are on this task
}

func (m *member) newStep(ctx context.Context, call *eager.Call, s *split, inputs []*eager.Handle) *step {
	count := len(call.Node.OutTypes)
	job := &step{
		member: m, id: int64(cluster.NewID()), opID: m.opIDFor(ctx), split: s, inputs: inputs,
		outputs: make([]*eager.Handle, count), results: make([]*tensor.Tensor, count),
	}
	for _, p := range s.parts {
		for i, end := range p.fetches {
			if p.peer != nil {
				v := p.peer.newValue(handleID{job.opID, int32(end.Index)}, end.Device.Name, end.DType)
				job.outputs[end.Index] = p.resultDevices[i].Wrap(end.DType, v)
			}
		}
	}
	return job
}

func (s *step) Outputs() []*eager.Handle { return s.outputs }

func (s *step) Start(context.Context) {}

func (s *step) StartAfter(context.Context, eager.Job) bool { return false }

func (s *step) Finish(ctx context.Context) ([]*tensor.Tensor, error) {
	ctx, release := s.member.bound(ctx)
	defer release()
	// The first failure cancels the other parts, which may be waiting for the one that failed.
	responses := make([]*clusterpb.RunComponentFunctionResponse, len(s.split.parts))
	err := cluster.Together(ctx, s.split.parts, func(ctx context.Context, i int, p *part) (err error) {
		if p.local != nil {
			return s.split.blameNamed(s.runHere(ctx, p))
		}
		responses[i], err = s.runThere(ctx, p)
		return p.peer.blame(err)
	})
	s.member.endStep(s.id)
	for i, p := range s.split.parts {
		if p.peer != nil {
			p.peer.later(&item{Item: &clusterpb.QueueItem_CleanupFunction{CleanupFunction: &clusterpb.CleanupFunctionOp{StepId: s.id}}})
			s.conclude(p, responses[i], err)
		}
	}
	return s.results, err
}

// conclude settles a part's outputs. Those of a failed step are freed, if the part got as far as making them.
func (s *step) conclude(p *part, response *clusterpb.RunComponentFunctionResponse, failure error) {
	for i, end := range p.fetches {
		v := valueOf(s.outputs[end.Index])
		if failure == nil {
			v.settle(response.Shape[i])
			continue
		}
		if v.fail(failure); response != nil {
			p.peer.later(decrefItem(v.id))
		}
	}
}

func (s *step) Abandon(cause error) {
	for _, p := range s.split.parts {
		if p.peer != nil {
			s.conclude(p, nil, cause)
		}
	}
}

func (s *step) feeds(p *part) []*eager.Handle {
	feeds := make([]*eager.Handle, len(p.feeds))
	for i, end := range p.feeds {
		feeds[i] = s.inputs[end.Index]
	}
	return feeds
}

func (s *step) runHere(ctx context.Context, p *part) error {
	results, err := s.member.runComponent(ctx, s.id, p.local, s.feeds(p))
	for i, result := range results {
		s.results[p.fetches[i].Index] = result
	}
	return err
}

func (s *step) runThere(ctx context.Context, p *part) (*clusterpb.RunComponentFunctionResponse, error) {
	conn, err := p.peer.conn()
	if err != nil {
		return nil, err
	}
	held, err := p.peer.lease(ctx, p.def, p.library)
	if err != nil {
		return nil, err
	}
	defer p.peer.release(held)
	if s.split.dropped.Load() { // while the step was queued
		p.peer.forget(p.name)
	}
	request := &clusterpb.RunComponentFunctionRequest{ContextId: s.member.id, Operation: &clusterpb.Operation{
		Id: s.opID, Name: p.name, Device: p.device, IsFunction: true, IsComponentFunction: true, FuncStepId: s.id,
	}}
	if request.Operation.OpInputs, err = p.peer.inputs(ctx, s.feeds(p), p.device, nil); err != nil {
		return nil, err
	}
	for _, end := range p.fetches {
		request.OutputNum = append(request.OutputNum, int32(end.Index))
	}
	response, err := runComponent.Call(ctx, conn, request)
	if err == nil && len(response.Shape) != len(p.fetches) {
		return nil, p.peer.wrongOutputs(len(response.Shape), len(p.fetches))
	}
	return response, err
}
