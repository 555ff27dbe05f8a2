package main

// #include "kernel.h"
import "C"

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// heldVariables is the variables that a computation has locked.
type heldVariables struct {
	*userop.Hold
	shown map[*tensor.Tensor]*C.TF_Tensor // their values in C's form, once asked for
}

// lockHolder is a TF_VariableInputLockHolder. It may outlive its hold, and the computation's run.
type lockHolder struct {
	*computation
	held *heldVariables
}

var lockHolders table[*C.TF_VariableInputLockHolder, lockHolder]

func (k *computation) variable(i C.int) *kernel.Variable {
	at(k.Inputs, i, "input")
	return must(kernel.Object[*kernel.Variable](k.Context, int(i)))
}

// holdVariables locks all of the node's variables at once, so that no two nodes can wait for each other.
func (k *computation) holdVariables() {
	if k.variables == nil {
		k.variables = &heldVariables{must(userop.HoldVariables(k.Context)), map[*tensor.Tensor]*C.TF_Tensor{}}
	}
}

func (k *computation) releaseVariables() {
	held := k.variables
	if held == nil {
		return
	}
	k.variables = nil
	defer held.Release()
	for value, shown := range held.shown {
		defer C.TF_DeleteTensor(shown)
		if value.DType() == tensor.String { // C had a copy
			tensor.Copy(value, 0, view(shown), 0, value.Len())
		}
	}
}

// snapshot returns a variable's value, which does not change.
func (k *computation) snapshot(v *kernel.Variable) *tensor.Tensor {
	if k.variables != nil {
		if value := k.variables.Value(v); value != nil {
			return value.Clone()
		}
	}
	return must(v.Read())
}

// mutable returns an input's variable, locked, as a tensor for the kernel to change and to delete.
func (k *computation) mutable(i C.int) *C.TF_Tensor {
	v := k.variable(i)
	k.holdVariables()
	value := k.variables.Value(v)
	if value == nil {
		code := status.NotFound // to TensorFlow a resource does not exist until it has a value
		if k.InTypes[i].IsRef() {
			code = status.FailedPrecondition
		}
		check(status.Errorf(code, "variable %q has no value", v.Name))
	}
	switch {
	case k.variables.shown[value] != nil:
	case len(value.Bytes()) > 0:
		k.variables.shown[value] = k.lend(value)
	default:
		k.variables.shown[value] = export(value)
	}
	return share(k.variables.shown[value])
}

func (k *computation) assign(i, from C.int, sameShape C.bool) {
	v, value := k.variable(i), k.value(from)
	k.releaseVariables()
	switch dtype, shape, initialized := v.Describe(); {
	case initialized && dtype != value.DType():
		failf("variable %q holds %v, not %v", v.Name, dtype, value.DType())
	case initialized && bool(sameShape) && !shape.Equal(value.Shape()):
		failf("variable %q has shape %v, but the value has shape %v", v.Name, shape, value.Shape())
	}
	v.Assign(value)
}

func (k *computation) forward(input, output C.int) {
	if from, to := at(k.InTypes, input, "input"), at(k.OutTypes, output, "output"); !from.IsRef() || from != to {
		failf("input %d, of %v, cannot be forwarded as a reference to output %d, of %v", int(input), from, int(output), to)
	}
	k.give(output, k.Inputs[input])
}

//export TF_IsRefInput
func TF_IsRefInput(p *C.TF_OpKernelContext, i C.int, s *C.TF_Status) C.bool {
	defer guard(s)
	return C.bool(at(computationOf(p).InTypes, i, "input").IsRef())
}

//export TF_OpKernelContext_ForwardRefInputToRefOutput
func TF_OpKernelContext_ForwardRefInputToRefOutput(p *C.TF_OpKernelContext, input, output C.int32_t) {
	defer guard(nil)
	essential(p, func(k *computation) {
		if at(k.InTypes, input, "input") != tensor.Resource {
			k.forward(input, output)
		}
	})
}

//export TF_AssignVariable
func TF_AssignVariable(p *C.TF_OpKernelContext, i, from C.int, sameShape C.bool, copier C.rn_unary_function, s *C.TF_Status) {
	defer guard(s)
	essential(p, func(k *computation) { k.assign(i, from, sameShape) })
}

