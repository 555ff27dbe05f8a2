package op

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Scope is where ops go: into a graph, into the trace of a function, or to an eager context that runs them.
//
// A scope and all that are derived from it share one error, and serve one goroutine at a time.
type Scope struct {
	root *root

	// At most one of these is set. With neither the scope is eager.
	graph   *construct.Graph
	foreign grad.Builder // that which a custom gradient's backward function is given

	traced    bool // graph is a function's
	recorders []autodiff.Recorder
	namespace string
	children  map[string]int // how often each name has been given to SubScope
	controls  []*construct.Node
	device    string
	placement *eager.Device // what device names, in an eager scope
}

// root is what a scope shares with those derived from it, and with the traces that they start.
type root struct {
	err error

	// These are nil if the first scope was not eager.
	ctx     context.Context
	context *binding.Context
	engine  *eager.Context

	public  *tf.Graph   // the graph, if the first scope had one
	tracing []*Function // those whose bodies are running
	customs int         // counts the custom gradients that were applied
}

// NewScope returns a scope that builds a new graph.
func NewScope() *Scope { return NewScopeWithGraph(tf.NewGraph()) }

// NewScopeWithGraph returns a scope that adds to g.
func NewScopeWithGraph(g *tf.Graph) *Scope {
	graph, err := (*binding.Graph)(g).Open()
	return &Scope{root: &root{public: g, err: binding.Error(err)}, graph: graph, children: map[string]int{}}
}

// NewEagerScope returns a scope that runs ops in c, until ctx is done.
// It costs little, so take a new one for each step of a loop: an error then spoils only that step.
func NewEagerScope(ctx context.Context, c *tf.Context) *Scope {
	r := &root{ctx: ctx, context: (*binding.Context)(c)}
	var err error
	if r.engine, err = r.context.Open(); err == nil && ctx == nil {
		err = status.Invalidf("the context.Context is nil")
	}
	r.err = binding.Error(err)
	return &Scope{root: r}
}

func (s *Scope) isEager() bool { return s.graph == nil && s.foreign == nil }

// Err returns the first error of s, or of any scope that it is derived from or that is derived from it.
// In an asynchronous context an op may fail later; see [tf.Context.Wait].
func (s *Scope) Err() error { return s.root.err }

// UpdateErr records that making an op failed, unless there is an error already or err is nil.
func (s *Scope) UpdateErr(op string, err error) {
	if err != nil {
		s.fail(fmt.Errorf("%s: %w", op, err))
	}
}

// fail records err, which may be nil, and reports whether the scope has failed.
func (s *Scope) fail(err error) bool {
	if err != nil && s.root.err == nil {
		s.root.err = binding.Error(err)
	}
	return s.root.err != nil
}

func (s *Scope) failf(format string, args ...any) { s.fail(status.Invalidf(format, args...)) }

// Finalize returns the graph that s has built, or the first error. The scope cannot be used afterwards.
func (s *Scope) Finalize() (*tf.Graph, error) {
	if s.graph == nil || s.traced {
		s.failf("only a scope that builds a graph can be finalized")
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	s.fail(status.Errorf(status.FailedPrecondition, "the scope has been finalized"))
	return s.root.public, nil
}

// SubScope returns a scope whose nodes' names start with namespace and a slash.
// If s has given out that namespace before, a number is added to it.
func (s *Scope) SubScope(namespace string) *Scope {
	sub := *s
	if s.graph != nil {
		uses := s.children[namespace]
		if s.children[namespace]++; uses > 0 {
			namespace += "_" + strconv.Itoa(uses)
		}
		sub.namespace, sub.children = s.qualify(namespace), map[string]int{}
	}
	return &sub
}

func (s *Scope) qualify(name string) string {
	if s.namespace == "" {
		return name
	}
	return s.namespace + "/" + name
}

// WithControlDependencies returns a scope whose nodes also wait for ops.
// Eager ops need none, and neither do those of a trace that use the same variable: they run in order.
func (s *Scope) WithControlDependencies(ops ...*tf.Operation) *Scope {
	sub := *s
	sub.controls = slices.Clip(s.controls)
	for _, op := range ops {
		if node := (*binding.Operation)(op).Node(); node != nil {
			sub.controls = append(sub.controls, node)
		} else if op == nil {
			s.failf("a control dependency is nil")
		}
	}
	return &sub
}

// WithDevice returns a scope whose ops ask for a device, such as "/device:CPU:1". The empty name asks for none.
// An eager scope fails if its context has no such device.
func (s *Scope) WithDevice(device string) *Scope {
	sub := *s
	sub.device, sub.placement = device, nil
	if s.isEager() && device != "" && s.Err() == nil {
		var err error
		sub.placement, err = s.root.engine.Device(device)
		s.fail(err)
	}
	return &sub
}

// Eager returns a scope whose ops run at once and are seen by no tape, even while s is tracing:
// the place to compute a new variable's value. It fails unless s descends from [NewEagerScope].
func (s *Scope) Eager() *Scope {
	if s.root.engine == nil {
		s.fail(status.Errorf(status.FailedPrecondition, "the scope has no eager context"))
	}
	return &Scope{root: s.root, placement: s.placement}
}

// within returns the scope that traces into body.
func (s *Scope) within(body *construct.Body) *Scope {
	return &Scope{root: s.root, graph: body.Graph, traced: true, children: map[string]int{}}
}

// recording returns s with one more tape or accumulator.
func (s *Scope) recording(r autodiff.Recorder) *Scope {
	sub := *s
	sub.recorders = append(slices.Clip(s.recorders), r)
	return &sub
}
