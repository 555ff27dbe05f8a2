package graphworker

import (
	"context"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Graph is one task's part of a run. Every node of it runs. It is safe for concurrent use.
type Graph struct {
	session *Session
	def     *pb.GraphDef
	whole   *session.Callable
	// direct has feeds and fetches in place of the transfers to and from the master. A part that has no
	// others then compiles as it would in a local session, with its shapes known and its memory planned.
	direct         *session.Callable
	feeds, fetches map[string]int // by key
}

// NewGraph checks a part, and that Runnel has its ops. def must not change afterwards.
func (s *Session) NewGraph(def *pb.GraphDef) (*Graph, error) {
	threads := int(s.worker.task.Def.GetDefaultSessionConfig().GetIntraOpParallelismThreads())
	engine, err := session.New(s.privatized(def), session.Options{Env: s.env, Threads: max(threads, 0), Shared: true})
	if err != nil {
		return nil, err
	}
	g := &Graph{session: s, def: def, feeds: map[string]int{}, fetches: map[string]int{}}
	var whole, direct graph.Request
	used, awaited := usedNodes(def)
	for _, n := range def.GetNode() {
		bound, err := engine.Graph().Bind(n.GetName(), n.GetOp(), n.GetAttr())
		if err != nil {
			return nil, err
		}
		// A loop that only keeps time for another task's has no sink.
		needed := !used[n.Name] || strings.HasSuffix(n.Op, "NextIteration")
		if needed {
			whole.Targets = append(whole.Targets, n.Name)
		}
		switch toMaster, key := bound.Attr.Bool("client_terminated") && !awaited[n.Name], rendezvous.KeyOf(bound); {
		case toMaster && len(bound.OutTypes) == 1 && len(n.Input) == 0:
			g.feeds[key.String()], direct.Feeds = len(direct.Feeds), append(direct.Feeds, n.Name)
		case toMaster && len(bound.InTypes) == 1 && len(n.Input) == 1:
			g.fetches[key.String()], direct.Fetches = len(direct.Fetches), append(direct.Fetches, n.Input[0])
		case needed:
			direct.Targets = append(direct.Targets, n.Name)
		}
	}
	if g.whole, err = engine.PrepareRequest(whole); err != nil {
		return nil, err
	}
	g.direct, err = engine.PrepareRequest(direct)
	return g, err
}

// usedNodes returns the nodes that are an input of another, and those that are a control input.
func usedNodes(def *pb.GraphDef) (used, awaited map[string]bool) {
	used, awaited = map[string]bool{}, map[string]bool{}
	for _, n := range def.GetNode() {
		for _, input := range n.GetInput() {
			input, isControl := strings.CutPrefix(input, "^")
			name, _ := graph.ParseName(input)
			if used[name] = true; isControl {
				awaited[name] = true
			}
		}
	}
	return used, awaited
}

// Run does what RunGraph does, and ignores the request's handles. What the step has sent stays until Cleanup.
func (g *Graph) Run(ctx context.Context, request *clusterpb.RunGraphRequest) (*clusterpb.RunGraphResponse, error) {
	s, response := g.session, new(clusterpb.RunGraphResponse)
	err := s.use(ctx, func(ctx context.Context) (err error) {
		state, step := s.worker.stepOf(s, request.StepId), s.openStep(request.StepId)
		defer step.Release()
		switch {
		case request.IsPartial:
			err = g.runPartially(ctx, state, step, request, response)
		case g.servesDirectly(request):
			err = g.runDirectly(ctx, step, request, response)
		default:
			err = g.runWhole(ctx, step, request, response)
		}
		if err != nil {
			step.Abort(err) // for the tasks that wait for its tensors
		}
		return err
	})
	if ctx.Err() != nil { // the master has given up or died, so its clean-up may have come already, or may never
		s.worker.Cleanup(request.StepId)
	}
	if err != nil {
		return nil, err
	}
	if request.ExecOpts.GetRecordPartitionGraphs() {
		response.PartitionGraph = []*pb.GraphDef{g.def}
	}
	return response, nil
}

func (g *Graph) servesDirectly(request *clusterpb.RunGraphRequest) bool {
	lacks := func(ends map[string]int, key string) bool {
		_, found := ends[key]
		return !found
	}
	return len(request.Send) == len(g.direct.FeedTypes()) && len(request.RecvKey) == len(g.fetches) &&
		!slices.ContainsFunc(request.Send, func(feed *clusterpb.NamedTensorProto) bool { return lacks(g.feeds, feed.Name) }) &&
		!slices.ContainsFunc(request.RecvKey, func(key string) bool { return lacks(g.fetches, key) })
}

func (g *Graph) runDirectly(ctx context.Context, step *exchange.Step, request *clusterpb.RunGraphRequest, response *clusterpb.RunGraphResponse) (err error) {
	codec := &g.session.worker.exchange.Codec
	feeds, results := make([]*tensor.Tensor, len(request.Send)), make([]*tensor.Tensor, len(g.direct.FetchTypes()))
	for _, feed := range request.Send {
		if feeds[g.feeds[feed.Name]], err = codec.Decode(feed.Tensor); err != nil {
			return err
		}
	}
	if response.StepStats, err = g.call(ctx, g.direct, step, request.ExecOpts, feeds, results); err != nil {
		return err
	}
	for _, key := range request.RecvKey {
		if err := g.respond(response, key, results[g.fetches[key]]); err != nil {
			return err
		}
	}
	return nil
}

func (g *Graph) runWhole(ctx context.Context, step *exchange.Step, request *clusterpb.RunGraphRequest, response *clusterpb.RunGraphResponse) (err error) {
	if err := g.send(step, request.Send); err != nil {
		return err
	}
	if response.StepStats, err = g.call(ctx, g.whole, step, request.ExecOpts, nil, nil); err != nil {
		return err
	}
	// All that will be sent has been, so a wrong key must not wait.
	ctx, cancel := context.WithCancelCause(ctx)
	cancel(status.Invalidf("the graph did not send it"))
	return g.receive(ctx, step, request.RecvKey, response)
}

func (g *Graph) call(ctx context.Context, callable *session.Callable, step *exchange.Step, options *clusterpb.ExecutorOpts, feeds, results []*tensor.Tensor) (*pb.StepStats, error) {
	if ctx = collective.InStep(rendezvous.With(ctx, step), step.ID); options.GetRecordTimeline() {
		return callable.Stats(ctx, g.session.worker.task.Devices[0].Name, feeds, results)
	}
	return nil, callable.Run(ctx, feeds, results)
}

func (g *Graph) send(step *exchange.Step, feeds []*clusterpb.NamedTensorProto) error {
	for _, feed := range feeds {
		key, err := rendezvous.ParseKey(feed.Name)
		if err != nil {
			return err
		}
		value, err := g.session.worker.exchange.Decode(feed.Tensor)
		if err != nil {
			return err
		}
		if err := step.Send(key, rendezvous.Value{Tensor: value}); err != nil {
			return err
		}
	}
	return nil
}

func (g *Graph) receive(ctx context.Context, step *exchange.Step, keys []string, response *clusterpb.RunGraphResponse) error {
	for _, text := range keys {
		key, err := rendezvous.ParseKey(text)
		if err != nil {
			return err
		}
		value, err := step.Table.Recv(ctx, key)
		switch {
		case err != nil && ctx.Err() != nil:
			return status.Errorf(status.CodeOf(context.Cause(ctx)), "fetching %q: %w", key.Name, context.Cause(ctx))
		case err != nil:
			return err
		case value == nil:
			return status.Invalidf("%q has no value: it lies on a branch that was not taken", key.Name)
		}
		if err := g.respond(response, text, value); err != nil {
			return err
		}
	}
	return nil
}

func (g *Graph) respond(response *clusterpb.RunGraphResponse, key string, value *tensor.Tensor) error {
	encoded, err := g.session.worker.exchange.Encode(value)
	response.Recv = append(response.Recv, &clusterpb.NamedTensorProto{Name: key, Tensor: encoded})
	return err
}
