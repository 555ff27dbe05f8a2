// Package transfer holds the ops that send and receive tensors, for eager execution.
// In a graph the scheduler runs them itself, since they carry dead tensors too.
package transfer

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family.
func Register(r *kernel.Registry) {
	r.Add(
		kernel.Op{Name: "_Send", Shape: kernel.UnknownOutputs, Run: send},
		kernel.Op{Name: "_HostSend", Shape: kernel.UnknownOutputs, Run: send},
		kernel.Op{Name: "_Recv", Shape: kernel.UnknownOutputs, Run: receive, Blocks: true},
		kernel.Op{Name: "_HostRecv", Shape: kernel.UnknownOutputs, Run: receive, Blocks: true},
	)
}

// Local returns the rendezvous of the runs that share these resources and were given none.
func Local(resources *kernel.Resources) (*rendezvous.Table, error) {
	return kernel.Obtain(resources, kernel.Key{Kind: "rendezvous"}, func() (*rendezvous.Table, error) { return new(rendezvous.Table), nil })
}

// Check returns an error unless a tensor, which may be dead, has the type that a receiving node gives.
func Check(n *kernel.Node, received *tensor.Tensor) error {
	if received != nil && received.DType() != n.OutTypes[0] {
		return status.Invalidf("a %v tensor was sent, but %v is expected", received.DType(), n.OutTypes[0])
	}
	return nil
}

func rendezvousOf(c *kernel.Context) (rendezvous.Rendezvous, error) {
	if r := rendezvous.From(c.Ctx); r != nil {
		return r, nil
	}
	return Local(c.Resources)
}

func send(c *kernel.Context) error {
	r, err := rendezvousOf(c)
	if err != nil {
		return err
	}
	return r.Send(rendezvous.KeyOf(c.Node), rendezvous.Value{Tensor: c.In(0).Keep()})
}

func receive(c *kernel.Context) error {
	r, err := rendezvousOf(c)
	if err != nil {
		return err
	}
	received, err := r.Recv(c.Ctx, rendezvous.KeyOf(c.Node))
	switch {
	case err != nil:
		return err
	case received == nil:
		return status.Invalidf("the tensor has no value: it lies on a branch that was not taken")
	}
	c.Set(0, received)
	return Check(c.Node, received)
}
