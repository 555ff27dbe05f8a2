package model

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/exec"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Explain runs the call, and returns the steps of its plan.
func (c *Call) Explain(ctx context.Context, feeds []*tensor.Tensor) ([]exec.StepInfo, error) {
	// A plain run comes first, since its errors say what the caller can do.
	if err := c.Run(ctx, feeds, make([]*tensor.Tensor, len(c.Outputs))); err != nil {
		return nil, err
	}
	return c.callable.Explain(ctx, slices.Concat(feeds, c.defaults))
}

// Profile runs the call once on feeds that Run has accepted, and returns the time of each step.
func (c *Call) Profile(ctx context.Context, feeds []*tensor.Tensor) ([]exec.StepTiming, error) {
	return c.callable.Profile(ctx, slices.Concat(feeds, c.defaults))
}
