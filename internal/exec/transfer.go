package exec

import (
	"context"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/ops/transfer"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func isTransfer(step *compile.Step) bool { return step.Kind == ir.Send || step.Kind == ir.Recv }

// transfer runs a Send or a Recv. Both run even when they are dead, or the other side would wait for ever.
func (s *scheduler) transfer(t task, step *compile.Step, inputs []*tensor.Tensor, dead bool) error {
	meeting, err := s.rendezvous()
	if err != nil {
		return err
	}
	key := s.sites[t.step].key
	key.Position = t.trip.position()
	if step.Kind == ir.Recv {
		s.aside(t, func(ctx context.Context) ([]*tensor.Tensor, error) {
			received, err := meeting.Recv(ctx, key)
			if err == nil {
				err = transfer.Check(step.Node, received)
			}
			return []*tensor.Tensor{received}, step.Node.Blame(err)
		})
		return nil
	}
	var value rendezvous.Value
	if !dead {
		value = outgoing(inputs[0], step.Node.InTypes[0])
	}
	clear(inputs)
	if err := meeting.Send(key, value); err != nil {
		return step.Node.Blame(err)
	}
	s.complete(t, nil, dead)
	return nil
}

func outgoing(input *tensor.Tensor, dtype tensor.DType) rendezvous.Value {
	if input.DType() == tensor.Resource && dtype != tensor.Resource { // a reference
		if variable, ok := tensor.Data[tensor.Object](input)[0].(rendezvous.Reader); ok {
			return rendezvous.Value{Reference: variable}
		}
	}
	return rendezvous.Value{Tensor: input}
}

// rendezvous returns the one that the run was given, or else one of its own.
func (s *scheduler) rendezvous() (rendezvous.Rendezvous, error) {
	if given := rendezvous.From(s.run.Ctx); given != nil {
		return given, nil
	}
	return transfer.Local(s.run.Step())
}
