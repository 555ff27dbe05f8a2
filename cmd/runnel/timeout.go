package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/status"
)

// timeout bounds a whole command. Zero means no bound.
type timeout struct{ time.Duration }

func (t *timeout) register(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&t.Duration, "timeout", 0, "give up after this long, such as 30s (default: never)")
}

// bound gives the deadline to a command's context.
func (t *timeout) bound(body commandFunc) commandFunc {
	return func(cmd *cobra.Command, args []string) error {
		if t.Duration < 0 {
			return usagef("--timeout cannot be negative")
		}
		if t.Duration > 0 {
			ctx, cancel := context.WithTimeout(cmd.Context(), t.Duration)
			defer cancel()
			cmd.SetContext(ctx)
		}
		return body(cmd, args)
	}
}

// await returns at the deadline even if the task cannot, as when it waits for a pipe.
func (t *timeout) await(ctx context.Context, task func() error) error {
	if t.Duration == 0 {
		return task()
	}
	done := make(chan error, 1)
	go func() { done <- task() }()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return status.Errorf(status.DeadlineExceeded, "timed out after %v", t.Duration)
}
