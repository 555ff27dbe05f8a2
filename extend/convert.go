package extend

import (
	"errors"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/handoff"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// Attrs is every attribute of one use of an op, defaults included, and must not be changed.
// It has the types of [tf.OpSpec]: int64, float32, bool, string, [tf.DataType], [tf.Shape],
// [*tf.Tensor], the name of a function, or a slice of one of those.
type Attrs map[string]any

func attrsOf(n *kernel.Node) (Attrs, error) {
	attrs := make(Attrs, len(n.Def.Attr))
	var failure error
	dtype := func(t pb.DataType) tf.DataType { return tf.DataType(t) }
	decode := func(encoded *pb.TensorProto) *tf.Tensor {
		value, err := tensor.FromProto(encoded)
		failure = errors.Join(failure, err)
		return (*tf.Tensor)(binding.NewTensor(value))
	}
	for _, def := range n.Def.Attr {
		value := n.Attr.Value(def.Name)
		switch name, list := def.Name, value.GetList(); def.Type {
		case "int":
			attrs[name] = value.GetI()
		case "float":
			attrs[name] = value.GetF()
		case "bool":
			attrs[name] = value.GetB()
		case "string":
			attrs[name] = string(value.GetS())
		case "type":
			attrs[name] = dtype(value.GetType())
		case "shape":
			attrs[name] = shapeOf(n.Attr.Shape(name))
		case "tensor":
			attrs[name] = decode(value.GetTensor())
		case "func":
			attrs[name] = value.GetFunc().GetName()
		case "list(int)":
			attrs[name] = append([]int64(nil), list.GetI()...)
		case "list(float)":
			attrs[name] = append([]float32(nil), list.GetF()...)
		case "list(bool)":
			attrs[name] = append([]bool(nil), list.GetB()...)
		case "list(string)":
			attrs[name] = n.Attr.Strings(name)
		case "list(type)":
			attrs[name] = binding.Map(list.GetType(), dtype)
		case "list(shape)":
			attrs[name] = binding.Map(n.Attr.Shapes(name), shapeOf)
		case "list(tensor)":
			attrs[name] = binding.Map(list.GetTensor(), decode)
		case "list(func)":
			attrs[name] = binding.Map(list.GetFunc(), (*pb.NameAttrList).GetName)
		}
	}
	return attrs, failure
}

func shapeOf(shape tensor.Partial) tf.Shape {
	if !shape.Ranked {
		return tf.Shape{}
	}
	return tf.MakeShape(binding.Sizes(shape.Dims)...)
}

func wrapTensor(t *tensor.Tensor) *runnel.Tensor { return handoff.WrapTensor(t).(*runnel.Tensor) }

func openTensor(t *runnel.Tensor) (*tensor.Tensor, error) { return handoff.OpenTensor(t) }

// coded gives a user's error the public code that it wraps, or else fallback.
func coded(err error, fallback status.Code) error {
	if code, ok := errors.AsType[runnel.Code](err); ok {
		fallback = status.Code(code)
	} else if failure, ok := errors.AsType[*runnel.Error](err); ok {
		fallback = status.Code(failure.Code)
	}
	if fallback == status.OK {
		fallback = status.Unknown
	}
	return status.Errorf(fallback, "%w", err)
}
