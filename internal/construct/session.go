package construct

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// maxCallables bounds the plans that a session keeps.
const maxCallables = 1024

// Session runs a graph, and sees what is added to it or changed later. It is safe for concurrent use.
type Session struct {
	graph  *Graph
	env    *kernel.Env
	engine *session.Session
	remote *remote         // if it is set, the engine is idle
	open   context.Context //nolint:containedctx // its end is how Close stops the runs in flight
	cancel context.CancelFunc

	mu        sync.RWMutex
	callables map[string]*prepared
	seen      progress
}

// progress is how much of a graph the engine has been given.
type progress struct{ nodes, edits, functions, removals int }

type prepared struct {
	*session.Callable
	Request
}

// Request names the tensors that a run is given and must produce, and other nodes that it must run.
type Request struct {
	Feeds, Fetches []Output
	Targets        []*Node
}

// NewSession returns a session for g. Without an Env, ops may use any file.
func NewSession(g *Graph, options session.Options) (*Session, error) {
	if options.Env == nil {
		options.Env = kernel.NewEnv(vfs.System{})
	}
	engine, err := session.New(&pb.GraphDef{Versions: g.Versions()}, options)
	if err != nil {
		return nil, err
	}
	s := &Session{graph: g, env: options.Env, engine: engine, callables: map[string]*prepared{}}
	s.open, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// LoadSavedModel imports the MetaGraph that has exactly these tags into g, and returns it with a
// session in which its variables are restored and its init op has run.
func (c Config) LoadSavedModel(ctx context.Context, g *Graph, env *kernel.Env, dir string, tags []string) (_ *Session, _ *pb.MetaGraphDef, err error) {
	defer status.Recover(&err)
	file, err := savedmodel.ReadWhole(vfs.System{}, dir)
	if err != nil {
		return nil, nil, err
	}
	// The model keeps the paths of its assets, and the process may change folder.
	if file.Dir, err = vfs.Abs(file.Dir); err != nil {
		return nil, nil, err
	}
	meta, err := file.Choose(append([]string{}, tags...))
	if err != nil {
		return nil, nil, err
	}
	startup, err := file.Startup(meta)
	if err != nil {
		return nil, nil, err
	}
	def, err := grad.LinkSaved(meta)
	if err != nil {
		return nil, nil, err
	}
	if _, err := g.Import(def, ImportOptions{Lazy: true, IgnoreColocation: true}); err != nil {
		return nil, nil, err
	}
	s, err := c.NewSession(g, env)
	if err != nil {
		return nil, nil, err
	}
	if err := s.start(ctx, startup); err != nil {
		_ = s.Close() // the first error says more
		return nil, nil, err
	}
	return s, meta, nil
}

func (s *Session) start(ctx context.Context, startup *savedmodel.Startup) error {
	if err := s.Extend(ctx); err != nil {
		return err
	}
	if s.remote == nil {
		return startup.Run(ctx, s.engine, s.env)
	}
	request := startup.Request()
	return startup.RunElsewhere(func(feeds []*tensor.Tensor, target string) error {
		request.Targets = []string{target}
		_, err := s.remote.Run(ctx, request, "", nil, feeds, nil)
		return err
	})
}

// Graph returns the session's graph.
func (s *Session) Graph() *Graph { return s.graph }

// Env returns the session's variables and other state.
func (s *Session) Env() *kernel.Env { return s.env }

// Run fills results, one for each fetch, from feeds, one for each feed. It keeps its plan for the
// next equal request, and neither writes nor keeps the feeds or the request's slices.
func (s *Session) Run(ctx context.Context, request Request, feeds, results []*tensor.Tensor) error {
	if s.remote != nil {
		_, err := s.runRemotely(ctx, request, "", nil, feeds, results)
		return err
	}
	callable, err := s.Callable(request)
	if err != nil {
		return err
	}
	return s.run(ctx, callable, feeds, results)
}

func (s *Session) run(ctx context.Context, callable *session.Callable, feeds, results []*tensor.Tensor) error {
	return s.whileOpen(ctx, func(ctx context.Context) error { return callable.Run(ctx, feeds, results) })
}

// whileOpen calls act with a context that also ends when the session closes.
func (s *Session) whileOpen(ctx context.Context, act func(context.Context) error) error {
	if ctx.Done() == nil {
		ctx = s.open
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.open, cancel)()
	}
	err := act(ctx)
	if err != nil && s.open.Err() != nil {
		return errClosed()
	}
	return err
}

func errClosed() error { return status.Errorf(status.Canceled, "the session is closed") }

