package remote

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// unpackArguments returns a function that also takes the parts of its packed inputs, in the order of
// member.unpack. A node gets the part on the device that it asks for. One that asks for none gets
// the parts stacked or, if they are resources, the one on the call's device.
func (m *member) unpackArguments(original *pb.FunctionDef, inputs []*eager.Handle, home string) (*pb.FunctionDef, error) {
	if len(original.Signature.InputArg) != len(inputs) {
		return nil, status.Errorf(status.Unimplemented, "a function with list arguments cannot take a packed handle")
	}
	function := proto.CloneOf(original)
	for i, input := range inputs {
		if input.Parts() == nil {
			continue
		}
		arg := function.Signature.InputArg[i].Name
		stack := &pb.NodeDef{Name: arg + "/stacked", Op: "Pack"}
		stack.Attr, _ = opdef.Values{"N": len(input.Parts()), "T": input.DType()}.Encode() // such values always encode
		for k := range input.Parts() {
			stack.Input = append(stack.Input, fmt.Sprintf("%s_part_%d", arg, k))
			function.Signature.InputArg = append(function.Signature.InputArg, &pb.OpDef_ArgDef{Name: stack.Input[k], Type: pb.DataType(input.DType())})
		}
		for _, node := range function.NodeDef {
			for j, name := range node.Input {
				if name != arg {
					continue
				}
				switch k := m.partOn(input, node.Device, home); {
				case k >= 0:
					node.Input[j] = stack.Input[k]
				case input.DType() != tensor.Resource:
					node.Input[j] = stack.Name + ":output:0"
				default:
					return nil, status.Invalidf("no part of packed input %q is on the device of node %q", arg, node.Name)
				}
			}
		}
		function.NodeDef = append(function.NodeDef, stack)
	}
	return function, nil
}

// partOn returns the index of the part for a node that asks for a device, or -1.
func (m *member) partOn(packed *eager.Handle, device, home string) int {
	switch {
	case len(packed.Parts()) == 1:
		return 0
	case device == "" && packed.DType() != tensor.Resource:
		return -1
	case device == "":
		device = home
	}
	wanted, err := devicename.Parse(device)
	return slices.IndexFunc(packed.Parts(), func(part *eager.Handle) bool {
		name := part.Device().Name
		if part.Device().Task() == nil {
			name = fmt.Sprintf("%v/device:CPU:%d", m.self, part.Device().Index)
		}
		have, _ := devicename.Parse(name) // a device's own name is sound
		return err == nil && wanted.Admits(have)
	})
}
