package kernel

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Variable is a mutable tensor, behind a resource handle or a reference.
// A reader's snapshot never changes: a write after a read copies first.
type Variable struct {
	Name string

	owner *Resources
	order uint64 // variables are locked in this order

	mu       sync.RWMutex
	value    *tensor.Tensor
	constant *Constant   // the value, in place of the field above, while it is unread or bound
	shared   atomic.Bool // someone else holds value
	bound    bool        // a plan was compiled with constant
	mutable  bool        // it was written while bound, and is never bound again
}

var variableCount atomic.Uint64

// Variable returns the variable that a VarHandleOp, VariableV2 or like node names.
// It starts with no value.
func (r *Resources) Variable(n *Node) (*Variable, error) {
	key := SharedKey(n, "variable")
	return Obtain(r, key, func() (*Variable, error) { return r.NewVariable(key.Name), nil })
}

// NewVariable returns a variable with no value that cannot be found by name.
func (r *Resources) NewVariable(name string) *Variable {
	return &Variable{Name: name, owner: r, order: variableCount.Add(1)}
}

// TypeName implements tensor.Object.
func (v *Variable) TypeName() string { return "variable" }

// Describe returns the value's type and shape, and whether there is a value, without reading it.
func (v *Variable) Describe() (dtype tensor.DType, shape tensor.Shape, initialized bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	switch {
	case v.constant != nil:
		return v.constant.DType, v.constant.Shape, true
	case v.value != nil:
		return v.value.DType(), v.value.Shape(), true
	}
	return tensor.Invalid, nil, false
}

func (v *Variable) current() (*tensor.Tensor, error) {
	switch {
	case v.constant != nil:
		return v.constant.Value()
	case v.value == nil:
		return nil, status.Errorf(status.FailedPrecondition, "variable %q has no value", v.Name)
	}
	return v.value, nil
}

// Read returns a snapshot of the value.
func (v *Variable) Read() (*tensor.Tensor, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	v.shared.Store(true)
	return v.current()
}

// View lends the value to read, which must not keep it. Unlike Read it costs the next write no copy.
func (v *Variable) View(read func(value *tensor.Tensor) error) error {
	v.mu.RLock()
	defer v.mu.RUnlock()
	value, err := v.current()
	if err != nil {
		return err
	}
	return read(value)
}

// Assign replaces the value. Nil leaves the variable with none.
func (v *Variable) Assign(value *tensor.Tensor) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unbind()
	if v.value = value; value != nil {
		v.value = value.Keep()
	}
	v.shared.Store(v.value == value)
}

// VariableBytes returns the size of all the named variables' values, read or not. It is negative if that overflows.
func (r *Resources) VariableBytes() (total int) {
	r.mu.Lock()
	objects := slices.Collect(maps.Values(r.objects))
	r.mu.Unlock()
	for _, object := range objects {
		if v, ok := object.(*Variable); ok {
			dtype, shape, _ := v.Describe()
			total = tensor.AddDims(total, tensor.MulDims(shape.Len(), dtype.Size()))
		}
	}
	return total
}

// AssignLazily replaces the value with one that is read when it is needed.
func (v *Variable) AssignLazily(value *Constant) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unbind()
	v.value, v.constant = nil, value
}

func (v *Variable) unbind() {
	if v.bound {
		v.bound, v.mutable = false, true
		v.owner.epoch.Add(1)
	}
	v.constant = nil
}

// Bind returns the value as a constant for a plan to be compiled with, or nil if the
// variable has no value or has proved mutable. A later write changes the owner's epoch.
func (v *Variable) Bind() *Constant {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.mutable {
		return nil
	}
	if v.constant == nil && v.value != nil {
		v.value, v.constant = nil, NewConstant(v.value)
	}
	v.bound = v.constant != nil
	return v.constant
}

// Update lets write change the values of variables in place, all under their locks.
// A variable may be listed twice. write must not keep the values.
func Update(write func(values []*tensor.Tensor) error, variables ...*Variable) error {
	locked := slices.Clone(variables)
	slices.SortFunc(locked, func(a, b *Variable) int { return cmp.Compare(a.order, b.order) })
	locked = slices.Compact(locked)
	for _, v := range locked {
		v.mu.Lock()
	}
	defer func() {
		for _, v := range locked {
			v.mu.Unlock()
		}
	}()
	values := make([]*tensor.Tensor, len(variables))
	for i, v := range variables {
		value, err := v.current()
		if err != nil {
			return err
		}
		if v.shared.Load() || v.constant != nil {
			if err := limits.Reserve(value.Footprint()); err != nil {
				return err
			}
			value = value.Clone()
			v.shared.Store(false)
		}
		v.unbind()
		v.value, values[i] = value, value
	}
	return write(values)
}
