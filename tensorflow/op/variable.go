package op

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Variable is a tensor that can change. Eager scopes use it directly, and traces capture it.
// It is safe for concurrent use, and lives for as long as anything refers to it.
type Variable binding.Variable

// NewVariable returns a variable that starts as an eager value, and keeps its type and shape.
// The name is for errors and checkpoints. Within a trace, compute initial with [Scope.Eager].
// If the scope's device is on another task of a cluster, the variable lives there.
//
// If s fails the variable has no handle, and using it fails too.
func NewVariable(s *Scope, name string, initial tf.Output) *Variable {
	if s = s.Eager(); s.Err() != nil {
		return new(Variable)
	}
	if s.placement != nil && s.placement.Task() != nil {
		return newRemoteVariable(s, name, initial)
	}
	t, err := initial.Tensor()
	if s.UpdateErr("variable "+name, err); err != nil {
		return new(Variable)
	}
	value, _ := (*binding.Tensor)(t).Open()
	state := s.root.engine.NewVariable(name, value).Variable()
	return (*Variable)(binding.NewVariable(name, state, value.DType(), tensor.Ranked(value.Shape()...)))
}

func (v *Variable) open() *binding.Variable {
	if v == nil {
		return new(binding.Variable)
	}
	return (*binding.Variable)(v)
}

// Name returns the variable's name, which need not be unique.
func (v *Variable) Name() string { return v.open().Name() }

// DataType returns the type of the value's elements.
func (v *Variable) DataType() tf.DataType { return tf.DataType(v.open().DType()) }

// Shape returns the value's shape.
func (v *Variable) Shape() tf.Shape { return shapeOf(v.open().Shape()) }

func shapeOf(shape tensor.Partial) tf.Shape {
	if !shape.Ranked {
		return tf.Shape{}
	}
	return tf.MakeShape(binding.Sizes(shape.Dims)...)
}

// Handle returns what stands for the variable before a [Tape] or an [Accumulator],
// and in ops such as [AssignAddVariableOp], [ResourceGather] and [ResourceApplyAdam].
func (v *Variable) Handle() tf.Output { return tf.Output{Op: (*tf.Operation)(v.open().Handle())} }

// Handles returns the handle of each variable.
func Handles(variables ...*Variable) []tf.Output { return binding.Map(variables, (*Variable).Handle) }

// Read returns the value, which later assignments do not change.
func (v *Variable) Read(s *Scope) tf.Output { return ReadVariableOp(s, v.Handle(), v.DataType()) }

// Assign replaces the value by one of the same type and shape.
func (v *Variable) Assign(s *Scope, value tf.Output) {
	if s.Err() == nil && value.Op != nil && value.DataType() != v.DataType() {
		s.failf("variable %q holds %v, not %v", v.Name(), v.open().DType(), tensor.DType(value.DataType()))
	}
	AssignVariableOp(s, v.Handle(), value, AssignVariableOpValidateShape(true))
}
