package main

// #include "kernel.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// lend returns a tensor in the memory of t, which the computation recalls when it ends.
func (k *computation) lend(t *tensor.Tensor) *C.TF_Tensor {
	k.loans = append(k.loans, pin(t))
	return share(k.loans[len(k.loans)-1])
}

// show is export that does not copy a large tensor just because it is borrowed.
func (k *computation) show(t *tensor.Tensor) *C.TF_Tensor {
	if data := t.Bytes(); t.Borrowed() && len(data) > C.RN_COPY_LIMIT && uintptr(unsafe.Pointer(&data[0]))%C.RN_ALIGNMENT == 0 {
		return k.lend(t)
	}
	return export(t)
}

// value returns an input, or for a reference its variable's present value.
func (k *computation) value(i C.int) *tensor.Tensor {
	if at(k.InTypes, i, "input").IsRef() {
		return k.snapshot(k.variable(i))
	}
	return k.Inputs[i]
}

// setOutput takes over t.
func (k *computation) setOutput(i C.int, t *C.TF_Tensor) {
	if k.outputs[i] != nil {
		C.TF_DeleteTensor(k.outputs[i])
	}
	k.outputs[i] = t
}

// give makes an output a value of the engine's.
func (k *computation) give(i C.int, value *tensor.Tensor) {
	at(k.outputs, i, "output")
	k.setOutput(i, export(value))
}

// allocate returns a tensor that is C's own. Numbers are unspecified, and strings are empty.
func (k *computation) allocate(dtype tensor.DType, shape tensor.Shape) *C.TF_Tensor {
	size := must(tensor.SizeOf(dtype, shape, k.MaxBytes()))
	if dtype.Size() == 0 {
		return export(must(tensor.New(dtype, shape)))
	}
	t := C.TF_AllocateTensor(C.TF_DataType(dtype), cDims(shape), C.int(len(shape)), C.size_t(size))
	if t == nil {
		check(status.Errorf(status.ResourceExhausted, "no memory for a %v tensor of shape %v", dtype, shape))
	}
	return t
}

func knownShape(dims *C.int64_t, rank C.int) tensor.Shape {
	shape := attrShape(dims, rank)
	if !shape.Known() {
		failf("a tensor cannot have shape %v", shape)
	}
	return shape.Dims
}

//export TF_InputDatatype
func TF_InputDatatype(p *C.TF_OpKernelContext, i C.int) C.TF_DataType {
	defer guard(nil)
	return C.TF_DataType(at(computationOf(p).InTypes, i, "input"))
}

//export kernelInput
func kernelInput(p *C.TF_OpKernelContext, i C.int, out **C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	k := enter(p)
	defer k.leave()
	*place(out) = k.show(k.value(i))
}

func (k *computation) inputRange(name *C.char) (start, end C.int) {
	first, stop := k.InputRange(peek(name))
	if first < 0 {
		failf("op %s has no input named %q", k.Op, peek(name))
	}
	return C.int(first), C.int(stop)
}

//export TF_InputRange
func TF_InputRange(p *C.TF_OpKernelContext, name *C.const_char, args *C.TF_InputRange_Args) {
	if args == nil {
		warn("TF_InputRange has no place for its result")
		return
	}
	defer guard(args.status)
	args.start, args.stop = -1, -1
	args.start, args.stop = computationOf(p).inputRange(name)
}

//export TF_GetInputByName
func TF_GetInputByName(p *C.TF_OpKernelContext, name *C.const_char, out **C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	k := enter(p)
	defer k.leave()
	start, end := k.inputRange(name)
	if end != start+1 {
		failf("input %q is a list of %d tensors", peek(name), int(end-start))
	}
	*place(out) = k.show(k.value(start))
}

//export kernelOutput
func kernelOutput(p *C.TF_OpKernelContext, i C.int, dims *C.const_int64, rank C.int, s *C.TF_Status) *C.TF_Tensor {
	defer guard(s)
	k := enter(p)
	defer k.leave()
	if i < 0 || int(i) >= len(k.outputs) || k.OutTypes[i].IsRef() {
		check(status.Errorf(status.Internal, "op %s has no output %d to allocate", k.Op, int(i)))
	}
	want, shape := k.OutTypes[i], knownShape(dims, rank)
	if tensor.MulDims(shape.Len(), want.Size()) <= C.RN_COPY_LIMIT || k.outputs[i] != nil {
		k.setOutput(i, k.allocate(want, shape))
		return share(k.outputs[i])
	}
	k.setOutput(i, k.lend(must(userop.Allocate(k.Context, int(i), shape))))
	if k.inPlace == nil {
		k.inPlace = make([]*C.rn_memory, len(k.outputs))
	}
	k.inPlace[i] = k.outputs[i].memory
	return share(k.outputs[i])
}

//export TF_AllocateTemp
func TF_AllocateTemp(p *C.TF_OpKernelContext, dtype C.TF_DataType, dims *C.const_int64, rank C.int, attrs *C.TF_AllocatorAttributes, s *C.TF_Status) *C.TF_Tensor {
	defer guard(s)
	if attrs != nil && attrs.struct_size == 0 {
		failf("the struct_size of a TF_AllocatorAttributes must be TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE")
	}
	return computationOf(p).allocate(tensor.DType(dtype), knownShape(dims, rank))
}

//export TF_SetOutput
func TF_SetOutput(p *C.TF_OpKernelContext, i C.int, t *C.const_TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	k := enter(p)
	defer k.leave()
	at(k.outputs, i, "output")
	k.setOutput(i, share(t))
}

//export TF_GetMutableOutput
func TF_GetMutableOutput(p *C.TF_OpKernelContext, i C.int, s *C.TF_Status) *C.TF_Tensor {
	defer guard(s)
	k := enter(p)
	defer k.leave()
	if at(k.outputs, i, "output") == nil {
		check(status.Errorf(status.FailedPrecondition, "output %d has not been allocated or set", int(i)))
	}
	return share(k.outputs[i])
}

// onHost reports whether TensorFlow would keep one of a node's tensors in the host's memory on any device.
func onHost(def *pb.KernelDef, dtype tensor.DType, i C.int, argRange func(string) (int, int)) C.bool {
	named := slices.ContainsFunc(def.HostMemoryArg, func(arg string) bool {
		start, end := argRange(arg)
		return start <= int(i) && int(i) < end
	})
	return C.bool(named || dtype.Base() == tensor.String || dtype == tensor.Resource)
}

//export TF_IsHostMemoryInput
func TF_IsHostMemoryInput(p *C.TF_OpKernelContext, i C.int, s *C.TF_Status) C.bool {
	defer guard(s)
	k := computationOf(p)
	return onHost(k.state.def, at(k.InTypes, i, "input"), i, k.InputRange)
}

//export TF_IsHostMemoryOutput
func TF_IsHostMemoryOutput(p *C.TF_OpKernelContext, i C.int, s *C.TF_Status) C.bool {
	defer guard(s)
	k := computationOf(p)
	return onHost(k.state.def, at(k.OutTypes, i, "output"), i, k.OutputRange)
}
