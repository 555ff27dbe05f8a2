package main

// #include "eager.h"
import "C"

import (
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// eagerOp is a TFE_Op.
type eagerOp struct {
	context   *eagerContext
	def       *pb.OpDef
	attrs     opdef.Values
	inputs    []*handle
	device    string
	canceller *eager.Canceller
	// args is the input arguments still to come. It is empty once a list has come piecemeal.
	args []*pb.OpDef_ArgDef

	names   cStrings
	scratch []*eager.Handle
}

var (
	eagerOps table[*C.TFE_Op, eagerOp]
	spareOps = sync.Pool{New: func() any { return &eagerOp{attrs: opdef.Values{}} }}
)

func (op *eagerOp) reset(def *pb.OpDef) {
	op.dropInputs()
	clear(op.attrs)
	op.def, op.args, op.device, op.canceller = def, def.GetInputArg(), "", nil
}

func (op *eagerOp) dropInputs() {
	for i, input := range op.inputs {
		op.inputs[i] = nil
		input.release()
	}
	op.inputs, op.args = op.inputs[:0], op.def.GetInputArg()
}

// set gives an attribute its value, unless it has one.
func (op *eagerOp) set(name string, value any) {
	if _, has := op.attrs[name]; !has && name != "" {
		op.attrs[name] = value
	}
}

func (op *eagerOp) addInput(input *handle) {
	op.inputs = append(op.inputs, input.retain())
	if len(op.args) == 0 {
		return
	}
	arg := op.args[0]
	if op.args = op.args[1:]; arg.NumberAttr != "" || arg.TypeListAttr != "" {
		op.args = nil
	} else {
		op.set(arg.TypeAttr, input.DType())
	}
}

func (op *eagerOp) addList(inputs []*handle) {
	if len(op.args) > 0 {
		arg, types := op.args[0], mapped(inputs, (*handle).DType)
		if arg.NumberAttr == "" && arg.TypeListAttr == "" {
			failf("input %q of %s is not a list", arg.Name, op.def.Name)
		}
		op.args = op.args[1:]
		op.set(arg.NumberAttr, len(inputs))
		op.set(arg.TypeListAttr, types)
		if len(types) > 0 {
			op.set(arg.TypeAttr, types[0])
		}
	}
	for _, input := range inputs {
		op.inputs = append(op.inputs, input.retain())
	}
}

func (op *eagerOp) setDevice(name string) {
	if name != "" && !strings.HasPrefix(name, "/") {
		failf("%q is not a device name, such as /device:CPU:0", name)
	}
	op.device = must(eager.ParseDeviceName(name)).String()
}

func (op *eagerOp) place() *eager.Device {
	if op.device == "" {
		return nil
	}
	device, err := op.context.Device(op.device)
	if !op.context.softPlacement.Load() {
		check(err)
	}
	return device
}

// execute runs the op and drops its inputs. The outputs are valid until its next use.
func (op *eagerOp) execute(room int) []*eager.Handle {
	defer op.dropInputs()
	op.scratch = op.scratch[:0]
	for _, input := range op.inputs {
		op.scratch = append(op.scratch, input.current())
	}
	inputs := slices.Clip(op.scratch)
	defer clear(inputs)
	if op.def.Name == "VarHandleOp" {
		op.shareUnnamed()
	}
	c := op.context
	call := eager.Op{Name: op.def.Name, Attrs: op.attrs, Inputs: inputs, Device: op.place(), Executor: c.executor()}
	if room < len(op.def.OutputArg) || slices.ContainsFunc(op.def.OutputArg, isListArg) {
		if count := len(must(c.Describe(&call)).OutTypes); count > room {
			failf("%s has %d outputs, but there is room for %d", op.def.Name, count, room)
		}
	}
	ctx := background
	if op.canceller != nil && c.Interruptible(call.Name) {
		ctx = op.canceller.Context()
	}
	all, _, err := c.Execute(ctx, &call, op.scratch)
	check(err)
	if len(all) > cap(op.scratch) {
		clear(all[:len(inputs)])
	}
	op.scratch = all
	device := must(c.Place(&call))
	op.device = device.Name
	c.note(call.Name, device)
	return all[len(inputs):]
}

// shareUnnamed makes all variables without a name one, as they are in TensorFlow.
func (op *eagerOp) shareUnnamed() {
	if name := op.attrs["shared_name"]; name == nil || len(attrOf(name).GetS()) == 0 {
		op.attrs["shared_name"] = op.def.Name
	}
}

func isListArg(arg *pb.OpDef_ArgDef) bool { return arg.NumberAttr != "" || arg.TypeListAttr != "" }

// length returns the number of tensors in one of args.
func (op *eagerOp) length(args []*pb.OpDef_ArgDef, name string) C.int {
	attrs, length := op.encodedAttrs(), -1
	for _, arg := range args {
		count, sizer := 1, arg.NumberAttr+arg.TypeListAttr
		if value := attrs[sizer]; isListArg(arg) && value == nil {
			check(status.Errorf(status.NotFound, "%s does not have attribute %q yet", op.def.Name, sizer))
		} else if isListArg(arg) {
			count = tensor.ToInt(value.GetI()) + len(value.GetList().GetType())
		}
		if arg.Name == name {
			length = count
		}
	}
	if length < 0 {
		failf("%s has no such argument as %q", op.def.Name, name)
	}
	return C.int(length)
}

//export TFE_NewOp
func TFE_NewOp(p *C.TFE_Context, name *C.const_char, s *C.TF_Status) *C.TFE_Op {
	defer guard(s)
	return newOp(eagerContexts.get(p), name)
}

func newOp(c *eagerContext, name *C.char) *C.TFE_Op {
	def := must(c.Signature(peek(name)))
	op := spareOps.Get().(*eagerOp)
	op.context, op.def, op.args = c, def, def.InputArg
	return eagerOps.add(op)
}

//export TFE_DeleteOp
func TFE_DeleteOp(p *C.TFE_Op) {
	defer guard(nil)
	if op := eagerOps.remove(p); op != nil {
		op.reset(nil)
		op.context = nil
		op.names.free()
		spareOps.Put(op)
	}
}

//export TFE_OpReset
func TFE_OpReset(p *C.TFE_Op, name, device *C.const_char, s *C.TF_Status) {
	defer guard(s)
	op := eagerOps.get(p)
	op.reset(must(op.context.Signature(peek(name))))
	op.setDevice(goString(device))
}

//export TFE_OpGetName
func TFE_OpGetName(p *C.const_TFE_Op, s *C.TF_Status) *C.const_char {
	defer guard(s)
	op := eagerOps.get(p)
	return op.names.get(op.def.Name)
}

//export TFE_OpGetContext
func TFE_OpGetContext(op *C.const_TFE_Op, s *C.TF_Status) *C.TFE_Context {
	defer guard(s)
	return eagerOps.get(op).context.self
}

//export TFE_OpSetDevice
func TFE_OpSetDevice(op *C.TFE_Op, name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	eagerOps.get(op).setDevice(goString(name))
}

//export TFE_OpGetDevice
func TFE_OpGetDevice(p *C.const_TFE_Op, s *C.TF_Status) *C.const_char {
	defer guard(s)
	op := eagerOps.get(p)
	return op.names.get(op.device)
}

//export TFE_OpAddInput
func TFE_OpAddInput(op *C.TFE_Op, input *C.TFE_TensorHandle, s *C.TF_Status) {
	defer guard(s)
	eagerOps.get(op).addInput(handles.get(input))
}

//export TFE_OpAddInputList
func TFE_OpAddInputList(op *C.TFE_Op, inputs **C.TFE_TensorHandle, count C.int, s *C.TF_Status) {
	defer guard(s)
	eagerOps.get(op).addList(mapped(items(inputs, count), handles.get))
}

//export TFE_OpGetFlatInputCount
func TFE_OpGetFlatInputCount(op *C.const_TFE_Op, s *C.TF_Status) C.int {
	defer guard(s)
	return C.int(len(eagerOps.get(op).inputs))
}

//export TFE_OpGetFlatInput
func TFE_OpGetFlatInput(p *C.const_TFE_Op, index C.int, s *C.TF_Status) *C.TFE_TensorHandle {
	defer guard(s)
	op := eagerOps.get(p)
	if index < 0 || int(index) >= len(op.inputs) {
		check(status.Errorf(status.OutOfRange, "%s has no input %d", op.def.Name, int(index)))
	}
	return op.inputs[index].self
}

//export TFE_OpGetInputLength
func TFE_OpGetInputLength(p *C.TFE_Op, name *C.const_char, s *C.TF_Status) (length C.int) {
	defer guard(s)
	length = -1
	op := eagerOps.get(p)
	return op.length(op.def.InputArg, peek(name))
}

//export TFE_OpGetOutputLength
func TFE_OpGetOutputLength(p *C.TFE_Op, name *C.const_char, s *C.TF_Status) (length C.int) {
	defer guard(s)
	length = -1
	op := eagerOps.get(p)
	return op.length(op.def.OutputArg, peek(name))
}

//export TFE_Execute
func TFE_Execute(op *C.TFE_Op, results **C.TFE_TensorHandle, count *C.int, s *C.TF_Status) {
	defer guard(s)
	room := items(results, items(count, 1)[0])
	if divert(op, room, count) {
		return
	}
	outputs := eagerOps.get(op).execute(len(room))
	for i, output := range outputs {
		room[i], outputs[i] = newHandle(output), nil
	}
	*count = C.int(len(outputs))
}
