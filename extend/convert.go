package extend

import (
	"errors"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/handoff"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Attrs is every attribute of one use of an op, defaults included, and must not be changed.
// It has the types of [tf.OpSpec]: int64, float32, bool, string, [tf.DataType], [tf.Shape],
// [*tf.Tensor], the name of a function, or a slice of one of those.
type Attrs map[string]any

func attrsOf(n *kernel.Node) (attrs Attrs, err error) {
	attrs = make(Attrs, len(n.Def.Attr))
	operation := (*tf.Operation)(binding.Computed[grad.Value](n))
	for _, def := range n.Def.Attr {
		if attrs[def.Name], err = operation.Attr(def.Name); err != nil {
			return nil, err
		}
	}
	return attrs, nil
}

func wrapTensor(t *tensor.Tensor) *runnel.Tensor { return handoff.WrapTensor(t).(*runnel.Tensor) }

func openTensor(t *runnel.Tensor) (*tensor.Tensor, error) { return handoff.OpenTensor(t) }

// coded gives a user's error the public code that it wraps, or else fallback.
func coded(err error, fallback status.Code) error {
	if code, ok := errors.AsType[runnel.Code](err); ok {
		fallback = status.Code(code)
	} else if failure, ok := errors.AsType[*runnel.Error](err); ok {
		fallback = status.Code(failure.Code)
	}
	if fallback == status.OK {
		fallback = status.Unknown
	}
	return status.Errorf(fallback, "%w", err)
}
