package remote

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

func init() {
	cluster.AddService(func(task *cluster.Task) error {
		serviceOf(task)
		return nil
	})
}

// service is a task's EagerService.
type service struct {
	task *cluster.Task

	mu      sync.Mutex
	workers map[uint64]*worker // by context id
}

func serviceOf(task *cluster.Task) *service {
	return cluster.Part(task, func(task *cluster.Task) *service {
		s := &service{task: task, workers: map[uint64]*worker{}}
		createContext.Handle(task.Server, s.create)
		closeContext.Handle(task.Server, s.close)
		streamingEnqueue.Handle(task.Server, s.serveStream)
		enqueue.Handle(task.Server, inContext(s, (*worker).enqueue))
		runComponent.Handle(task.Server, inContext(s, (*worker).serveComponent))
		updateContext.Handle(task.Server, inContext(s, (*worker).update))
		keepAlive.Handle(task.Server, inContext(s, (*worker).keepAlive))
		waitQueueDone.Handle(task.Server, inContext(s, (*worker).waitQueueDone))
		task.OnStop(func() { s.dismiss("the task has stopped", func(*worker) bool { return true }) })
		return s
	})
}

// inContext returns a handler that finds the request's context, which does not expire while it is in use.
func inContext[Request interface{ GetContextId() uint64 }, Response any](
	s *service, serve func(*worker, context.Context, Request) (*Response, error),
) func(context.Context, Request) (*Response, error) {
	return func(ctx context.Context, request Request) (*Response, error) {
		s.mu.Lock()
		w := s.workers[request.GetContextId()]
		s.mu.Unlock()
		if w == nil {
			return nil, status.Errorf(status.Aborted, "%v has no context_id %d: it has expired or been closed, or the task was restarted",
				s.task.ID, request.GetContextId())
		}
		w.lifetime.begin()
		defer w.lifetime.end()
		return serve(w, ctx, request)
	}
}

func (s *service) create(_ context.Context, request *clusterpb.CreateContextRequest) (*clusterpb.CreateContextResponse, error) {
	if request.ClearExistingContexts {
		s.dismiss("a new client has cleared the task", func(*worker) bool { return true })
		if err := s.task.Env.Resources.Reset("", "localhost"); err != nil {
			return nil, err
		}
	}
	w, err := newWorker(s.task, request)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	old := s.workers[w.id]
	outdated := old != nil && request.ContextViewId < old.view.Load().id
	if !outdated {
		s.workers[w.id] = w
		w.lifetime.start(request.KeepAliveSecs, func() { s.dismiss("its client fell silent", w.is) })
	}
	s.mu.Unlock()
	switch {
	case outdated:
		w.end("it is out of date")
		return nil, status.Invalidf("context %d exists already, at a later view than %d", w.id, request.ContextViewId)
	case old != nil: // the client lost touch with the task, and starts afresh
		old.end("it was made anew")
	}
	return &clusterpb.CreateContextResponse{DeviceAttributes: w.devices}, nil
}

// close ignores a request from an earlier view, which was meant for the process that this one has replaced.
func (s *service) close(_ context.Context, request *clusterpb.CloseContextRequest) (*clusterpb.CloseContextResponse, error) {
	s.dismiss("its client closed it", func(w *worker) bool { return w.id == request.ContextId && w.view.Load().id <= request.ContextViewId })
	return new(clusterpb.CloseContextResponse), nil
}

// dismiss ends the chosen contexts.
func (s *service) dismiss(reason string, chosen func(*worker) bool) {
	s.mu.Lock()
	ending := slices.DeleteFunc(slices.Collect(maps.Values(s.workers)), func(w *worker) bool { return !chosen(w) })
	for _, w := range ending {
		delete(s.workers, w.id)
	}
	s.mu.Unlock()
	for _, w := range ending {
		w.end(reason)
	}
}

// serveStream answers requests in order, up to the first that fails.
func (s *service) serveStream(ctx context.Context, stream *rpc.Stream[clusterpb.EnqueueResponse, clusterpb.EnqueueRequest]) error {
	// Only the handler's return interrupts Recv, so another goroutine does the work. It holds busy but while it receives.
	var busy sync.Mutex
	serve := inContext(s, (*worker).enqueue)
	answer := func(request *clusterpb.EnqueueRequest) (err error) {
		busy.Lock()
		defer busy.Unlock()
		defer status.Recover(&err)
		if ctx.Err() != nil {
			return status.FromContext(ctx)
		}
		response, err := serve(ctx, request)
		if err != nil {
			return err
		}
		return stream.Send(response)
	}
	ended := make(chan error, 1)
	go func() {
		for {
			request, err := stream.Recv()
			if err == nil {
				err = answer(request)
			}
			if err != nil {
				ended <- err
				return
			}
		}
	}()
	select {
	case err := <-ended:
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	case <-ctx.Done():
		busy.Lock()
		defer busy.Unlock()
		return status.FromContext(ctx)
	}
}
