package tensorflow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Session runs a graph, and holds the values of its variables. It sees operations that are
// added to the graph later. It is safe for concurrent use.
//
// As in TensorFlow, its ops may read and write any file that the process can.
type Session struct {
	engine *construct.Session
	config construct.Config

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// SessionOptions configures a session.
type SessionOptions struct {
	// Target is empty or "local" for this process, or "grpc://HOST:PORT" for a task of a cluster,
	// Runnel's or TensorFlow's. That needs a program that imports package cluster.
	Target string
	// Config is a binary ConfigProto. In this process intra_op_parallelism_threads,
	// operation_timeout_in_ms and the device_count for CPU have an effect. A task is given all of it.
	Config []byte
}

func (o *SessionOptions) parse() (construct.Config, error) {
	if o == nil {
		return construct.NewConfig("", nil)
	}
	config, err := parseConfig(o.Config)
	if err != nil {
		return construct.Config{}, err
	}
	if o.Target == "local" {
		return construct.NewConfig("", config)
	}
	return construct.NewConfig(o.Target, config)
}

// NewSession returns a session for a graph. options may be nil.
func NewSession(graph *Graph, options *SessionOptions) (*Session, error) {
	g, err := graph.open()
	if err != nil {
		return nil, binding.Error(err)
	}
	c, err := options.parse()
	if err != nil {
		return nil, binding.Error(err)
	}
	engine, err := c.NewSession(g, nil)
	if err != nil {
		return nil, binding.Error(err)
	}
	return &Session{engine: engine, config: c}, nil
}

// use calls act unless the session is closed, and keeps it from closing meanwhile.
func (s *Session) use(act func() error) error {
	s.mu.Lock()
	if s.closed || s.engine == nil {
		s.mu.Unlock()
		return binding.Error(status.Errorf(status.FailedPrecondition, "the session is closed"))
	}
	s.running.Add(1)
	s.mu.Unlock()
	defer s.running.Done()
	return binding.Error(act())
}

// Run computes fetches from feeds, and runs targets too. The first run with a set of
// outputs compiles a plan, and later ones reuse it.
func (s *Session) Run(feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	return s.RunContext(context.Background(), feeds, fetches, targets)
}

// RunContext is [Session.Run] that stops once ctx is done.
func (s *Session) RunContext(ctx context.Context, feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	return s.step(ctx, s.engine, feeds, fetches, targets)
}

// runner is a session or a partial run.
type runner interface {
	Run(ctx context.Context, request construct.Request, feeds, results []*tensor.Tensor) error
}

func (s *Session) step(ctx context.Context, r runner, feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	fed := slices.SortedFunc(maps.Keys(feeds), compareOutputs) // in one order, so that equal runs share a plan
	values, results := make([]*tensor.Tensor, len(fed)), make([]*tensor.Tensor, len(fetches))
	ctx, cancel := s.config.Limit(ctx, nil)
	defer cancel()
	err := s.use(func() (err error) {
		for i, feed := range fed {
			if values[i], err = feeds[feed].open(); err != nil {
				return fmt.Errorf("feed %q: %w", feed.inGraph(), err)
			}
		}
		return r.Run(ctx, newRequest(fed, fetches, targets), values, results)
	})
	if err != nil {
		return nil, err
	}
	return binding.Map(results, wrapTensor), nil
}

func compareOutputs(a, b Output) int {
	return cmp.Or(cmp.Compare(a.Op.Name(), b.Op.Name()), cmp.Compare(a.Index, b.Index))
}

func newRequest(feeds, fetches []Output, targets []*Operation) construct.Request {
	return construct.Request{Feeds: inGraph(feeds), Fetches: inGraph(fetches), Targets: binding.Map(targets, (*Operation).node)}
}

// PartialRun is one run of a graph that is fed and fetched in steps, with its intermediate values kept between them.
type PartialRun struct {
	session *Session
	run     *construct.PartialRun
}

// NewPartialRun starts a partial run. It takes everything that any of the steps will name.
func (s *Session) NewPartialRun(feeds, fetches []Output, targets []*Operation) (*PartialRun, error) {
	pr := &PartialRun{session: s}
	err := s.use(func() (err error) {
		pr.run, err = s.engine.NewPartialRun(newRequest(feeds, fetches, targets))
		return err
	})
	if err != nil {
		return nil, err
	}
	return pr, nil
}

// Run takes one step, as [Session.Run] does. Each feed and fetch may be named in only one step.
func (pr *PartialRun) Run(feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	return pr.session.step(context.Background(), pr.run, feeds, fetches, targets)
}

// ListDevices returns the session's logical CPUs, or the devices of its target's cluster.
func (s *Session) ListDevices() (devices []Device, err error) {
	ctx, cancel := s.config.Limit(context.Background(), nil)
	defer cancel()
	err = s.use(func() error {
		listed, err := s.config.ListDevices(ctx, s.engine)
		devices = binding.Map(listed, func(d construct.Device) Device {
			if s.config.Remote() {
				return Device{d.Name, d.Type, d.Memory}
			}
			return cpuDevice(d.Name)
		})
		return err
	})
	return devices, err
}

// Close waits for the runs in flight and frees the session. Closing it again does nothing.
func (s *Session) Close() error {
	s.mu.Lock()
	wasOpen := !s.closed && s.engine != nil
	s.closed = true
	s.mu.Unlock()
	if s.running.Wait(); !wasOpen {
		return nil
	}
	return binding.Error(s.engine.Close())
}
