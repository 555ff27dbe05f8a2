package main

// #include "kernel.h"
import "C"

import (
	"cmp"
	"sync"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// computation is the Go half of a TF_OpKernelContext: one run of a plugin's kernel, which any
// thread may work on. The two halves are reused together, and never freed.
type computation struct {
	*kernel.Context // nil between runs
	state           *kernelState
	self            *C.TF_OpKernelContext
	outputs         []*C.TF_Tensor // self's
	emitted         loan

	mu        sync.Mutex
	failure   error
	inPlace   []*C.rn_memory // by output: where the engine wants it, if that was lent
	loans     []*C.TF_Tensor
	variables *heldVariables

	pending int // what the node's end waits for: done, deferred ops and receives
	settled sync.Cond
}

var (
	computations table[*C.rn_computation, computation]
	completions  table[*C.TF_AsyncOpKernelDoneCallback, computation]

	idleComputations struct {
		sync.Mutex
		list []*computation
	}
)

func computationOf(p *C.TF_OpKernelContext) *computation {
	if p == nil || computations.get(p.owner).Context == nil {
		failf("the TF_OpKernelContext is NULL, or its kernel has ended")
	}
	return computations.get(p.owner)
}

func idleComputation() (k *computation) {
	idle := &idleComputations
	idle.Lock()
	defer idle.Unlock()
	if last := len(idle.list) - 1; last >= 0 {
		k, idle.list = idle.list[last], idle.list[:last]
		return k
	}
	k = &computation{self: &cArray[C.TF_OpKernelContext](1)[0]}
	k.self.owner, k.settled.L = computations.add(k), &k.mu
	return k
}

// begin describes a node to C.
func (k *computation) begin(state *kernelState, c *kernel.Context) {
	k.Context, k.state = c, state
	self, count := k.self, len(c.Outputs)
	if count > cap(k.outputs) {
		freeArray(k.outputs)
		C.free(unsafe.Pointer(self.output_types))
		k.outputs = cArray[*C.TF_Tensor](count)
		self.outputs, self.output_types = &k.outputs[0], &cArray[C.TF_DataType](count)[0]
	}
	k.outputs, self.num_inputs, self.num_outputs = k.outputs[:count], C.int(len(c.Inputs)), C.int(count)
	writeSome(self.output_types, self.num_outputs, c.OutTypes, func(dtype tensor.DType) C.TF_DataType { return C.TF_DataType(dtype) })
	for i, t := range c.Inputs[:min(len(c.Inputs), len(self.inputs))] {
		quick, content := &self.inputs[i], t.Bytes()
		if quick.present = len(content) > 0 && len(content) <= len(quick.bytes) && t.Rank() <= len(quick.dims); quick.present {
			quick.dtype, quick.size = C.TF_DataType(t.DType()), C.size_t(len(content))
			quick.rank = writeSome(&quick.dims[0], C.int(t.Rank()), t.Shape(), cInt64)
			copy(bytesAt(unsafe.Pointer(&quick.bytes), quick.size), content)
		}
	}
}

// run is a userop.Compute.
func (state *kernelState) run(c *kernel.Context) error {
	k := idleComputation()
	k.begin(state, c)
	if state.start == nil {
		C.rn_kernel_compute(state.compute, state.data, k.self)
	} else {
		k.pending++
		C.rn_kernel_start(state.start, state.data, k.self, completions.add(k))
	}
	err := k.end()
	idleComputations.Lock()
	defer idleComputations.Unlock()
	idleComputations.list = append(idleComputations.list, k)
	return err
}

// end waits for the kernel, even in a cancelled run, since the kernel is using the run's memory.
func (k *computation) end() (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.pending > 0 {
		k.settled.Wait()
	}
	if k.variables != nil {
		k.note(attempt(k.releaseVariables))
	}
	if err = k.failure; err == nil {
		err = attempt(k.emit)
	}
	C.rn_kernel_clear(k.self)
	for _, t := range k.loans {
		C.rn_tensor_recall(t)
	}
	k.Context, k.state, k.failure, k.inPlace, k.loans, k.emitted.tensor = nil, nil, nil, nil, k.loans[:0], tensor.Tensor{}
	return err
}

// emit gives the engine the outputs that are not yet in its memory.
func (k *computation) emit() {
	for i, memory := range k.inPlace {
		if memory != nil && !k.isInPlace(i) {
			k.leaveLentMemory()
			break
		}
	}
	for i, t := range k.outputs {
		if t != nil && !k.isInPlace(i) {
			check(userop.Emit(k.Context, i, k.emitted.view(t)))
		}
	}
}

func (k *computation) isInPlace(i int) bool {
	t := k.outputs[i]
	return k.inPlace != nil && t.memory == k.inPlace[i] &&
		tensor.DType(t.dtype) == k.OutTypes[i] && k.emitted.view(t).Shape().Equal(k.Outputs[i].Shape())
}

// leaveLentMemory copies the outputs, since one that was replaced is about to overwrite memory in which others may lie.
func (k *computation) leaveLentMemory() {
	for i, t := range k.outputs {
		if t != nil {
			k.setOutput(C.int(i), export(view(t)))
		}
	}
}

// enter locks a computation. The caller defers leave.
func enter(p *C.TF_OpKernelContext) *computation {
	k := computationOf(p)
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
	computationOf(p).settle()
}

//export TF_OpKernelContext_Failure
func TF_OpKernelContext_Failure(p *C.TF_OpKernelContext, cause *C.TF_Status) {
	defer guard(nil)
	k := enter(p)
	defer k.leave()
	k.note(errorOf(cause))
}
