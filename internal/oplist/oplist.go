// Package oplist describes ops and kernels in the forms from which language bindings are generated.
package oplist

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// All returns the signature of every op, with or without a kernel, sorted by name.
func All() *pb.OpList {
	list := new(pb.OpList)
	for _, name := range opdef.Names() {
		list.Op = append(list.Op, opdef.Lookup(name))
	}
	return list
}

// Find returns an op's signature, or a NotFound error.
func Find(op string) (*pb.OpDef, error) {
	if def := opdef.Lookup(op); def != nil {
		return def, nil
	}
	return nil, status.Errorf(status.NotFound, "there is no op named %q", op)
}

// NumberAttr returns the name of the attribute that gives the length of one of an op's input lists.
func NumberAttr(op string, input int) (string, error) {
	def, err := Find(op)
	switch {
	case err != nil:
		return "", err
	case input < 0 || input >= len(def.InputArg):
		return "", status.Invalidf("op %s has no input %d", op, input)
	case def.InputArg[input].NumberAttr == "":
		return "", status.Errorf(status.NotFound, "input %d of op %s is not a list of one type", input, op)
	}
	return def.InputArg[input].NumberAttr, nil
}

// Kernels lists the kernels of some ops: one for each type that can be run, or one in all if the op has no type.
func Kernels(registry *kernel.Registry, ops ...string) *pb.KernelList {
	list := new(pb.KernelList)
	for _, name := range ops {
		op, def := registry.Lookup(name), opdef.Lookup(name)
		list.Kernel = append(list.Kernel, userop.Kernels(name)...)
		if !registry.Builtin(name) || def == nil {
			continue
		}
		i := slices.IndexFunc(def.Attr, func(a *pb.OpDef_AttrDef) bool { return a.Name == op.TypeAttr() && a.Type == "type" })
		if i < 0 {
			list.Kernel = append(list.Kernel, &pb.KernelDef{Op: name, DeviceType: "CPU"})
			continue
		}
		allowed := def.Attr[i].GetAllowedValues().GetList().GetType()
		for _, dtype := range tensor.DTypes() {
			if registry.Supports(name, dtype) && (len(allowed) == 0 || slices.Contains(allowed, pb.DataType(dtype))) {
				only := &pb.AttrValue{Value: &pb.AttrValue_List{List: &pb.AttrValue_ListValue{Type: []pb.DataType{pb.DataType(dtype)}}}}
				list.Kernel = append(list.Kernel, &pb.KernelDef{
					Op: name, DeviceType: "CPU", Constraint: []*pb.KernelDef_AttrConstraint{{Name: op.TypeAttr(), AllowedValues: only}},
				})
			}
		}
	}
	return list
}
