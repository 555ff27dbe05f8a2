// Package collective runs all-reduce, broadcast and gather across the tasks of a cluster.
//
// A leader gives a group's members their ranks and checks that they agree on each instance. Members
// then pull chunks from each other, under keys and in sizes that must be exactly TensorFlow's.
package collective

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	completeGroup    rpc.Unary[clusterpb.CompleteGroupRequest, clusterpb.CompleteGroupResponse]       = rpc.WorkerService + "CompleteGroup"
	completeInstance rpc.Unary[clusterpb.CompleteInstanceRequest, clusterpb.CompleteInstanceResponse] = rpc.WorkerService + "CompleteInstance"
	getStepSequence  rpc.Unary[clusterpb.GetStepSequenceRequest, clusterpb.GetStepSequenceResponse]   = rpc.WorkerService + "GetStepSequence"
	recvBuf          rpc.Unary[clusterpb.RecvBufRequest, rpc.Chunk]                                   = rpc.WorkerService + "RecvBuf"
)

// Network is one task's part in collectives.
//
// A collective that fails leaves its members at different points, so it aborts the network for good.
// Peers that wait on this task then get the same error, and so it travels round the group.
type Network struct {
	task     *cluster.Task
	leader   cluster.TaskID
	alive    context.Context
	abort    context.CancelCauseFunc
	resolver resolver
	outbox   outbox
}

// Of returns a task's network, which serves its peers from the first call on.
// If the task's configuration names no leader, it leads itself.
func Of(task *cluster.Task) (*Network, error) {
	leader := task.ID
	if name := task.Def.GetDefaultSessionConfig().GetExperimental().GetCollectiveGroupLeader(); name != "" {
		var err error
		if leader, err = task.Spec.Find(name); err != nil {
			return nil, fmt.Errorf("collective_group_leader: %w", err)
		}
	}
	return cluster.Part(task, func(task *cluster.Task) *Network {
		n := &Network{task: task, leader: leader, resolver: newResolver(), outbox: outbox{slots: map[string]*slot{}}}
		n.alive, n.abort = context.WithCancelCause(task.Context())
		serve(n, completeGroup, n.completeGroup)
		serve(n, completeInstance, n.completeInstance)
		serve(n, recvBuf, n.recvBuf)
		serve(n, getStepSequence, n.stepSequence)
		return n
	}), nil
}

// Serve connects the collectives in the graphs that a task is sent to its peers.
func Serve(task *cluster.Task) error {
	n, err := Of(task)
	if err != nil {
		return err
	}
	return collective.Connect(task.Env.Resources, n)
}

// serve bounds a peer's wait as this task's own are, since TensorFlow would wait for ever.
func serve[Request, Response any](n *Network, method rpc.Unary[Request, Response], handler func(context.Context, *Request) (*Response, error)) {
	method.Handle(n.task.Server, func(ctx context.Context, request *Request) (*Response, error) {
		if err := n.Err(); err != nil {
			return nil, err
		}
		ctx, stop := n.bound(ctx, n.task.Options.Timeout)
		defer stop()
		return handler(ctx, request)
	})
}

// bound ends a context at an abort or after a time. It sets no deadline: gRPC would pass that to the
// peer, whose answer could then come in place of an error that says who was waited for.
func (n *Network) bound(ctx context.Context, timeout time.Duration) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ctx, detach := cluster.Until(ctx, n.alive)
	timer := time.AfterFunc(timeout, func() { cancel(timedOut(timeout)) })
	return ctx, func() {
		detach()
		timer.Stop()
		cancel(nil)
	}
}

type timedOut time.Duration

func (t timedOut) Error() string      { return fmt.Sprintf("timed out after %v", time.Duration(t)) }
func (timedOut) Is(target error) bool { return target == context.DeadlineExceeded }

// TypeName implements tensor.Object.
func (*Network) TypeName() string { return "collective network" }

// Abort fails the collectives under way, and all later ones. The first cause stays.
func (n *Network) Abort(cause error) {
	n.abort(status.Errorf(status.CodeOf(cause), "%v aborted its collectives: %w", n.task.ID, cause))
}

// Err returns why the network was aborted, or nil.
func (n *Network) Err() error { return context.Cause(n.alive) }

// Run implements collective.Network.
func (n *Network) Run(ctx context.Context, call *collective.Call) error {
	if err := n.Err(); err != nil {
		return err
	}
	if call.Device >= len(n.task.Devices) {
		return status.Invalidf("%v has no CPU %d", n.task.ID, call.Device)
	}
	timeout := call.Timeout
	if timeout == 0 {
		timeout = n.task.Options.Timeout
	}
	bounded, stop := n.bound(ctx, timeout)
	defer stop()
	group, rank, source, err := n.resolve(bounded, call)
	if err == nil {
		err = n.exchange(bounded, call, group, rank, source)
	} else if ctx.Err() != nil && call.Step != 0 {
		return err // a session gave up on a step before any chunk moved, and its server has other sessions
	}
	if err == nil || errors.Is(err, n.Err()) {
		return err
	}
	err = status.Errorf(status.CodeOf(err), "%v %d of group %d: %w", call.Kind, call.InstanceKey, call.GroupKey, err)
	n.Abort(err)
	return err
}

func (n *Network) exchange(ctx context.Context, call *collective.Call, group *group, rank, source int) error {
	x := newExchange(ctx, n, call, group, rank)
	switch call.Kind {
	case collective.Reduce:
		x.spawn(x.reduce)
	case collective.Gather:
		x.spawn(x.gather)
	case collective.Broadcast:
		x.spawn(func() error { return x.broadcast(source) })
	}
	return x.work.Wait()
}

// CheckPeer returns an error unless a task answers before ctx ends, and is still the process that groups were formed with.
func (n *Network) CheckPeer(ctx context.Context, name string) error {
	id, err := cluster.ParseTask(name)
	if err != nil {
		return err
	}
	peer, err := n.task.Peer(id)
	if err != nil {
		return err
	}
	response, err := cluster.GetStatus.Call(ctx, peer, new(clusterpb.GetStatusRequest))
	for _, device := range response.GetDeviceAttributes() {
		if n.resolver.outdated(device) {
			return errRestarted(device.Name)
		}
	}
	return err
}

func errRestarted(device string) error {
	return status.Errorf(status.FailedPrecondition, "%s has restarted since its group was formed, so all members must start again", device)
}
