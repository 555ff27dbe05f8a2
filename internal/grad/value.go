// Package grad differentiates ops. Its rules are written once, in ordinary ops, against a
// [Builder] that a graph and an eager context both satisfy. Symbolic gradients, tapes, higher
// orders and forward mode all follow from that one table.
//
// A complex gradient g weighs a value y as Re(conj(g)·y), as in TensorFlow.
package grad

//go:generate go run ./gen ../../docs/gradients.md

import (
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// ID identifies a value without keeping its memory alive.
type ID uint64

var lastID atomic.Uint64

// NewIDs reserves n consecutive IDs, none of them zero, and returns the first.
func NewIDs(n int) ID { return ID(lastID.Add(uint64(n)) - uint64(n) + 1) }

// Value is a tensor that has been computed, or that a graph will compute.
type Value interface {
	// ID comes from NewIDs, and is the key by which gradients are tracked.
	ID() ID
	DType() tensor.DType
	// Shape is what is known of the shape.
	Shape() tensor.Partial
	// Constant returns the tensor if it is known, or nil. Rules ask it only of axes, sizes and
	// such parameters, and emit the general computation when it is nil.
	Constant() *tensor.Tensor
}

// Handle is a resource Value that may know what its variable holds. Implementing it is optional.
type Handle interface {
	Value
	// Content returns the variable's type, Invalid if that is unknown, and its shape.
	Content() (tensor.DType, tensor.Partial)
}

// Builder runs ops, or adds them to a graph. Its first error sticks.
type Builder interface {
	// Apply applies an op, and returns nil if that fails or anything has failed before.
	// As with opdef.New, attrs may leave out what follows from the inputs' types. Apply may
	// keep inputs, and does not change attrs. The caller may keep the result, and Trim it.
	Apply(op string, attrs opdef.Values, inputs ...Value) *Operation
	// Const returns t, which nobody changes, as a value. It may return nil after an error.
	Const(t *tensor.Tensor) Value
	// Fail records an error, unless there is one already.
	Fail(err error)
	// Err returns the first error.
	Err() error
}

// Gradient is the gradient of one value. That of a resource handle is that of the variable's
// value. The zero Gradient is none, which counts as zeros.
type Gradient struct {
	// Values is the whole gradient, or the rows that Indices names.
	Values Value
	// Indices, a vector, is set in a sparse gradient: zeros of shape DenseShape, to whose row
	// Indices[i] is added Values[i]. Indices may repeat.
	Indices, DenseShape Value
}

// None reports whether there is no gradient.
func (g Gradient) None() bool { return g.Values == nil }

// Sparse reports whether g holds only some rows.
func (g Gradient) Sparse() bool { return g.Indices != nil }

// Dense returns g as one tensor. It returns nil if g is none or if b has failed.
func (g Gradient) Dense(b Builder) Value {
	if !g.Sparse() {
		return g.Values
	}
	e := emitter{b}
	rows := e.wrap(g.DenseShape).at(0)
	return e.op("UnsortedSegmentSum", e.wrap(g.Values), e.wrap(g.Indices), rows).Value
}

// Sum adds gradients of one value. The sum is sparse if all of them are.
func Sum(b Builder, terms ...Gradient) Gradient {
	var dense []val
	var sparse []Gradient
	e := emitter{b}
	for _, term := range terms {
		if term.Sparse() {
			sparse = append(sparse, term)
		} else if !term.None() {
			dense = append(dense, e.wrap(term.Values))
		}
	}
	if len(sparse) > 0 {
		joined := e.joinRows(sparse)
		if len(dense) == 0 {
			return joined
		}
		dense = append(dense, e.wrap(joined.Dense(b)))
	}
	return Gradient{Values: e.addN(dense...).Value}
}

func (e emitter) joinRows(parts []Gradient) Gradient {
	if len(parts) == 1 {
		return parts[0]
	}
	indexType := tensor.Int32
	for _, part := range parts {
		if part.Indices.DType() != tensor.Int32 {
			indexType = tensor.Int64
		}
	}
	values, indices := make([]val, len(parts)), make([]val, len(parts))
	for i, part := range parts {
		values[i], indices[i] = e.wrap(part.Values), e.wrap(part.Indices).cast(indexType)
	}
	return sparseGradient(e.concat(0, values...), e.concat(0, indices...), e.wrap(parts[0].DenseShape))
}

func sparseGradient(values, indices, denseShape val) Gradient {
	if values.none() || indices.none() || denseShape.none() {
		return Gradient{}
	}
	return Gradient{Values: values.Value, Indices: indices.Value, DenseShape: denseShape.Value}
}

// Zeros returns the gradient of v that is all zeros, or nil if b fails. A resource must be a
// Handle that knows its type.
func Zeros(b Builder, v Value) Value { return emitter{b}.wrap(v).zerosLike().Value }

// Ones is Zeros for the gradient with which a walk starts by default.
func Ones(b Builder, v Value) Value { return emitter{b}.wrap(v).onesLike().Value }

// Differentiable reports whether values of a type can have gradients.
func Differentiable(dtype tensor.DType) bool {
	dtype = dtype.Base()
	return dtype.IsFloat() || dtype.IsComplex() || dtype == tensor.Resource || dtype == tensor.Variant
}
