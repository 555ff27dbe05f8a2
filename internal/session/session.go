// Package session runs a graph: it compiles a plan for each set of feeds and fetches, and keeps it.
package session

import (
	"context"
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Options configures a session.
type Options struct {
	// Env holds the session's resources and says what its ops may touch.
	Env *kernel.Env
	// Threads caps the threads of one run. Zero means all cores.
	Threads int
	// NoOptimize runs each node as it was written.
	NoOptimize bool
	// Shared says that the resources outlive the session, and that other sessions use them at the same time.
	Shared bool
	// Values gives some placeholders, by name, a value for every run. They must not be fed.
	Values map[string]*tensor.Tensor
}

// Session is a graph with its variables and other state. It is safe for concurrent use.
type Session struct {
	program *compile.Program
	gate    *gate
}

// New returns a session for def, which must not change afterwards. Device placements are ignored.
func New(def *pb.GraphDef, options Options) (*Session, error) {
	g, err := graph.New(def)
	if err != nil {
		return nil, err
	}
	return &Session{gate: newGate(), program: &compile.Program{
		Graph: g, Registry: ops.Builtin(), Env: options.Env, Threads: options.Threads, NoOptimize: options.NoOptimize,
		Values: options.Values, Shared: options.Shared,
	}}, nil
}

// Graph returns the session's graph.
func (s *Session) Graph() *graph.Graph { return s.program.Graph }

// UsedOps returns the ops that a run would need, sorted.
func (s *Session) UsedOps(feeds, fetches, targets []string) ([]string, error) {
	return s.Graph().Ops(graph.Request{Feeds: feeds, Fetches: fetches, Targets: targets})
}

// MissingOps returns those of UsedOps that Runnel cannot run.
func (s *Session) MissingOps(feeds, fetches, targets []string) ([]string, error) {
	return s.program.MissingOps(graph.Request{Feeds: feeds, Fetches: fetches, Targets: targets})
}

// Run runs the graph once, and keeps no plan. Use Prepare for anything that runs again.
func (s *Session) Run(ctx context.Context, feeds map[string]*tensor.Tensor, fetches, targets []string) ([]*tensor.Tensor, error) {
	names := slices.Sorted(maps.Keys(feeds))
	callable, err := s.Prepare(names, fetches, targets)
	if err != nil {
		return nil, err
	}
	values := make([]*tensor.Tensor, len(names))
	for i, name := range names {
		values[i] = feeds[name]
	}
	results := make([]*tensor.Tensor, len(fetches))
	if err := callable.Run(ctx, values, results); err != nil {
		return nil, err
	}
	return results, nil
}

// Close waits for the runs in flight, and then releases the session's resources. Later runs fail.
func (s *Session) Close() error {
	s.gate.close()
	if s.program.Shared {
		return nil
	}
	return s.program.Env.Resources.Close()
}
