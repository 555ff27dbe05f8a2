package main

// #include "custom_device.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/parallel"
)

// parallelInfo is what AllocateParallelDevice was given. The context comes only with the first use.
type parallelInfo struct {
	self       atomic.Pointer[uint]
	name       string
	underlying []string
	device     atomic.Pointer[parallel.Device]
}

var parallels table[*C.rn_parallel, parallelInfo]

func parallelOf(c *C.TFE_Context, p unsafe.Pointer) (*parallel.Device, *eager.Device) {
	context, info := eagerContexts.get(c), parallels.get((*C.rn_parallel)(p))
	place := context.customNamed(info.name)
	if place == nil {
		failf("parallel device %s was registered under another name", info.name)
	}
	if info.device.Load() == nil {
		if info.liesOn(info, context, map[*parallelInfo]bool{}) {
			failf("parallel device %s cannot lie on itself", info.name)
		}
		info.device.Store(must(parallel.New(context.Context, info.name, info.underlying)))
	}
	return info.device.Load(), place
}

// liesOn reports whether target is under the device, at any depth. Ops would then pass round and round.
func (info *parallelInfo) liesOn(target *parallelInfo, c *eagerContext, seen map[*parallelInfo]bool) bool {
	seen[info] = true
	for _, name := range info.underlying {
		device, err := c.Device(name)
		if err != nil {
			continue
		}
		custom, isCustom := device.Custom().(*customDevice)
		for _, lower := range parallels.all() {
			if isCustom && custom.info != nil && custom.info == unsafe.Pointer(lower.self.Load()) && (lower == target || !seen[lower] && lower.liesOn(target, c, seen)) {
				return true
			}
		}
	}
	return false
}

//export parallelNew
func parallelNew(name *C.const_char, underlying *C.const_string, count C.int) unsafe.Pointer {
	defer guard(nil)
	info := &parallelInfo{name: goString(name), underlying: goStrings(underlying, count)}
	info.self.Store(cellOf(parallels.add(info)))
	return unsafe.Pointer(info.self.Load())
}

//export parallelDelete
func parallelDelete(info unsafe.Pointer) {
	defer guard(nil)
	parallels.remove((*C.rn_parallel)(info))
}

//export parallelCopyIn
func parallelCopyIn(c *C.TFE_Context, h *C.TFE_TensorHandle, s *C.TF_Status, info unsafe.Pointer) *C.TFE_TensorHandle {
	defer guard(s)
	device, place := parallelOf(c, info)
	value := handles.get(h).current()
	if value.Device() == place {
		return showHandle(value)
	}
	return newHandle(must(device.CopyIn(value)))
}

//export parallelCopyOut
func parallelCopyOut(c *C.TFE_Context, h *C.TFE_TensorHandle, target *C.const_char, s *C.TF_Status, info unsafe.Pointer) *C.TFE_TensorHandle {
	defer guard(s)
	device, _ := parallelOf(c, info)
	return newHandle(must(device.CopyOut(handles.get(h).Handle, must(eagerContexts.get(c).Device(goString(target))))))
}

//export parallelPack
func parallelPack(c *C.TFE_Context, parts **C.TFE_TensorHandle, count C.int, s *C.TF_Status, info unsafe.Pointer) *C.TFE_TensorHandle {
	defer guard(s)
	device, _ := parallelOf(c, info)
	return newHandle(must(device.Pack(mapped(mapped(items(parts, count), handles.get), (*handle).current))))
}

//export parallelExecute
func parallelExecute(p *C.const_TFE_Op, count *C.int, results **C.TFE_TensorHandle, s *C.TF_Status, info unsafe.Pointer) {
	defer guard(s)
	op, room := eagerOps.get(p), items(results, *place(count))
	device, self := parallelOf(op.context.self, info)
	call := &eager.Op{Name: op.def.Name, Attrs: op.attrs, Inputs: mapped(op.inputs, (*handle).current), Device: self, Executor: op.context.executor()}
	if needed := len(must(op.context.Describe(call)).OutTypes); needed > len(room) {
		failf("%s has %d outputs, but there is room for %d", call.Name, needed, len(room))
	}
	ctx := background
	if op.canceller != nil {
		ctx = op.canceller.Context()
	}
	*count = writeSome(results, *count, must(device.Execute(ctx, call)), newHandle)
}
