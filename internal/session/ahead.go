package session

import (
	"context"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// CompileAhead makes a plan for feeds of these shapes, unless there is one. The session must not be closed meanwhile.
func (c *Callable) CompileAhead(ctx context.Context, samples []*tensor.Tensor) error {
	if err := c.checkArguments(ctx, samples, len(c.fetchTypes)); err != nil || c.current.Load() != nil {
		return err
	}
	_, err := c.recompile(ctx, samples)
	return err
}
