package main

// #include "kernel.h"
import "C"

import (
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// kernelBuilder is a TF_KernelBuilder. It has one of compute and start.
type kernelBuilder struct {
	def     *pb.KernelDef
	create  C.rn_create_function
	compute C.rn_compute_function
	start   C.rn_async_function
	delete  C.rn_delete_function
}

var kernelBuilders table[*C.TF_KernelBuilder, kernelBuilder]

func kernelDef(op, device *C.char) *pb.KernelDef {
	return &pb.KernelDef{Op: goString(op), DeviceType: goString(device)}
}

//export TF_NewKernelBuilder
func TF_NewKernelBuilder(op, device *C.const_char, create C.rn_create_function, compute C.rn_compute_function, end C.rn_delete_function) *C.TF_KernelBuilder {
	defer guard(nil)
	return kernelBuilders.add(&kernelBuilder{def: kernelDef(op, device), create: create, compute: compute, delete: end})
}

//export TF_NewAsyncKernelBuilder
func TF_NewAsyncKernelBuilder(op, device *C.const_char, create C.rn_create_function, start C.rn_async_function, end C.rn_delete_function) *C.TF_KernelBuilder {
	defer guard(nil)
	return kernelBuilders.add(&kernelBuilder{def: kernelDef(op, device), create: create, start: start, delete: end})
}

//export TF_DeleteKernelBuilder
func TF_DeleteKernelBuilder(p *C.TF_KernelBuilder) {
	defer guard(nil)
	kernelBuilders.remove(p)
}

//export TF_KernelBuilder_TypeConstraint
func TF_KernelBuilder_TypeConstraint(p *C.TF_KernelBuilder, attr *C.const_char, dtype C.TF_DataType, s *C.TF_Status) {
	defer guard(s)
	if !tensor.DType(dtype).Valid() {
		check(status.Errorf(status.Unimplemented, "there is no type numbered %d", int(dtype)))
	}
	def := kernelBuilders.get(p).def
	def.Constraint = append(def.Constraint, &pb.KernelDef_AttrConstraint{Name: goString(attr), AllowedValues: typesAttr(&dtype, 1)})
}

//export TF_KernelBuilder_HostMemory
func TF_KernelBuilder_HostMemory(p *C.TF_KernelBuilder, arg *C.const_char) {
	defer guard(nil)
	def := kernelBuilders.get(p).def
	def.HostMemoryArg = append(def.HostMemoryArg, goString(arg))
}

//export TF_KernelBuilder_Priority
func TF_KernelBuilder_Priority(p *C.TF_KernelBuilder, priority C.int32_t) {
	defer guard(nil)
	kernelBuilders.get(p).def.Priority = int32(priority)
}

//export TF_KernelBuilder_Label
func TF_KernelBuilder_Label(p *C.TF_KernelBuilder, label *C.const_char) {
	defer guard(nil)
	kernelBuilders.get(p).def.Label = goString(label)
}

//export TF_RegisterKernelBuilderWithKernelDef
func TF_RegisterKernelBuilderWithKernelDef(encoded, name *C.const_char, p *C.TF_KernelBuilder, s *C.TF_Status) {
	defer guard(s)
	b := kernelBuilders.get(p)
	kernelBuilders.remove(p)
	if encoded != nil {
		b.def = parse[pb.KernelDef]([]byte(goString(encoded)))
	}
	// The kernel of an op that was refused must not serve another op of that name.
	if library := loadingLibrary(); library == nil || library.failure == nil {
		userop.Add(userop.Kernel{Def: b.def, Blocks: b.start != nil, Prepare: b.prepare})
	}
}

// kernelState is one node's kernel, from create_func to delete_func.
type kernelState struct {
	*kernelBuilder
	data  unsafe.Pointer
	texts cStrings
}

func (b *kernelBuilder) prepare(n *kernel.Node) (userop.Compute, error) {
	if b.compute == nil && b.start == nil {
		return nil, status.Errorf(status.FailedPrecondition, "the kernel's compute function is NULL")
	}
	return userop.Lasting(n, func(first *kernel.Context) (userop.Compute, func(), error) {
		state := &kernelState{kernelBuilder: b}
		if err := state.construct(first); err != nil {
			state.end()
			return nil, nil, err
		}
		return state.run, state.end, nil
	}), nil
}

func (state *kernelState) construct(first *kernel.Context) error {
	if state.create == nil {
		return nil
	}
	made := &construction{Context: first, state: state}
	p := constructions.add(made)
	defer constructions.remove(p)
	state.data = C.rn_kernel_create(state.create, p)
	return made.failure
}

func (state *kernelState) end() {
	if state.delete != nil {
		C.rn_call_with(state.delete, state.data)
	}
	state.texts.free()
}
