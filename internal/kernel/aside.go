package kernel

import "github.com/runnel-ml/runnel/internal/status"

// Aside calls a library's routine that cannot be interrupted, and that uses only memory of its own.
// Unless it is known to be quick, a stopped run returns at once and leaves the routine to finish.
func Aside[T any](r *Run, quick bool, routine func() (T, error)) (value T, err error) {
	if quick || r.Ctx.Done() == nil {
		return routine()
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		var outcome result
		defer func() { done <- outcome }()
		defer status.Recover(&outcome.err)
		outcome.value, outcome.err = routine()
	}()
	select {
	case outcome := <-done:
		return outcome.value, outcome.err
	case <-r.Ctx.Done():
		return value, r.Interrupted()
	}
}
