package collective

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// resolver holds what members have agreed on: all of it on the leader, and elsewhere what the leader has said.
type resolver struct {
	stepSeed maphash.Seed

	mu     sync.Mutex
	groups map[int32]*group
	// Broadcasts are kept for good, since a member that has asked for the source never asks again.
	broadcasts map[instanceKey]*instance
	// A training loop makes other instances without end. They serve only to check shapes, so old ones are dropped.
	recent, older map[instanceKey]*instance
}

const recentInstances = 1 << 12

func newResolver() resolver {
	return resolver{
		stepSeed: maphash.MakeSeed(), groups: map[int32]*group{},
		broadcasts: map[instanceKey]*instance{}, recent: map[instanceKey]*instance{},
	}
}

// outcome is decided once, under the resolver's lock.
type outcome struct {
	done chan struct{}
	err  error
}

func newOutcome() outcome { return outcome{done: make(chan struct{})} }

func (o *outcome) decided() bool { return cluster.Happened(o.done) }

func (o *outcome) decide(err error) {
	o.err = err
	close(o.done)
}

func (o *outcome) await(ctx context.Context) (decided bool) { return cluster.Await(ctx, o.done) }

// remoteLeader returns nil if this task leads.
func (n *Network) remoteLeader() (*rpc.Conn, error) {
	if n.leader == n.task.ID {
		return nil, nil
	}
	return n.task.Peer(n.leader)
}

// resolve returns a call's group, the caller's rank in it, and for a broadcast the rank of the source.
func (n *Network) resolve(ctx context.Context, call *collective.Call) (g *group, rank, source int, err error) {
	for _, number := range append([]int{call.GroupKey, call.GroupSize, call.InstanceKey}, call.Offsets...) {
		if number != int(int32(number)) {
			return nil, 0, 0, status.Invalidf("the size, keys and offsets of a collective must fit 32 bits, but one is %d", number)
		}
	}
	device := n.task.Devices[call.Device]
	g, err = n.group(ctx, &clusterpb.CompleteGroupRequest{
		GroupKey: int32(call.GroupKey), GroupSize: int32(call.GroupSize), CollectiveType: int32(call.Kind),
		DeviceType: device.DeviceType, DeviceAttributes: device,
	})
	if err != nil {
		return nil, 0, 0, err
	}
	// TensorFlow's leader takes its own offsets from whichever member asks first.
	offsets := make([]int32, len(call.Offsets))
	for i, offset := range call.Offsets {
		offsets[i] = int32(offset)
	}
	response, err := n.completeInstance(ctx, &clusterpb.CompleteInstanceRequest{
		Name: call.Name, Type: int32(call.Kind), GroupKey: g.key, GroupSize: g.size, InstanceKey: int32(call.InstanceKey),
		DataType: pb.DataType(call.Output.DType()), Shape: tensor.Ranked(call.Output.Shape()...).Proto(), SubdivOffset: offsets,
		Device: device.Name, DeviceType: device.DeviceType, IsSource: call.Kind == collective.Broadcast && call.Input != nil,
	})
	return g, g.rankOf(device.Name), int(response.GetSourceRank()), err
}

// stepSequence tells masters where to start numbering the steps of a graph that has collectives.
// All that run the graph must count alike, since TensorFlow's tasks keep chunks by step.
func (n *Network) stepSequence(_ context.Context, request *clusterpb.GetStepSequenceRequest) (*clusterpb.GetStepSequenceResponse, error) {
	const stepBits = 1<<56 - 1 // a master keeps the top byte for itself
	response := new(clusterpb.GetStepSequenceResponse)
	for _, key := range request.GraphKey {
		first := int64(maphash.Comparable(n.resolver.stepSeed, key) & stepBits)
		response.StepSequence = append(response.StepSequence, &clusterpb.StepSequence{GraphKey: key, NextStepId: first})
	}
	return response, nil
}
