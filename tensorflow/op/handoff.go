package op

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/grad"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

func init() {
	binding.BackwardRule = func(backward any) grad.Backward {
		return backwardRule(backward.(func(*Scope, []tf.Output, []tf.Output) []tf.Output))
	}
}
