package main

// #include "kernel.h"
import "C"

import (
	"cmp"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/userop"
)

// computation is a TF_OpKernelContext: one run of a plugin's kernel, which any thread may work on.
type computation struct {
	*kernel.Context
	state *kernelState

	mu      sync.Mutex
	failure error
	// inputs and outputs are in C's form, or nil until the kernel has asked for them or given them.
	inputs, outputs []*C.TF_Tensor
	inPlace         []*C.rn_memory // by output: where the engine wants it, if that was lent
	loans           []*C.TF_Tensor
	variables       *heldVariables

	pending int // what the node's end waits for: done, deferred ops and receives
	settled sync.Cond
}

var (
	computations table[*C.TF_OpKernelContext, computation]
	completions  table[*C.TF_AsyncOpKernelDoneCallback, computation]
)

// run is a userop.Compute.
func (state *kernelState) run(c *kernel.Context) error {
	tensors := make([]*C.TF_Tensor, len(c.Inputs)+len(c.Outputs))
	k := &computation{Context: c, state: state, inputs: tensors[:len(c.Inputs)], outputs: tensors[len(c.Inputs):]}
	k.settled.L = &k.mu
	p := computations.add(k)
	if state.start == nil {
		C.rn_kernel_compute(state.compute, state.data, p)
	} else {
		k.pending++
		C.rn_kernel_start(state.start, state.data, p, completions.add(k))
	}

	// Not even a cancelled run may go on while the kernel is using its memory.
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.pending > 0 {
		k.settled.Wait()
	}
	computations.remove(p)
	k.note(attempt(k.releaseVariables))
	if k.failure == nil {
		k.note(attempt(k.emit))
	}
	for _, t := range tensors {
		if t != nil {
			C.TF_DeleteTensor(t)
		}
	}
	for _, t := range k.loans {
		C.rn_tensor_recall(t)
	}
	return k.failure
}

// emit gives the engine the outputs that are not yet in its memory.
func (k *computation) emit() {
	values := mapped(k.outputs, viewIfSet)
	for i, memory := range k.inPlace {
		switch t := k.outputs[i]; {
		case memory == nil:
		case t.memory == memory && values[i].DType() == k.OutTypes[i] && values[i].Shape().Equal(k.Outputs[i].Shape()):
			values[i] = nil
		default: // another output may lie in the memory that this one is about to overwrite
			values = mapped(values, keepIfSet)
		}
	}
	for i, value := range values {
		if value != nil {
			check(userop.Emit(k.Context, i, value))
		}
	}
}

// enter locks a computation. The caller defers leave.
func enter(p *C.TF_OpKernelContext) *computation {
	k := computations.get(p)
	k.mu.Lock()
	return k
}

func (k *computation) leave() { k.mu.Unlock() }

// outside calls into the plugin, which may call back.
func (k *computation) outside(call func()) {
	k.mu.Unlock()
	defer k.mu.Lock()
	call()
}

// note fails the node, unless err is nil or it has failed already.
func (k *computation) note(err error) { k.failure = cmp.Or(k.failure, err) }

// essential runs a step whose error fails the node, as well as the call.
func essential(p *C.TF_OpKernelContext, step func(k *computation)) {
	k := enter(p)
	defer k.leave()
	err := attempt(func() { step(k) })
	k.note(err)
	check(err)
}

// settle ends one of the things that are pending.
func (k *computation) settle() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pending == 0 {
		failf("the kernel has ended more work than it began")
	}
	k.pending--
	k.settled.Signal()
}

//export TF_RunAsyncOpKernelDoneCallback
func TF_RunAsyncOpKernelDoneCallback(done *C.TF_AsyncOpKernelDoneCallback) {
	defer guard(nil)
	k := completions.remove(done)
	if k == nil {
		failf("the kernel's done callback is NULL or has been run")
	}
	k.settle()
}

//export TF_IncNumDeferredOps
func TF_IncNumDeferredOps(p *C.TF_OpKernelContext) {
	defer guard(nil)
	k := enter(p)
	defer k.leave()
	k.pending++
}

//export TF_DecNumDeferredOps
func TF_DecNumDeferredOps(p *C.TF_OpKernelContext) {
	defer guard(nil)
	computations.get(p).settle()
}

//export TF_OpKernelContext_Failure
func TF_OpKernelContext_Failure(p *C.TF_OpKernelContext, cause *C.TF_Status) {
	defer guard(nil)
	k := enter(p)
	defer k.leave()
	k.note(errorOf(cause))
}
