// Package op has a constructor for each op.
package op

import (
	"context"

	"github.com/runnel-ml/runnel/internal/binding"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Scope builds a graph, runs ops eagerly, or traces a function. Its first error sticks.
// In a trace, ops on one variable keep the order in which they were written, and all stateful ops run.
type Scope struct{}

// NewEagerScope returns a scope that runs each op at once.
func NewEagerScope(ctx context.Context, c *tf.Context) *Scope { return nil }

// Err returns the first error.
func (s *Scope) Err() error { return binding.ErrPending }

// UpdateErr records an error.
func (s *Scope) UpdateErr(op string, err error) {}

// SubScope returns a scope with a longer name prefix.
func (s *Scope) SubScope(namespace string) *Scope { return s }

// Const makes a value of anything that tf.NewTensor takes (a *runnel.Tensor too), or of a *tf.Tensor.
func Const(scope *Scope, value any) (output tf.Output) { return }

// Variable is a mutable tensor that eager and tracing scopes share.
type Variable binding.Variable

// NewVariable makes a variable from an eager value. It also works within a trace, where
// initial must not depend on the trace: make it with s.Eager().
func NewVariable(s *Scope, name string, initial tf.Output) *Variable { return nil }

// Eager returns the eager scope that a trace was started from, or s itself if it is eager, without any tape.
func (s *Scope) Eager() *Scope { return s }

// Name returns the variable's name.
func (v *Variable) Name() string { return "" }

// DataType returns the type of the value.
func (v *Variable) DataType() tf.DataType { return 0 }

// Shape returns the shape of the value.
func (v *Variable) Shape() tf.Shape { return tf.Shape{} }

// Trainable is false for a loaded variable that its model marks so.
func (v *Variable) Trainable() bool { return true }

// Handle returns the resource handle, for tapes and for ops such as ResourceApplyAdam and ResourceGather.
func (v *Variable) Handle() tf.Output { return tf.Output{} }

// Read returns the value.
func (v *Variable) Read(s *Scope) tf.Output { return tf.Output{} }

// Assign replaces the value.
func (v *Variable) Assign(s *Scope, value tf.Output) {}

// Handles returns the handle of each variable.
func Handles(variables ...*Variable) []tf.Output { return nil }

// Body computes outputs from inputs with the ops of a scope.
type Body func(s *Scope, inputs []tf.Output) []tf.Output

// Function is a Body that is traced into a graph and compiled.
type Function binding.Function

// NewFunction returns a function. With declared inputs it is traced once; otherwise for each new set of types and shapes.
func NewFunction(name string, body Body, inputs ...tf.TensorInfo) *Function { return nil }

// Call applies the function in any scope. After an error it returns nil.
func (f *Function) Call(s *Scope, inputs ...tf.Output) []tf.Output { return nil }

// While applies body to the values for as long as cond holds.
func While(s *Scope, cond func(s *Scope, values []tf.Output) tf.Output, body Body, initial ...tf.Output) []tf.Output {
	return nil
}

// If applies one of two branches.
func If(s *Scope, cond tf.Output, then, otherwise func(s *Scope) []tf.Output) []tf.Output { return nil }

// CustomGradient applies forward, and makes backward its gradient.
func CustomGradient(s *Scope, forward Body, backward func(s *Scope, outputs, upstream []tf.Output) []tf.Output, inputs ...tf.Output) []tf.Output {
	return nil
}

// Tape records the ops applied through its Scope that depend on what it watches. Variables are watched by their handles.
type Tape struct{}

// NewTape returns a tape for one call of Gradients.
func NewTape(s *Scope, watched ...tf.Output) *Tape { return nil }

// NewPersistentTape returns a tape for any number of calls.
func NewPersistentTape(s *Scope, watched ...tf.Output) *Tape { return nil }

// Scope returns the scope that records.
func (t *Tape) Scope() *Scope { return nil }

// Watch adds values to watch.
func (t *Tape) Watch(values ...tf.Output) {}

// Gradients computes in s the dense gradients of the sum of y, weighted by dy, with respect to each x.
func (t *Tape) Gradients(s *Scope, y, x []tf.Output, dy ...tf.Output) []tf.Output { return nil }

// SparseGradients is Gradients that leaves a gradient sparse or absent where it can.
func (t *Tape) SparseGradients(s *Scope, y, x []tf.Output, dy ...tf.Output) []Gradient { return nil }

// Gradient is dense, sparse (Indices.Op is not nil; indices may repeat) or absent (Values.Op is nil).
type Gradient struct{ Values, Indices, DenseShape tf.Output }

// Dense returns g as one tensor.
func (g Gradient) Dense(s *Scope) tf.Output { return tf.Output{} }

// Accumulator carries tangents forward through the ops applied through its Scope.
type Accumulator struct{}

// NewAccumulator gives each primal a tangent.
func NewAccumulator(s *Scope, primals, tangents []tf.Output) *Accumulator { return nil }

// NewBatchAccumulator gives each primal a batch of tangents, along a new first dimension.
func NewBatchAccumulator(s *Scope, primals, tangents []tf.Output) *Accumulator { return nil }

// Scope returns the scope that accumulates.
func (a *Accumulator) Scope() *Scope { return nil }

// Tangent returns the Jacobian-vector product for a value.
func (a *Accumulator) Tangent(y tf.Output) tf.Output { return tf.Output{} }

// Model is a SavedModel whose signatures are differentiable functions of their inputs and its variables.
type Model binding.Model

// LoadModel loads a SavedModel. With no tags it takes the graph for serving.
func LoadModel(ctx context.Context, dir string, tags ...string) (*Model, error) {
	return nil, binding.ErrPending
}

// Signatures describes the signatures.
func (m *Model) Signatures() map[string]tf.Signature { return nil }

// Variables returns the variables that the signatures use, in the graph's order.
func (m *Model) Variables() []*Variable { return nil }

// Call applies a signature; the empty key means the default one.
func (m *Model) Call(s *Scope, signature string, inputs map[string]tf.Output) map[string]tf.Output {
	return nil
}

// Close frees the model.
func (m *Model) Close() error { return nil }

type attrs = map[string]any

func set(name string, value any) func(attrs)          { return nil }
func with[O ~func(attrs)](a attrs, options []O) attrs { return a }
func one(o tf.Output) []tf.Output                     { return nil }
func list(o *tf.Operation, arg string) []tf.Output    { return nil }
func single(o *tf.Operation, arg string) tf.Output    { return tf.Output{} }

func (s *Scope) apply(op string, a attrs, inputs ...tf.Output) *tf.Operation        { return nil }
func (s *Scope) applyLists(op string, a attrs, inputs ...[]tf.Output) *tf.Operation { return nil }
