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
	// Agent is nil if the task's configuration has no coordination service.
	Agent *coordination.Agent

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
	if m.Agent, err = coordination.Connect(ctx, m.Task); err != nil {
		return err
	}
	healthy := m.Agent.Healthy()
	context.AfterFunc(healthy, func() { m.Abort(context.Cause(healthy)) })
	return nil
}

// Of returns the member whose context has these resources, or nil.
func Of(resources *kernel.Resources) *Member {
	m, _ := ops.NetworkOf(resources).(*Member)
	return m
}

// Close leaves the cluster and stops the task. Closing again gives the same outcome.
func (m *Member) Close() error { return m.close() }

func (m *Member) leave() error {
	var err error
	if m.Agent != nil {
		if failure := m.Err(); failure != nil {
			m.Agent.Abandon(failure)
		}
		err = m.Agent.Leave()
	}
	return errors.Join(err, m.Task.Stop())
}
