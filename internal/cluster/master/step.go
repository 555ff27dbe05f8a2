package master

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/graphworker"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// outcome is what a step gives. Tensors stay encoded, since the master only passes them on.
type outcome struct {
	fetches  []*pb.TensorProto
	metadata *pb.RunMetadata
}

func (s *session) runStep(ctx context.Context, request *clusterpb.RunStepRequest) (*clusterpb.RunStepResponse, error) {
	names := graph.Request{Feeds: make([]string, len(request.Feed)), Fetches: request.Fetch, Targets: request.Target}
	feeds := make([]*pb.TensorProto, len(request.Feed))
	for i, feed := range request.Feed {
		names.Feeds[i], feeds[i] = feed.Name, feed.Tensor
	}
	var done outcome
	var err error
	if request.PartialRunHandle == "" {
		done, err = s.run(ctx, names, request.Options, feeds)
	} else {
		done, err = s.runPartially(ctx, request.PartialRunHandle, names, request.Options, feeds)
	}
	if err != nil {
		return nil, err
	}
	response := &clusterpb.RunStepResponse{Tensor: make([]*clusterpb.NamedTensorProto, len(done.fetches)), Metadata: done.metadata}
	for i, value := range done.fetches {
		response.Tensor[i] = &clusterpb.NamedTensorProto{Name: request.Fetch[i], Tensor: value}
	}
	return response, nil
}

func (s *session) run(ctx context.Context, request graph.Request, options *pb.RunOptions, feeds []*pb.TensorProto) (outcome, error) {
	ctx, cancel := s.limit(ctx, options)
	defer cancel()
	p, err := s.plan(ctx, request, false)
	if err != nil {
		return outcome{}, err
	}
	defer s.release(p)
	return p.run(ctx, options, feeds)
}

// limit returns a context that ends when a step with these options has timed out.
func (s *session) limit(ctx context.Context, options *pb.RunOptions) (context.Context, context.CancelFunc) {
	return construct.Config{Timeout: construct.Milliseconds(s.config.OperationTimeoutInMs)}.Limit(ctx, options)
}

func (p *plan) run(ctx context.Context, options *pb.RunOptions, feeds []*pb.TensorProto) (outcome, error) {
	if len(feeds) != len(p.feedTypes) {
		return outcome{}, status.Invalidf("expected %d feeds, got %d", len(p.feedTypes), len(feeds))
	}
	for i, feed := range feeds {
		if err := p.checkFeed(i, feed); err != nil {
			return outcome{}, err
		}
	}
	id := int64(cluster.NewID())
	defer p.cleanup(id)
	var recording *clusterpb.ExecutorOpts
	done := outcome{fetches: make([]*pb.TensorProto, len(p.request.Fetches))}
	if traced := options.GetTraceLevel() > pb.RunOptions_NO_TRACE; traced || options.GetOutputPartitionGraphs() {
		recording = &clusterpb.ExecutorOpts{RecordTimeline: traced, RecordPartitionGraphs: options.OutputPartitionGraphs}
		done.metadata = &pb.RunMetadata{StepStats: new(pb.StepStats)}
	}
	responses := make([]*clusterpb.RunGraphResponse, len(p.parts))
	err := cluster.Together(ctx, p.parts, func(ctx context.Context, i int, part *part) (err error) {
		request := &clusterpb.RunGraphRequest{StepId: id, ExecOpts: recording}
		part.ask(request, feeds, func(int) bool { return true })
		responses[i], err = part.run(ctx, p.session, request)
		return err
	})
	for i := 0; err == nil && i < len(responses); i++ {
		err = p.parts[i].collect(responses[i], done.fetches, func(int) bool { return true })
		if m := done.metadata; m != nil {
			m.StepStats.DevStats = append(m.StepStats.DevStats, responses[i].StepStats.GetDevStats()...)
			m.PartitionGraphs = append(m.PartitionGraphs, responses[i].PartitionGraph...)
		}
	}
	return done, err
}

func (p *plan) checkFeed(i int, feed *pb.TensorProto) error {
	if dtype := tensor.DType(feed.GetDtype()); dtype != p.feedTypes[i] {
		return status.Invalidf("feed %q has type %v, expected %v", p.request.Feeds[i], dtype, p.feedTypes[i])
	}
	return nil
}

// ask adds to a request the part's share of feeds, which are nil where there is none, and of the fetches that are wanted.
func (p *part) ask(request *clusterpb.RunGraphRequest, feeds []*pb.TensorProto, wanted func(fetch int) bool) {
	for _, feed := range p.feeds {
		if value := feeds[feed.index]; value != nil {
			request.Send = append(request.Send, &clusterpb.NamedTensorProto{Name: feed.key, Tensor: value})
		}
	}
	for _, fetch := range p.fetches {
		if wanted(fetch.index) {
			request.RecvKey = append(request.RecvKey, fetch.key)
		}
	}
}

func (p *part) run(ctx context.Context, s *session, request *clusterpb.RunGraphRequest) (*clusterpb.RunGraphResponse, error) {
	if p.local != nil {
		return p.local.Run(ctx, request)
	}
	request.SessionHandle, request.GraphHandle, request.RequestId = s.handle, p.handle, int64(cluster.NewID())
	request.CreateWorkerSessionCalled, request.StoreErrorsInResponseBody = true, true
	request.ExecOpts = cmp.Or(request.ExecOpts, new(clusterpb.ExecutorOpts))
	response, err := graphworker.RunGraph.Call(ctx, p.task.conn, request)
	if failure := rpc.ErrorOf(response.GetStatusCode(), response.GetStatusErrorMessage()); failure != nil {
		return nil, fmt.Errorf("on %v: %w", p.task.id, failure)
	}
	return response, err
}

// collect puts the tensors of a response, which may be in any order, at their places in fetches.
func (p *part) collect(response *clusterpb.RunGraphResponse, fetches []*pb.TensorProto, wanted func(fetch int) bool) error {
	for i, fetch := range p.fetches {
		if !wanted(fetch.index) {
			continue
		}
		matches := func(t *clusterpb.NamedTensorProto) bool { return t.Name == fetch.key }
		if i >= len(response.Recv) || !matches(response.Recv[i]) {
			i = slices.IndexFunc(response.Recv, matches)
		}
		if i < 0 {
			return status.Errorf(status.Internal, "%v did not return %s", p.task.id, fetch.key)
		}
		fetches[fetch.index] = response.Recv[i].Tensor
	}
	return nil
}

// cleanup has each task free a step's tensors. The client does not wait for that.
func (p *plan) cleanup(id int64) {
	s := p.session
	for _, part := range p.parts {
		if part.local != nil {
			s.master.worker.Cleanup(id)
			continue
		}
		s.busy.Go(func() { // a task that cannot be told has lost the step, or frees it with the session
			_, _ = graphworker.CleanupGraph.Call(s.master.task.Context(), part.task.conn, &clusterpb.CleanupGraphRequest{StepId: id})
		})
	}
}
