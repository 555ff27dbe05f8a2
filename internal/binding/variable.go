package binding

import (
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Variable is behind op.Variable.
type Variable struct {
	name      string
	dtype     tensor.DType
	shape     tensor.Partial
	trainable bool
	state     *kernel.Variable
	handle    *Operation
}

// variableHandle is an eager handle that remembers its Variable, through any trace that captures it.
type variableHandle struct {
	*eager.Handle
	variable *Variable
}

// NewVariable wraps state, whose values have this type and shape.
func NewVariable(name string, state *kernel.Variable, dtype tensor.DType, shape tensor.Partial) *Variable {
	v := &Variable{name: name, dtype: dtype, shape: shape, trainable: true, state: state}
	v.handle = Computed(nil, variableHandle{eager.NewHandle(tensor.Handle(state)), v})
	return v
}

// Name returns the name that the variable was given, which need not be unique.
func (v *Variable) Name() string { return v.name }

// DType returns the type of the value.
func (v *Variable) DType() tensor.DType { return v.dtype }

// Shape returns the shape of the value.
func (v *Variable) Shape() tensor.Partial { return v.shape }

// Trainable is false for a loaded variable that its model marks so.
func (v *Variable) Trainable() bool { return v.trainable }

// State returns the variable itself, to read or assign without ops.
func (v *Variable) State() *kernel.Variable { return v.state }

// Handle returns the eager operation whose output 0 is the variable's handle.
func (v *Variable) Handle() *Operation { return v.handle }
