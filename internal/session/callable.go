package session

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/exec"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Callable runs a graph for one list of feeds, fetches and targets. It is safe for concurrent use.
type Callable struct {
	session               *Session
	request               graph.Request
	feedTypes, fetchTypes []tensor.DType
	declared              []tensor.Partial

	current   atomic.Pointer[variant]
	compiling chan struct{} // a lock whose waiters can give up
}

// variant is a plan, what it assumes, and the runners that are free to run it.
type variant struct {
	plan    *compile.Plan
	pattern pattern
	epoch   uint64
	idle    idleRunners
}

// Prepare checks the names of a run, and that Runnel has every op that it needs.
// A name is "node:1", or "node" for output 0. Any tensor may be fed.
func (s *Session) Prepare(feeds, fetches, targets []string) (*Callable, error) {
	return s.PrepareRequest(graph.Request{Feeds: slices.Clone(feeds), Fetches: slices.Clone(fetches), Targets: slices.Clone(targets)})
}

// PrepareRequest is Prepare for a request, which must not change afterwards.
func (s *Session) PrepareRequest(request graph.Request) (*Callable, error) {
	feeds, fetches := request.Feeds, request.Fetches
	if err := s.program.Check(request); err != nil {
		return nil, err
	}
	c := &Callable{session: s, request: request, compiling: make(chan struct{}, 1)}
	for i, name := range slices.Concat(feeds, fetches) {
		dtype, shape, err := s.Graph().Describe(name)
		switch {
		case err != nil:
			return nil, err
		case i < len(feeds):
			c.feedTypes, c.declared = append(c.feedTypes, dtype), append(c.declared, shape)
		default:
			c.fetchTypes = append(c.fetchTypes, dtype)
		}
	}
	return c, nil
}

// FeedTypes returns the type that each feed must have.
func (c *Callable) FeedTypes() []tensor.DType { return c.feedTypes }

// FetchTypes returns the type of each result.
func (c *Callable) FetchTypes() []tensor.DType { return c.fetchTypes }

// Run fills results from feeds, compiling a plan first if need be.
// It neither writes nor keeps the feeds, and the results belong to the caller.
func (c *Callable) Run(ctx context.Context, feeds, results []*tensor.Tensor) error {
	return c.withRunner(ctx, feeds, len(results), func(r *exec.Runner) error { return r.Run(ctx, feeds, results) })
}

// Explain runs once, and returns the steps of the plan with the shapes that they gave.
func (c *Callable) Explain(ctx context.Context, feeds []*tensor.Tensor) ([]exec.StepInfo, error) {
	trace, err := c.Trace(ctx, feeds, make([]*tensor.Tensor, len(c.fetchTypes)))
	return trace.Steps, err
}

// Profile runs once, and returns the time of each step. The first run of a plan is not typical.
func (c *Callable) Profile(ctx context.Context, feeds []*tensor.Tensor) ([]exec.StepTiming, error) {
	trace, err := c.Trace(ctx, feeds, make([]*tensor.Tensor, len(c.fetchTypes)))
	return trace.Timings, err
}

// Trace is Run that also records its steps and their times.
func (c *Callable) Trace(ctx context.Context, feeds, results []*tensor.Tensor) (trace exec.Trace, err error) {
	err = c.withRunner(ctx, feeds, len(results), func(r *exec.Runner) (err error) {
		trace, err = r.Trace(ctx, feeds, results)
		return err
	})
	return trace, err
}

func (c *Callable) withRunner(ctx context.Context, feeds []*tensor.Tensor, results int, use func(*exec.Runner) error) error {
	if err := c.checkArguments(ctx, feeds, results); err != nil {
		return err
	}
	own := lastLane.Get().(*lane)
	defer lastLane.Put(own)
	if !c.session.gate.enter(own.index) {
		return status.Errorf(status.FailedPrecondition, "the model or session is closed")
	}
	defer c.session.gate.leave(own.index)
	v := c.current.Load()
	if !c.serves(v, feeds) {
		var err error
		if v, err = c.recompile(ctx, feeds); err != nil {
			return err
		}
	}
	runner := v.idle.take(own)
	if runner == nil {
		runner = exec.NewRunner(v.plan, c.session.program.Env, c.session.program.Threads)
	}
	err := use(runner)
	// A runner that met the memory limit is full of buffers, which would count against the next run.
	if err == nil || !errors.Is(err, status.ErrPanic) && !errors.Is(err, status.ResourceExhausted) {
		v.idle.give(own, runner)
	}
	return err
}

func (c *Callable) checkArguments(ctx context.Context, feeds []*tensor.Tensor, results int) error {
	if len(feeds) != len(c.feedTypes) || results != len(c.fetchTypes) {
		return status.Invalidf("expected %d feeds and %d results, got %d and %d", len(c.feedTypes), len(c.fetchTypes), len(feeds), results)
	}
	for i, feed := range feeds {
		if feed == nil {
			return status.Invalidf("feed %q has no value", c.request.Feeds[i])
		}
		if feed.DType() != c.feedTypes[i] {
			return status.Invalidf("feed %q has type %v, expected %v", c.request.Feeds[i], feed.DType(), c.feedTypes[i])
		}
	}
	return status.FromContext(ctx)
}

func (c *Callable) serves(v *variant, feeds []*tensor.Tensor) bool {
	return v != nil && v.epoch == c.session.program.Env.Resources.Epoch() && v.pattern.matches(feeds)
}

// recompile replaces the plan by one that serves these feeds, and all that the last one served.
func (c *Callable) recompile(ctx context.Context, feeds []*tensor.Tensor) (*variant, error) {
	select {
	case c.compiling <- struct{}{}:
		defer func() { <-c.compiling }()
	case <-ctx.Done():
		return nil, status.FromContext(ctx)
	}
	last := c.current.Load()
	if c.serves(last, feeds) {
		return last, nil
	}
	v := &variant{epoch: c.session.program.Env.Resources.Epoch(), idle: make(idleRunners, lanes)}
	if last == nil {
		v.pattern = firstPattern(feeds, c.declared)
	} else {
		v.pattern = last.pattern.widen(feeds)
	}
	var err error
	if v.plan, err = c.session.program.Compile(ctx, c.request, v.pattern.assumptions(feeds)); err != nil {
		return nil, err
	}
	c.current.Store(v)
	return v, nil
}
