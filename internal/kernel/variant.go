package kernel

import (
	"cmp"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Summand is a variant that gradients can flow through, such as a list.
type Summand interface {
	ZerosLike(w Walk) (tensor.Object, error)
	Add(w Walk, other tensor.Object) (tensor.Object, error)
}

// Walk is a run's place in variants that hold others. A loop can nest
// those to any depth, and share them so that a small one unfolds without end.
type Walk struct {
	*Run
	depth int
}

// Walk returns the place outside every variant.
func (r *Run) Walk() Walk { return Walk{Run: r} }

// Deeper steps into one of a variant's tensors, unless the run is stopped or past a limit.
func (w Walk) Deeper() (Walk, error) {
	w.depth++
	err := cmp.Or(w.Interrupted(), w.Limits.Check(limits.Nesting, w.depth, "the depth of a list, map or optional"))
	if err == nil && w.memory.due {
		err = w.Admit(0)
	}
	return w, err
}
