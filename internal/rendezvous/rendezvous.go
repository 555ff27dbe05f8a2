// Package rendezvous is where the sends and receives of a step meet. It knows nothing of the network.
package rendezvous

import (
	"context"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Rendezvous passes tensors between the parts of one step. It is safe for concurrent use.
type Rendezvous interface {
	// Send leaves a value for one receiver. It never waits.
	Send(key Key, value Value) error
	// Recv waits for a tensor, which is nil if it is dead: it lies on a branch that was not taken.
	Recv(ctx context.Context, key Key) (*tensor.Tensor, error)
}

// Value is what is sent. The zero value is a dead tensor.
type Value struct {
	// Tensor must not be borrowed.
	Tensor *tensor.Tensor
	// Reference, in place of Tensor, is read when it is received. TensorFlow's partitions
	// count on that: they order the read of a reference variable by delaying its receiver.
	Reference Reader
}

// Reader is a variable.
type Reader interface {
	Read() (*tensor.Tensor, error)
}

func (v Value) read() (*tensor.Tensor, error) {
	if v.Reference != nil {
		return v.Reference.Read()
	}
	return v.Tensor, nil
}

type (
	rendezvousKey struct{}
	positionKey   struct{}
)

// With returns a context whose runs send to and receive from r.
func With(ctx context.Context, r Rendezvous) context.Context {
	return context.WithValue(ctx, rendezvousKey{}, r)
}

// From returns what With was given, or nil.
func From(ctx context.Context) Rendezvous {
	r, _ := ctx.Value(rendezvousKey{}).(Rendezvous)
	return r
}

// At returns the context for a blocking op that runs inside a v1 loop.
func At(ctx context.Context, p Position) context.Context {
	return context.WithValue(ctx, positionKey{}, p)
}

// PositionOf returns what At was given, or the position outside all loops.
func PositionOf(ctx context.Context) Position {
	p, _ := ctx.Value(positionKey{}).(Position)
	return p
}
