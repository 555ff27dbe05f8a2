package construct

import (
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
)

func (n *Node) backwardFrom(int) grad.Backward {
	return func(b grad.Builder, _ *grad.Operation, _ []grad.Gradient, _ []bool) []grad.Gradient {
		b.Fail(status.Errorf(status.NotFound, "no gradient is defined for op %s", n.op))
		return nil
	}
}
