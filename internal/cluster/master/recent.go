package master

import (
	"errors"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
)

const rememberedRequests = 1 << 14

// recentRequests keeps a step from running twice: TensorFlow's client repeats a call that ends in UNAVAILABLE.
type recentRequests struct {
	mu       sync.Mutex
	failures map[int64]error // nil but for the error that invites a repeat
	ring     []int64
	next     int
}

// once calls run, unless it has seen id before. Zero is no id.
func (r *recentRequests) once(id int64, run func() error) error {
	if id == 0 {
		return run()
	}
	if err := r.add(id); err != nil {
		return err
	}
	err := run()
	if errors.Is(err, status.Unavailable) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, remembered := r.failures[id]; remembered {
			r.failures[id] = err
		}
	}
	return err
}

func (r *recentRequests) add(id int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch failure, seen := r.failures[id]; {
	case failure != nil:
		return status.Errorf(status.Aborted, "the step is not run again, after it failed: %v", failure)
	case seen:
		return status.Errorf(status.Aborted, "the same step was asked for twice")
	case r.failures == nil:
		r.failures, r.ring = map[int64]error{}, make([]int64, rememberedRequests)
	}
	delete(r.failures, r.ring[r.next])
	r.failures[id], r.ring[r.next], r.next = nil, id, (r.next+1)%len(r.ring)
	return nil
}
