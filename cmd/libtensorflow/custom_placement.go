package main

// #include "custom_device.h"
import "C"

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// anyCustomDevice spares the programs that have none a look at each op's inputs.
var anyCustomDevice atomic.Bool

// divert gives an op to a custom device, if it belongs on one, and reports whether it did. The
// device sees the caller's own op, unchecked, with the caller's handles and choice of device.
func divert(p *C.TFE_Op, room []*C.TFE_TensorHandle, count *C.int) bool {
	if !anyCustomDevice.Load() {
		return false
	}
	op := eagerOps.get(p)
	if d := op.customPlace(p); d != nil {
		*count = C.int(d.execute(p, room))
		return true
	}
	for i, input := range op.inputs {
		if d := input.customDevice(); d != nil {
			op.inputs[i] = handles.get(d.copyOut(input.self, cmp.Or(op.device, op.context.Devices()[0].Name)))
			input.release()
		}
	}
	return false
}

func (h *handle) customDevice() *customDevice {
	d, _ := h.Device().Custom().(*customDevice)
	return d
}

// customPlace returns the custom device that is to run the op, or nil. The device that holds inputs
// has the first word, then the first resource, then the op.
func (op *eagerOp) customPlace(p *C.TFE_Op) *customDevice {
	var named, holder *customDevice
	if op.device != "" {
		if device := op.context.customNamed(op.device); device != nil {
			named = device.Custom().(*customDevice)
		}
	}
	for _, input := range op.inputs {
		d := input.customDevice()
		if d != nil && holder != nil && d != holder {
			failf("the inputs of %s are on two custom devices, %s and %s", op.def.Name, holder.name, d.name)
		}
		holder = cmp.Or(holder, d)
	}
	if holder == nil {
		return named
	}
	pins := op.device == ""
	if i := slices.IndexFunc(op.inputs, func(h *handle) bool { return h.DType() == tensor.Resource }); i >= 0 {
		pins = op.inputs[i].customDevice() != nil
	}
	if ask := holder.methods.shall_pin_to_this_device; ask != nil {
		var answer C.bool
		if callback(func(s *C.TF_Status) { answer = C.rn_device_pins(ask, p, s) }) == nil {
			pins = bool(answer)
		}
	}
	if pins {
		return holder
	}
	return named
}