// Callable returns the cached Callable for a request, to profile or explain it.
// It does not follow later changes to the nodes that it runs.
func (s *Session) Callable(request Request) (*session.Callable, error) {
	if s.open.Err() != nil {
		return nil, errClosed()
	}
	if s.remote != nil {
		return nil, status.Errorf(status.Unimplemented, "the session's plans are in another process")
	}
	var space [128]byte
	key, err := s.key(space[:0], request)
	if err != nil {
		return nil, err
	}
	s.mu.RLock()
	p, current := s.callables[string(key)], uint64(s.seen.edits) == s.graph.edits.Load()
	s.mu.RUnlock()
	if p != nil && current {
		return p.Callable, nil
	}
	return s.prepare(string(key), request)
}

func (s *Session) key(key []byte, request Request) ([]byte, error) {
	for _, outputs := range [...][]Output{request.Feeds, request.Fetches} {
		key = binary.AppendUvarint(key, uint64(len(outputs)))
		for _, o := range outputs {
			if err := s.graph.checkNodes(o.Node); err != nil {
				return nil, err
			}
			key = binary.AppendVarint(binary.AppendUvarint(key, uint64(o.Node.index)), int64(o.Index))
		}
	}
	for _, n := range request.Targets {
		if err := s.graph.checkNodes(n); err != nil {
			return nil, err
		}
		key = binary.AppendUvarint(key, uint64(n.index))
	}
	return key, nil
}

func (r Request) check(g *Graph) error {
	if len(r.Fetches)+len(r.Targets) == 0 {
		return status.Invalidf("a run needs at least one tensor to fetch or node to run")
	}
	if err := g.Check(r.Feeds...); err != nil {
		return err
	}
	if err := g.Check(r.Fetches...); err != nil {
		return err
	}
	fed := setOf(r.Feeds)
	for _, o := range r.Fetches {
		if fed[o] {
			return status.Invalidf("%q is both fed and fetched", o)
		}
	}
	return g.checkNodes(r.Targets...)
}

func (r Request) clone() Request {
	return Request{append([]Output(nil), r.Feeds...), append([]Output(nil), r.Fetches...), append([]*Node(nil), r.Targets...)}
}

func (r Request) names() (feeds, fetches, targets []string) {
	return mapSlice(r.Feeds, Output.String), mapSlice(r.Fetches, Output.String), mapSlice(r.Targets, (*Node).Name)
}

func (s *Session) prepare(key string, request Request) (*session.Callable, error) {
	if err := request.check(s.graph); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	if p := s.callables[key]; p != nil {
		return p.Callable, nil
	}
	callable, err := s.engine.Prepare(request.names())
	if err != nil {
		return nil, err
	}
	for other := range s.callables {
		if len(s.callables) < maxCallables {
			break
		}
		delete(s.callables, other)
	}
	s.callables[key] = &prepared{callable, request.clone()}
	return callable, nil
}

// Extend brings the session up to date with its graph now. Runs do so when they need to.
func (s *Session) Extend(ctx context.Context) error {
	if s.remote != nil {
		return s.whileOpen(ctx, func(ctx context.Context) error { return s.remote.catchUp(ctx, Request{}) })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	return nil
}

// catchUp gives the engine what is new, and drops the plans that run a node that has changed.
func (s *Session) catchUp() {
	g := s.graph
	g.mu.Lock()
	defer g.mu.Unlock()
	library := g.library.snapshot()
	if library.removals != s.seen.removals {
		s.seen.functions = 0
	}
	def := func(n *Node) *pb.NodeDef { return n.def }
	edited := g.edited[s.seen.edits:]
	s.engine.Graph().Put(append(mapSlice(g.nodes[s.seen.nodes:], def), mapSlice(edited, def)...),
		mapSlice(library.functions[s.seen.functions:], (*Function).Def))
	if len(s.callables) > 0 && len(edited) > 0 {
		stale := downstream(edited)
		for key, p := range s.callables {
			for _, n := range append(mapSlice(p.Fetches, producer), p.Targets...) {
				if stale[n] {
					delete(s.callables, key)
				}
			}
		}
	}
	s.seen = progress{len(g.nodes), len(g.edited), len(library.functions), library.removals}
}

// downstream returns the nodes, and all that depend on them.
func downstream(nodes []*Node) map[*Node]bool {
	found := map[*Node]bool{}
	for pending := append([]*Node(nil), nodes...); len(pending) > 0; {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; found[n] {
			continue
		}
		found[n], pending = true, append(pending, n.dependents...)
		for _, out := range n.outlets {
			for _, consumer := range out.consumers {
				pending = append(pending, consumer.Node)
			}
		}
	}
	return found
}

// Close stops the runs in flight and releases the session's resources. Later runs fail with Canceled.
func (s *Session) Close() error {
	s.cancel()
	err := s.engine.Close()
	if s.remote != nil {
		err = s.remote.close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.callables)
	return err
}
