package exec_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func edge(name string) attrs {
	return attrs{"tensor_name": name, "send_device": "a", "recv_device": "b", "send_device_incarnation": -1}
}

func keyAt(name string, position rendezvous.Position) rendezvous.Key {
	return rendezvous.Key{Source: "a", Target: "b", Incarnation: 1<<64 - 1, Name: name, Position: position}
}

func send(b *builder, name string, v value) value { return b.With("_Send", edge(name), v) }

func receive(b *builder, name string) value {
	given := edge(name)
	given["tensor_type"] = tensor.Int32
	return b.With("_Recv", given)
}

// partition is a graph that runs beside the test, which plays the other task.
type partition struct {
	*testing.T
	rendezvous.Table
	session *session.Session
}

func newPartition(t *testing.T, b *builder) *partition {
	s, err := session.New(b.Def, session.Options{Env: kernel.NewEnv(nil), Shared: true})
	if err != nil {
		t.Fatal(err)
	}
	return &partition{T: t, session: s}
}

func (p *partition) run(ctx context.Context, targets ...value) {
	if _, err := p.session.Run(rendezvous.With(ctx, &p.Table), nil, nil, graphtest.Names(targets...)); err != nil {
		p.Error(err)
		p.Abort(err)
	}
}

func (p *partition) give(name string, value *tensor.Tensor) {
	if err := p.Send(keyAt(name, rendezvous.Position{}), rendezvous.Value{Tensor: value}); err != nil {
		p.Error(err)
	}
}

func (p *partition) expect(name string, position rendezvous.Position, want *tensor.Tensor) {
	p.Helper()
	got, err := p.Recv(p.Context(), keyAt(name, position))
	if err != nil || (got == nil) != (want == nil) || got != nil && fmt.Sprint(got) != fmt.Sprint(want) {
		p.Errorf("%s at %v is %v, %v; want %v", name, position, got, err, want)
	}
}

func TestDeadTensorsCrossBothWays(t *testing.T) {
	b := graphtest.New(t)
	sides := b.Multi("Switch", nil, b.Int(7), b.Const(tensor.Scalar(true)))
	// The size is known without the tensor, but is dead with it.
	size := b.Op("Size", b.Op("Reshape", receive(b, "in"), b.Ints(1)))
	sends := []value{send(b, "untaken", sides[0]), send(b, "taken", sides[1]), send(b, "size", size)}
	p := newPartition(t, b)
	p.give("in", nil)
	p.run(t.Context(), sends...)
	p.expect("untaken", rendezvous.Position{}, nil)
	p.expect("taken", rendezvous.Position{}, tensor.Scalar(int32(7)))
	p.expect("size", rendezvous.Position{}, nil)
}

func TestEachTripSendsUnderItsOwnKey(t *testing.T) {
	b := graphtest.New(t)
	var sent value
	sum := sumLoop(b, "while", 10, receive(b, "limit"), func(i value) value {
		sent = send(b, "i", i)
		return i
	})
	p := newPartition(t, b)
	p.give("limit", tensor.Scalar(int32(2)))
	p.run(t.Context(), sum, sent)
	const frame = 6315961604705615773 // as TensorFlow numbers it
	p.expect("i", rendezvous.Position{Frame: frame, Iteration: 1}, tensor.Scalar(int32(1)))
	p.expect("i", rendezvous.Position{Frame: frame, Iteration: 0}, tensor.Scalar(int32(0)))
	p.expect("i", rendezvous.Position{Frame: frame, Iteration: 2}, nil)
}

func TestAReferenceIsReadWhenItIsReceived(t *testing.T) {
	b := graphtest.New(t)
	v := b.With("VariableV2", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked()})
	one, two, sent := b.Op("Assign", v, b.Int(1)), b.Op("Assign", v, b.Int(2)), send(b, "v", v)
	p := newPartition(t, b)
	for _, target := range []value{one, sent, two} {
		p.run(t.Context(), target)
	}
	p.expect("v", rendezvous.Position{}, tensor.Scalar(int32(2)))
}

func TestAReadThatFollowsAWaitSeesAnotherRunsWrite(t *testing.T) {
	b := graphtest.New(t)
	v := b.With("VarHandleOp", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked(2), "shared_name": "v"})
	before, after := b.Op("AssignVariableOp", v, b.Ints(1, 1)), b.Op("AssignVariableOp", v, b.Ints(2, 2))
	index := receive(b, "index")
	read := b.Function([]value{v, index}, func(b *builder, args []value) []value {
		return []value{b.With("ReadVariableOp", attrs{"dtype": tensor.Int32}, args[0])}
	})
	sends := []value{
		send(b, "started", b.Int(0)),
		send(b, "called", b.With("StatefulPartitionedCall", attrs{"f": read, "Tout": []tensor.DType{tensor.Int32}}, v, index)),
		send(b, "gathered", b.With("ResourceGather", attrs{"dtype": tensor.Int32}, v, index)),
	}
	p := newPartition(t, b)
	p.run(t.Context(), before)
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.run(t.Context(), sends...)
	}()
	p.expect("started", rendezvous.Position{}, tensor.Scalar(int32(0)))
	p.run(t.Context(), after)
	p.give("index", tensor.Scalar(int32(0)))
	p.expect("called", rendezvous.Position{}, tensor.Vector[int32](2, 2))
	p.expect("gathered", rendezvous.Position{}, tensor.Scalar(int32(2)))
	<-done
}
