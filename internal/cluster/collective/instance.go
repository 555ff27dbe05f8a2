package collective

import (
	"cmp"
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const noSource = -1

type instanceKey struct {
	group, instance int32
	step            int64
}

// instance is one collective of a group, as its first member described it.
type instance struct {
	first  *clusterpb.CompleteInstanceRequest
	source int
	absent []string // the devices that a broadcast still waits for
	agreed outcome
}

func keyOf(request *clusterpb.CompleteInstanceRequest) instanceKey {
	return instanceKey{request.GroupKey, request.InstanceKey, request.StepId}
}

func (r *resolver) find(key instanceKey) *instance {
	return cmp.Or(r.recent[key], r.older[key], r.broadcasts[key])
}

// obtain returns a request's instance. A new one is agreed on, unless it is a broadcast whose source is not known.
func (r *resolver) obtain(g *group, request *clusterpb.CompleteInstanceRequest, source int) *instance {
	key := keyOf(request)
	if in := r.find(key); in != nil {
		return in
	}
	in := &instance{first: request, source: source, agreed: newOutcome()}
	if collective.Kind(request.Type) == collective.Broadcast {
		r.broadcasts[key] = in
		if source == noSource {
			for _, m := range g.members {
				in.absent = append(in.absent, m.Name)
			}
			return in
		}
	} else {
		if len(r.recent) == recentInstances {
			r.older, r.recent = r.recent, map[instanceKey]*instance{}
		}
		r.recent[key] = in
	}
	in.agreed.decide(nil)
	return in
}

// admit checks a member's request against the first, and counts it.
func (in *instance) admit(request *clusterpb.CompleteInstanceRequest, rank int) error {
	first := in.first
	firstShape, shape := tensor.PartialFromProto(first.Shape), tensor.PartialFromProto(request.Shape)
	switch {
	case first.Type != request.Type || first.DataType != request.DataType || !firstShape.Dims.Equal(shape.Dims):
		return status.Invalidf("instance %d is the %v of %v%v to %s, but the %v of %v%v to %s", first.InstanceKey,
			collective.Kind(first.Type), tensor.DType(first.DataType), firstShape, first.Device,
			collective.Kind(request.Type), tensor.DType(request.DataType), shape, request.Device)
	case collective.Kind(first.Type) != collective.Broadcast:
		return nil
	case request.IsSource && in.source == noSource && !in.agreed.decided():
		in.source = rank
	case request.IsSource != (in.source == rank):
		return status.Invalidf("the source of broadcast %d is rank %d, but %s of rank %d says otherwise", first.InstanceKey, in.source, request.Device, rank)
	}
	in.absent = slices.DeleteFunc(in.absent, func(device string) bool { return device == request.Device })
	if len(in.absent) == 0 && in.source == noSource {
		return status.Invalidf("no member is the source of broadcast %d", first.InstanceKey)
	}
	return nil
}

func (n *Network) completeInstance(ctx context.Context, request *clusterpb.CompleteInstanceRequest) (*clusterpb.CompleteInstanceResponse, error) {
	r := &n.resolver
	g := r.formedGroup(request.GroupKey)
	if g == nil || g.rankOf(request.Device) < 0 {
		return nil, status.Errorf(status.FailedPrecondition, "%v knows of no group %d with %s in it: one of them may have restarted",
			n.task.ID, request.GroupKey, request.Device)
	}
	source, err := n.askLeader(ctx, g, request)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	in := r.obtain(g, request, source)
	err = in.admit(request, g.rankOf(request.Device))
	if !in.agreed.decided() && (err != nil || len(in.absent) == 0) {
		in.agreed.decide(err)
	}
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if !in.agreed.await(ctx) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return nil, rpc.Interrupted(ctx, "%v to join broadcast %d", in.absent, request.InstanceKey)
	}
	return &clusterpb.CompleteInstanceResponse{InstanceKey: request.InstanceKey, SourceRank: int32(in.source)}, in.agreed.err
}

// askLeader returns the source of an instance that is new to a follower.
func (n *Network) askLeader(ctx context.Context, g *group, request *clusterpb.CompleteInstanceRequest) (source int, err error) {
	leader, err := n.remoteLeader()
	n.resolver.mu.Lock()
	known := n.resolver.find(keyOf(request)) != nil
	n.resolver.mu.Unlock()
	if leader == nil || known {
		return noSource, err
	}
	response, err := completeInstance.Call(ctx, leader, request)
	if err != nil || collective.Kind(request.Type) != collective.Broadcast {
		return noSource, err
	}
	if response.SourceRank < 0 || response.SourceRank >= g.size {
		return noSource, status.Errorf(status.Internal, "%v gave rank %d as the source of a broadcast among %d", leader, response.SourceRank, g.size)
	}
	return int(response.SourceRank), nil
}
