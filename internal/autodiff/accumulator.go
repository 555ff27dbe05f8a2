package autodiff

import (
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Accumulator computes Jacobian-vector products alongside the ops that depend on its primals.
// It keeps each tangent for as long as it lives. It is safe for concurrent use.
type Accumulator struct {
	batched bool

	mu       sync.Mutex
	tangents map[grad.ID]tangent
	size     int // of the batch, once a tangent has told it
}

// maxDirections is the most tensors in a list argument, which a batch may be taken apart into.
const maxDirections = 1 << 20

// tangent is that of one value, or why it has none. An op without a gradient is an error
// only if a product that depends on it is asked for.
type tangent struct {
	value grad.Value
	err   error
}

// NewAccumulator returns an accumulator with no primals. If it is batched, every tangent has one more
// dimension than its value, in front, which lists directions; its size must be known and the same for all.
func NewAccumulator(batched bool) *Accumulator {
	return &Accumulator{batched: batched, tangents: map[grad.ID]tangent{}}
}

// Watch gives a value its tangent. That of a variable's handle is that of the variable's value.
func (a *Accumulator) Watch(primal, direction grad.Value) error {
	if primal == nil || direction == nil {
		return status.Invalidf("a primal or its tangent has no value")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, watched := a.tangents[primal.ID()]; watched {
		return status.Invalidf("the value already has a tangent")
	}
	size := 0
	if a.batched {
		dims := direction.Shape().Dims
		if len(dims) == 0 || dims[0] < 1 || a.size > 0 && dims[0] != a.size {
			return status.Invalidf("batched tangents must share a known first dimension, but one has shape %v", direction.Shape())
		}
		if dims[0] > maxDirections {
			return status.Invalidf("a batch of %d tangents is above the limit of %d", dims[0], maxDirections)
		}
		size, direction = dims[0], newBatch(direction)
	}
	if err := checkTangent(primal, direction); err != nil {
		return err
	}
	a.size, a.tangents[primal.ID()] = size, tangent{value: direction}
	return nil
}

func checkTangent(primal, direction grad.Value) error {
	dtype, shape := primal.DType().Base(), primal.Shape()
	if dtype == tensor.Resource {
		dtype, shape = tensor.Invalid, tensor.Partial{}
		if handle, ok := primal.(grad.Handle); ok {
			dtype, shape = handle.Content()
		}
	}
	if dtype != tensor.Invalid && !grad.Differentiable(dtype) {
		return status.Invalidf("a value of type %v cannot have a tangent", dtype)
	}
	if _, fits := shape.Merge(direction.Shape()); !fits || dtype != tensor.Invalid && dtype != direction.DType().Base() {
		return status.Invalidf("a tangent of %v%v does not fit a value of %v%v", direction.DType(), direction.Shape(), dtype, shape)
	}
	return nil
}

// Tangent returns the Jacobian-vector product of v, or nil if v does not depend on the primals.
func (a *Accumulator) Tangent(v grad.Value) (grad.Value, error) {
	if v == nil {
		return nil, status.Invalidf("the tangent of no value was asked for")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.tangents[v.ID()]
	if batch, ok := t.value.(*batch); ok {
		return batch.stacked, nil
	}
	return t.value, t.err
}

// TangentOrZeros is Tangent with zeros in place of nil. Errors are also reported to b.
func (a *Accumulator) TangentOrZeros(b grad.Builder, v grad.Value) (grad.Value, error) {
	t, err := a.Tangent(v)
	switch {
	case err != nil:
		b.Fail(err)
	case t == nil && a.batched:
		t = a.vectorizer(b).stack(grad.Zeros(b, v))
	case t == nil:
		t = grad.Zeros(b, v)
	}
	return t, b.Err()
}

func (a *Accumulator) vectorizer(b grad.Builder) vectorizer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return vectorizer{b, a.size}
}

func (a *Accumulator) follows(values []grad.Value) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(values, func(v grad.Value) bool {
		_, has := a.tangents[v.ID()]
		return has
	})
}

func (a *Accumulator) record(outer Builder, op *grad.Operation) {
	products, err := a.products(outer, op)
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, output := range op.Outputs {
		if err != nil && differentiable(output) {
			a.tangents[output.ID()] = tangent{err: err}
		} else if err == nil && products[i] != nil {
			a.tangents[output.ID()] = tangent{value: products[i]}
		}
	}
}

func (a *Accumulator) products(b grad.Builder, op *grad.Operation) (_ []grad.Value, err error) {
	defer status.Recover(&err)
	directions := make([]grad.Value, len(op.Inputs))
	a.mu.Lock()
	for i := 0; i < len(directions) && err == nil; i++ {
		t := a.tangents[op.Inputs[i].ID()]
		directions[i], err = t.value, t.err
	}
	a.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case op.Backward == nil && op.Forward == nil && grad.Lookup(op.Node.Op) == grad.Missing:
		return nil, op.Node.Blame(status.Errorf(status.NotFound, "no gradient is defined for op %s", op.Node.Op))
	case !a.batched:
		return grad.Tangents(b, op, directions)
	}
	v := a.vectorizer(b)
	products, err := grad.Tangents(v, op, directions)
	for i, product := range products {
		if _, ok := product.(*batch); !ok && product != nil {
			products[i] = newBatch(v.stack(product))
		}
	}
	return products, err
}
