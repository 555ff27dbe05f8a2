// Package tensorflow is TensorFlow's Go binding, in pure Go.
package tensorflow

import "github.com/runnel-ml/runnel/internal/binding"

// Operation is one use of an op.
type Operation binding.Operation

// Output returns an output.
func (op *Operation) Output(i int) Output { return Output{op, i} }

// Output is one result of an operation.
type Output struct {
	Op    *Operation
	Index int
}

// DataType returns the element type.
func (p Output) DataType() DataType { return 0 }

// Shape returns what is known of the shape.
func (p Output) Shape() Shape { return Shape{} }

// Tensor returns the value of an eager output, waiting for it if need be.
func (p Output) Tensor() (*Tensor, error) { return nil, binding.ErrPending }

// Context runs ops eagerly.
type Context struct{}

// ContextOptions configures a Context.
type ContextOptions struct {
	Config        []byte
	Async         bool
	CPUs, Threads int
}

// NewContext returns a context. options may be nil.
func NewContext(options *ContextOptions) (*Context, error) { return nil, binding.ErrPending }

// Wait waits for pending ops and returns their first error.
func (c *Context) Wait() error { return binding.ErrPending }

// Close frees the context.
func (c *Context) Close() error { return binding.ErrPending }

// Signature is one way to run a SavedModel.
type Signature struct {
	Inputs, Outputs map[string]TensorInfo
	MethodName      string
}

// TensorInfo describes a tensor.
type TensorInfo struct {
	Name  string
	DType DataType
	Shape Shape
}
