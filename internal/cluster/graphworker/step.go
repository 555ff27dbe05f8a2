package graphworker

import (
	"context"
	"sync"

	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// stepState is what is left of a step between its calls, until it is cleaned up or its session closes.
type stepState struct {
	session *Session

	// A partial run goes on in the background.
	start   sync.Once
	stop    context.CancelFunc
	done    chan struct{}
	outcome error
}

func (w *Worker) stepOf(s *Session, id int64) *stepState {
	w.mu.Lock()
	defer w.mu.Unlock()
	state := w.steps[id]
	if state == nil {
		state = &stepState{session: s}
		w.steps[id] = state
	}
	return state
}

// Cleanup frees a step's tensors, and ends its partial run if it has one.
func (w *Worker) Cleanup(id int64) {
	w.mu.Lock()
	state := w.steps[id]
	delete(w.steps, id)
	w.mu.Unlock()
	if state != nil {
		if state.start.Do(func() {}); state.done != nil {
			state.stop()
			<-state.done
		}
	}
	w.exchange.Steps.Cleanup(id)
}

func (w *Worker) cleanupSession(s *Session) {
	var ids []int64
	w.mu.Lock()
	for id, state := range w.steps {
		if state.session == s {
			ids = append(ids, id)
		}
	}
	w.mu.Unlock()
	for _, id := range ids {
		w.Cleanup(id)
	}
}

// Holdings counts what masters have on the task: sessions, and steps that have not been cleaned up.
func (w *Worker) Holdings() (sessions, steps int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(len(w.sessions)-1, 0), max(len(w.steps), len(w.exchange.Steps.IDs()))
}

// runPartially starts the graph at a step's first call. Each call then gives it some feeds and takes some fetches.
func (g *Graph) runPartially(ctx context.Context, state *stepState, step *exchange.Step, request *clusterpb.RunGraphRequest, response *clusterpb.RunGraphResponse) error {
	s := g.session
	state.start.Do(func() {
		var background context.Context
		background, state.stop = context.WithCancel(s.open)
		state.done = make(chan struct{})
		own := s.openStep(step.ID)
		go func() {
			defer close(state.done)
			defer own.Release()
			defer func() {
				if state.outcome != nil {
					own.Abort(state.outcome)
				}
			}()
			defer status.Recover(&state.outcome)
			_, state.outcome = g.call(background, g.whole, own, nil, nil, nil)
		}()
	})
	if state.done == nil {
		return status.Errorf(status.Aborted, "step %d has been cleaned up", step.ID)
	}
	if err := g.send(step, request.Send); err != nil {
		return err
	}
	if err := g.receive(ctx, step, request.RecvKey, response); err != nil || !request.IsLastPartialRun {
		return err
	}
	select {
	case <-state.done:
		return state.outcome
	case <-ctx.Done():
		return status.FromContext(ctx)
	}
}
