package collective

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

type member struct {
	*clusterpb.DeviceAttributes
	task cluster.TaskID
}

// group is a set of devices. Once it is formed it does not change, and its members are in the order of their ranks.
type group struct {
	key, size int32
	members   []member
	formed    outcome
}

func (g *group) rankOf(device string) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.Name == device })
}

// tasks returns the ranks of each task's devices.
func (g *group) tasks() (tasks [][]int) {
	for rank, m := range g.members {
		if rank == 0 || m.task != g.members[rank-1].task {
			tasks = append(tasks, nil)
		}
		tasks[len(tasks)-1] = append(tasks[len(tasks)-1], rank)
	}
	return tasks
}

func (g *group) names() string {
	names := make([]string, len(g.members))
	for i, m := range g.members {
		names[i] = m.Name
	}
	return strings.Join(names, ", ")
}

// admit adds a device that has a right to be in the group, unless it is there already.
func (g *group) admit(device *clusterpb.DeviceAttributes, size int32) error {
	task, err := cluster.ParseTask(device.GetName())
	switch rank := g.rankOf(device.GetName()); {
	case err != nil:
		return err
	case size != g.size || size < 1:
		return status.Invalidf("%s gives the size of group %d as %d, but it is %d", device.Name, g.key, size, g.size)
	case rank >= 0 && g.members[rank].Incarnation != device.Incarnation:
		return errRestarted(device.Name)
	case rank >= 0:
		return nil
	case len(g.members) == int(g.size):
		return status.Invalidf("%s is not in group %d, whose members are %s", device.Name, g.key, g.names())
	}
	g.members = append(g.members, member{device, task})
	return nil
}

// formGroup is the leader's side: it waits until all members have come.
func (n *Network) formGroup(ctx context.Context, request *clusterpb.CompleteGroupRequest) (*group, error) {
	r := &n.resolver
	r.mu.Lock()
	g := r.groups[request.GroupKey]
	if g == nil {
		g = &group{key: request.GroupKey, size: request.GroupSize, formed: newOutcome()}
		r.groups[g.key] = g
	}
	err := g.admit(request.DeviceAttributes, request.GroupSize)
	if !g.formed.decided() && (err != nil || len(g.members) == int(g.size)) {
		slices.SortFunc(g.members, func(a, b member) int { // a shorter name has a smaller index
			return cmp.Or(a.task.Compare(b.task), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
		})
		g.formed.decide(err)
	}
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if !g.formed.await(ctx) {
		r.mu.Lock()
		defer r.mu.Unlock()
		absent := slices.DeleteFunc(n.task.Spec.Tasks(), func(id cluster.TaskID) bool {
			return slices.ContainsFunc(g.members, func(m member) bool { return m.task == id })
		})
		missing := fmt.Sprintf("%d more of the %d members of group %d", int(g.size)-len(g.members), g.size, g.key)
		if len(absent) == 0 {
			return nil, rpc.Interrupted(ctx, "%s (it has %s)", missing, g.names())
		}
		return nil, rpc.Interrupted(ctx, "%s (none has come from %v)", missing, absent)
	}
	return g, g.formed.err
}

func (n *Network) completeGroup(ctx context.Context, request *clusterpb.CompleteGroupRequest) (*clusterpb.CompleteGroupResponse, error) {
	if request.DeviceType != "CPU" {
		return nil, status.Errorf(status.Unimplemented, "%v can lead only groups of CPUs, not of %q", n.task.ID, request.DeviceType)
	}
	g, err := n.group(ctx, request)
	if err != nil {
		return nil, err
	}
	response := &clusterpb.CompleteGroupResponse{GroupKey: g.key, GroupSize: g.size, DeviceType: "CPU", NumTasks: int32(len(g.tasks()))}
	for _, m := range g.members {
		response.DeviceAttributes = append(response.DeviceAttributes, m.DeviceAttributes)
	}
	return response, nil
}

// group returns the formed group of which the request's device is a member.
func (n *Network) group(ctx context.Context, request *clusterpb.CompleteGroupRequest) (*group, error) {
	leader, err := n.remoteLeader()
	if err != nil {
		return nil, err
	}
	if leader != nil && n.resolver.formedGroup(request.GroupKey) == nil {
		response, err := completeGroup.CallWhenUp(ctx, leader, request)
		if err == nil {
			err = n.resolver.adoptGroup(request, response.DeviceAttributes)
		}
		if err != nil {
			return nil, err
		}
	}
	return n.formGroup(ctx, request)
}

// adoptGroup remembers what the leader said, so that it is asked only once.
func (r *resolver) adoptGroup(request *clusterpb.CompleteGroupRequest, devices []*clusterpb.DeviceAttributes) error {
	g := &group{key: request.GroupKey, size: request.GroupSize, formed: newOutcome()}
	for _, device := range devices {
		if err := g.admit(device, int32(len(devices))); err != nil {
			return err
		}
	}
	if len(g.members) != int(g.size) {
		return status.Errorf(status.Internal, "the leader named %d of the %d members of group %d", len(g.members), g.size, g.key)
	}
	g.formed.decide(nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groups[g.key] = g
	return nil
}

func (r *resolver) formedGroup(key int32) *group {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[key]; g != nil && g.formed.decided() && g.formed.err == nil {
		return g
	}
	return nil
}

// outdated reports whether a group holds another incarnation of a device.
func (r *resolver) outdated(device *clusterpb.DeviceAttributes) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range r.groups {
		if rank := g.rankOf(device.Name); rank >= 0 && g.members[rank].Incarnation != device.Incarnation {
			return true
		}
	}
	return false
}
