package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/member"
	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// Member is one of several processes that run the same program and combine their tensors, as the
// workers of a MultiWorkerMirroredStrategy do. Any of the others may be such a worker.
//
// When one member fails, dies or freezes, the others' collectives and barriers fail with an error that names
// it, and do so from then on. To carry on, each closes its context and joins again with a new one.
type Member struct {
	member     *member.Member
	rank, size int
	// lastKey is a variable, so that traced steps draw their keys as they run, in the order of the program.
	lastKey *op.Variable
}

// Join makes an eager context a member, and waits until all members have joined or ctx ends. They are the
// tasks of the jobs "chief" and "worker", or those of this task's job if it is another. The first one leads.
//
// From then on ops such as [op.CollectiveReduceV2] reach the other tasks. Closing the context leaves the cluster.
func Join(ctx context.Context, eager *tf.Context, config Config) (*Member, error) {
	m, err := join(ctx, eager, config)
	return m, binding.Error(err)
}

func join(ctx context.Context, eager *tf.Context, config Config) (*Member, error) {
	s := op.NewEagerScope(ctx, eager)
	m := &Member{lastKey: op.NewVariable(s, "collective_instance_key", op.Const(s, int32(firstInstanceKey-1)))}
	if s.Err() != nil {
		return nil, s.Err()
	}
	engine, _ := (*binding.Context)(eager).Open() // the scope has checked it
	def, err := config.serverDef()
	if err != nil {
		return nil, err
	}
	replicas, err := member.Mirror(def)
	if err != nil {
		return nil, err
	}
	if m.member, err = member.Join(ctx, engine, def, config.options()); err != nil {
		return nil, err
	}
	m.rank, m.size = slices.Index(replicas, m.member.Task.ID), len(replicas)
	return m, nil
}

// Rank returns this member's number, from 0. Member 0 is the one to write checkpoints and logs.
func (m *Member) Rank() int { return m.rank }

// Size returns the number of members.
func (m *Member) Size() int { return m.size }

// Barrier waits until all members have called it with this name as often as this one has.
// If ctx ends or [Config.Timeout] passes first, it fails for all of them.
func (m *Member) Barrier(ctx context.Context, name string) error {
	agent, err := m.member.Agent()
	if err == nil {
		err = agent.Barrier(ctx, name, m.member.Task.Options.Timeout)
	}
	return binding.Error(err)
}

// Set gives a key of the cluster's store its value. It fails with AlreadyExists if the key has one.
// The store is for small facts, and lasts as long as the leader.
func (m *Member) Set(ctx context.Context, key string, value []byte) error {
	agent, err := m.member.Agent()
	if err == nil {
		err = agent.Insert(ctx, key, value)
	}
	return binding.Error(err)
}

// Get returns a key's value. It waits until the key is set, ctx ends or a member fails.
func (m *Member) Get(ctx context.Context, key string) ([]byte, error) {
	agent, err := m.member.Agent()
	if err != nil {
		return nil, binding.Error(err)
	}
	value, err := agent.TryGet(ctx, key)
	if errors.Is(err, status.NotFound) {
		ctx, stop := cluster.Until(ctx, agent.Healthy())
		defer stop()
		value, err = agent.Get(ctx, key)
	}
	return value, binding.Error(err)
}

// Delete removes a key, and all those that start with it and a slash.
func (m *Member) Delete(ctx context.Context, key string) error {
	agent, err := m.member.Agent()
	if err == nil {
		err = agent.Delete(ctx, key)
	}
	return binding.Error(err)
}

// Abort tells the other members why this one cannot go on. Its collectives and theirs fail with the cause's text.
func (m *Member) Abort(cause error) {
	if cause == nil {
		cause = errors.New("no cause was given")
	}
	m.member.Fail(status.Errorf(status.Aborted, "%w", cause))
}
