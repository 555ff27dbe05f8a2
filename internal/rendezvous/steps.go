package rendezvous

import (
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/status"
)

// failureMemory is how long a failed step that nobody cleans up answers latecomers with its error.
const failureMemory = time.Minute

// Steps holds a task's tables by step id. A table exists only while it is in use, holds a tensor
// or remembers a failure, so a peer that comes after the clean-up leaves nothing behind.
// The zero value is empty. It is safe for concurrent use.
type Steps struct {
	mu    sync.Mutex
	steps map[int64]*Step
}

// Step is the table of one step.
type Step struct {
	Table
	ID int64

	owner  *Steps
	users  int
	expiry *time.Timer
}

// Open returns a step's table, which the caller must release. A receiver may come before the step
// has started or after it has run.
func (s *Steps) Open(id int64) *Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	step := s.steps[id]
	if step == nil {
		if s.steps == nil {
			s.steps = map[int64]*Step{}
		}
		step = &Step{ID: id, owner: s}
		s.steps[id] = step
	}
	step.users++
	return step
}

// Release ends one use of the table. Tensors that have not been received stay until Cleanup.
func (step *Step) Release() {
	s := step.owner
	s.mu.Lock()
	defer s.mu.Unlock()
	if step.users--; step.users > 0 || s.steps[step.ID] != step {
		return
	}
	switch empty, failure := step.state(); {
	case failure != nil && step.expiry == nil:
		step.expiry = time.AfterFunc(failureMemory, func() { s.forget(step) })
	case failure == nil && empty:
		delete(s.steps, step.ID)
	}
}

func (s *Steps) forget(step *Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.steps[step.ID] == step {
		delete(s.steps, step.ID)
	}
	if step.expiry != nil {
		step.expiry.Stop()
	}
}

// Cleanup frees a step's tensors, and fails those who still use its table.
func (s *Steps) Cleanup(id int64) {
	s.mu.Lock()
	step := s.steps[id]
	s.mu.Unlock()
	if step != nil {
		s.forget(step)
		step.Abort(status.Errorf(status.Aborted, "step %d has been cleaned up", id))
	}
}

// IDs returns the steps that have a table.
func (s *Steps) IDs() []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := make([]int64, 0, len(s.steps))
	for id := range s.steps {
		ids = append(ids, id)
	}
	return ids
}
