package construct

import (
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
)

// restoreGradients gives the nodes of a body the custom gradients that a SavedModel holds for them.
// Those of a function that was derived from the model's have theirs already.
func (s site) restoreGradients(b *Body) {
	for _, n := range b.nodes {
		saved := grad.SavedOn(n.bound)
		if saved == nil || n.backward != nil {
			continue
		}
		capture := func(i int) grad.Value {
			if o, err := b.Output(saved.Captures[i]); err == nil {
				return o
			}
			return nil
		}
		n.backward = saved.Backward(capture, func(builder grad.Builder, args []grad.Value) []grad.Value {
			f := s.library.find(saved.Function)
			if f == nil {
				builder.Fail(status.Errorf(status.NotFound, "there is no gradient function %q", saved.Function))
				return nil
			}
			return Call(builder, f, args...)
		})
	}
}
