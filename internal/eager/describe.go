package eager

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Describe checks op without running it, and returns its node, which has the types of the outputs.
func (c *Context) Describe(op *Op) (*opdef.Node, error) {
	k, err := c.prepare(op)
	if err != nil {
		return nil, err
	}
	return k.node, nil
}

// CheckKernel returns an error unless a type of device can run an op with these type attributes.
func CheckKernel(op, deviceType string, attrs map[string]*pb.AttrValue) error {
	def, known := opdef.Lookup(op), ops.Builtin().Lookup(op)
	if deviceType != host.Type || known == nil && !slices.Contains(engineOps(), op) {
		return status.Errorf(status.NotFound, "there is no %s kernel for op %q", deviceType, op)
	}
	for _, attr := range def.GetAttr() {
		value, allowed := attrs[attr.Name], attr.AllowedValues.GetList().GetType()
		if value == nil {
			value = attr.DefaultValue
		}
		if value == nil && attr.Type == "type" && len(allowed) > 0 {
			return status.Invalidf("the kernel of op %s depends on attribute %q", op, attr.Name)
		}
		types := value.GetList().GetType()
		if attr.Type == "type" && value != nil {
			types = []pb.DataType{value.GetType()}
		}
		for _, dtype := range types {
			chooses := known != nil && attr.Type == "type" && attr.Name == known.TypeAttr()
			if len(allowed) > 0 && !slices.Contains(allowed, dtype) || chooses && !ops.Builtin().Supports(op, tensor.DType(dtype)) {
				return status.Errorf(status.NotFound, "op %s has no kernel for %s=%v", op, attr.Name, tensor.DType(dtype))
			}
		}
	}
	return nil
}

// InferShapes applies an op's shape rule to what is known of its inputs. Type attributes may be left out.
func InferShapes(def *pb.OpDef, attrs map[string]*pb.AttrValue, inputs []kernel.Fact) ([]tensor.Partial, error) {
	filled := map[string]*pb.AttrValue{}
	maps.Copy(filled, attrs)
	for _, attr := range def.Attr {
		if attr.Type == "type" && attr.DefaultValue == nil && filled[attr.Name] == nil {
			filled[attr.Name] = &pb.AttrValue{Value: &pb.AttrValue_Type{Type: someType(attr)}}
		}
	}
	node, err := opdef.Bind(def, def.Name, filled)
	if err != nil {
		return nil, err
	}
	if len(inputs) != len(node.InTypes) {
		return nil, node.Blame(status.Invalidf("expected %d inputs, got %d", len(node.InTypes), len(inputs)))
	}
	for i, input := range inputs {
		// A rule may read a value as the node's type, or as any integers if that is one.
		if v := input.Value; v != nil && v.DType() != node.InTypes[i] && (!v.DType().IsInteger() || !node.InTypes[i].IsInteger()) {
			inputs[i].Value = nil
		}
	}
	if op := ops.Builtin().Lookup(def.Name); op != nil {
		if op.Sketch != nil {
			return kernel.Infer(node, op.Sketch, inputs)
		}
		return kernel.Infer(node, op.Shape, inputs)
	}
	return make([]tensor.Partial, len(node.OutTypes)), nil
}

func someType(attr *pb.OpDef_AttrDef) pb.DataType {
	if allowed := attr.AllowedValues.GetList().GetType(); len(allowed) > 0 {
		return allowed[0]
	}
	return pb.DataType(tensor.Float32)
}

// Interruptible reports whether an op may take long whatever its inputs' sizes: it runs functions, or waits.
func (c *Context) Interruptible(op string) bool {
	known := c.registry.Lookup(op)
	return known == nil || known.Blocks
}
