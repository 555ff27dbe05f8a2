// Package member makes an eager context one task of a cluster in which every task runs its own program,
// and they meet in collectives and through the coordination service.
package member

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/collective"
	"github.com/runnel-ml/runnel/internal/cluster/coordination"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	ops "github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// Member is the network of a context's collectives, and so it closes with the context.
type Member struct {
	*collective.Network
	Task *cluster.Task

	agent *coordination.Agent // nil if the task's configuration has no such service
	close func() error
}

// Join starts a task for a context. With a coordination service, it waits for the other tasks.
// What peers send to the task does not run in the context, and sees none of its variables or files.
func Join(ctx context.Context, engine *eager.Context, def *clusterpb.ServerDef, options cluster.Options) (*Member, error) {
	resources := engine.Env().Resources
	if Of(resources) != nil {
		return nil, status.Errorf(status.FailedPrecondition, "the context has joined a cluster before: to join again, make a new one")
	}
	def = proto.CloneOf(def)
	if def.DefaultSessionConfig.GetDeviceCount()["CPU"] == 0 {
		proto.Merge(def, &clusterpb.ServerDef{DefaultSessionConfig: &pb.ConfigProto{DeviceCount: map[string]int32{"CPU": int32(len(engine.Devices()))}}})
	}
	task, err := cluster.NewTask(def, options)
	if err != nil {
		return nil, err
	}
	m := &Member{Task: task}
	m.close = sync.OnceValue(m.leave)
	if err = m.start(ctx); err == nil {
		err = ops.Connect(resources, m)
	}
	if err != nil {
		return nil, errors.Join(err, task.Stop())
	}
	if engine.Cluster() == nil {
		engine.Join(nil, engine.ID(), task.Name(), nil)
	}
	return m, nil
}

func (m *Member) start(ctx context.Context) (err error) {
	if m.Network, err = collective.Of(m.Task); err != nil {
		return err
	}
	if err = coordination.Serve(m.Task); err != nil {
		return err
	}
	if err = m.Task.Start(); err != nil || !coordination.Enabled(m.Task) {
		return err
	}
	if m.agent, err = coordination.Connect(ctx, m.Task); err != nil {
		return err
	}
	healthy := m.agent.Healthy()
	context.AfterFunc(healthy, func() { m.Abort(context.Cause(healthy)) })
	return nil
}

// Of returns the member whose context has these resources, or nil.
func Of(resources *kernel.Resources) *Member {
	m, _ := ops.NetworkOf(resources).(*Member)
	return m
}

// Agent returns the connection to the coordination service, or an error if there is none. m may be nil.
func (m *Member) Agent() (*coordination.Agent, error) {
	if m == nil || m.agent == nil {
		return nil, status.Errorf(status.FailedPrecondition, "the context is not in a cluster that has a coordination service")
	}
	return m.agent, nil
}

// Fail aborts this task's collectives, and has the leader tell the other tasks why.
func (m *Member) Fail(cause error) {
	if m.Abort(cause); m.agent != nil {
		m.agent.Abandon(cause)
	}
}

// Close leaves the cluster and stops the task. Closing again gives the same outcome.
func (m *Member) Close() error { return m.close() }

func (m *Member) leave() error {
	var err error
	if m.agent != nil {
		if failure := m.Err(); failure != nil {
			m.agent.Abandon(failure)
		}
		err = m.agent.Leave()
	}
	return errors.Join(err, m.Task.Stop())
}