//export TF_AssignRefVariable
func TF_AssignRefVariable(p *C.TF_OpKernelContext, i, output, from C.int, lock, sameShape C.bool, copier C.rn_unary_function, s *C.TF_Status) {
	defer guard(s)
	essential(p, func(k *computation) {
		k.forward(i, output)
		k.assign(i, from, sameShape)
	})
}

//export TF_AssignUpdateVariable
func TF_AssignUpdateVariable(p *C.TF_OpKernelContext, i, from, op, isVariant C.int, copier C.rn_unary_function, update C.rn_update_function, s *C.TF_Status) {
	defer guard(s)
	essential(p, func(k *computation) {
		if update == nil {
			failf("the function that updates the variable is NULL")
		}
		if k.variables == nil {
			defer k.releaseVariables()
		}
		change, target := k.value(from), k.mutable(i)
		if shape := partial(target.dims, target.rank).Dims; !shape.Equal(change.Shape()) {
			C.TF_DeleteTensor(target)
			failf("the variable has shape %v, but the update has shape %v", shape, change.Shape())
		}
		shown := k.show(change)
		k.outside(func() { C.rn_kernel_update(update, p, target, shown, op) })
	})
}

//export TF_MaybeLockVariableInputMutexesInOrder
func TF_MaybeLockVariableInputMutexesInOrder(p *C.TF_OpKernelContext, lock, sparse C.bool, inputs *C.const_int, count C.size_t,
	copier C.rn_unary_function, holder **C.TF_VariableInputLockHolder, s *C.TF_Status,
) {
	defer guard(s)
	essential(p, func(k *computation) {
		*place(holder) = nil
		if named := mapped(items(inputs, C.int(count)), k.variable); len(named) > 0 {
			k.holdVariables()
		}
		*holder = lockHolders.add(&lockHolder{k, k.variables})
	})
}

//export TF_ReleaseVariableInputLockHolder
func TF_ReleaseVariableInputLockHolder(holder *C.TF_VariableInputLockHolder) {
	defer guard(nil)
	if k := lockHolders.remove(holder); k != nil {
		k.mu.Lock()
		defer k.leave()
		if k.variables == k.held {
			k.releaseVariables()
		}
	}
}

//export TF_GetInputTensorFromVariable
func TF_GetInputTensorFromVariable(p *C.TF_OpKernelContext, i C.int, locked, isVariant, sparse C.bool, copier C.rn_unary_function,
	out **C.TF_Tensor, s *C.TF_Status,
) {
	defer guard(s)
	essential(p, func(k *computation) { *place(out) = k.mutable(i) })
}

//export TF_TemporaryVariable
func TF_TemporaryVariable(p *C.TF_OpKernelContext, dtype C.TF_DataType, dims *C.const_int64, rank C.int, name *C.TF_StringView,
	allocator C.rn_allocate_function, s *C.TF_Status,
) {
	defer guard(s)
	essential(p, func(k *computation) {
		if !slices.Equal(k.OutTypes, []tensor.DType{tensor.DType(dtype).Ref()}) || k.Resources == nil {
			failf("a temporary variable needs a stateful op whose one output is a reference to %v", tensor.DType(dtype))
		}
		t := k.allocate(tensor.DType(dtype), knownShape(dims, rank))
		defer C.TF_DeleteTensor(t)
		if allocator != nil {
			var err error
			k.outside(func() {
				err = callback(func(s *C.TF_Status) { C.rn_kernel_allocate(allocator, p, t, dtype, dims, rank, s) })
			})
			check(err)
		}
		v := k.Resources.NewVariable(viewedString(name))
		v.Assign(view(t))
		k.give(0, tensor.Handle(v))
	})
}

//export TF_DestroyTemporaryVariable
func TF_DestroyTemporaryVariable(p *C.TF_OpKernelContext, i C.int, name *C.TF_StringView, s *C.TF_Status) {
	defer guard(s)
	essential(p, func(k *computation) {
		v := k.variable(i)
		k.releaseVariables()
		k.give(0, must(v.Read()))
		v.Assign(nil)
	})
}
