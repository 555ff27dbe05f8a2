package tensorflow

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Attr returns an attribute, or its default, as one of the types that [OpSpec] takes.
// An empty list is a nil slice.
func (op *Operation) Attr(name string) (any, error) {
	bound := op.open().Bound()
	if bound == nil || !bound.Attr.Has(name) {
		return nil, binding.Error(status.Invalidf("operation %q has no attribute %q", op.Name(), name))
	}
	if given, ok := op.open().Given(name).(*tensor.Tensor); ok {
		return wrapTensor(given), nil
	}
	value, err := decodeAttr(bound, name)
	if err != nil {
		return nil, binding.Error(bound.Blame(status.Invalidf("attribute %q: %w", name, err)))
	}
	return value, nil
}

func decodeAttr(node *opdef.Node, name string) (any, error) {
	switch v := node.Attr.Value(name).GetValue().(type) {
	case *pb.AttrValue_S:
		return string(v.S), nil
	case *pb.AttrValue_I:
		return v.I, nil
	case *pb.AttrValue_F:
		return v.F, nil
	case *pb.AttrValue_B:
		return v.B, nil
	case *pb.AttrValue_Type:
		return DataType(v.Type), nil
	case *pb.AttrValue_Shape:
		return decodeShape(v.Shape), nil
	case *pb.AttrValue_Tensor:
		return decodeTensor(v.Tensor)
	case *pb.AttrValue_Func:
		return v.Func.GetName(), nil
	case *pb.AttrValue_Placeholder:
		return nil, status.Invalidf("it is a placeholder for %q", v.Placeholder)
	}
	declared := ""
	for _, attr := range node.Def.GetAttr() {
		if attr.Name == name {
			declared = attr.Type
		}
	}
	return decodeList(node.Attr.Value(name).GetList(), declared)
}

// decodeList needs the type that the op declares only for an empty list.
func decodeList(list *pb.AttrValue_ListValue, declared string) (any, error) {
	switch {
	case len(list.GetS()) > 0 || declared == "list(string)":
		return binding.Map(list.GetS(), func(s []byte) string { return string(s) }), nil
	case len(list.GetF()) > 0 || declared == "list(float)":
		return cloneOrNil(list.GetF()), nil
	case len(list.GetB()) > 0 || declared == "list(bool)":
		return cloneOrNil(list.GetB()), nil
	case len(list.GetType()) > 0 || declared == "list(type)":
		return binding.Map(list.GetType(), func(dtype pb.DataType) DataType { return DataType(dtype) }), nil
	case len(list.GetShape()) > 0 || declared == "list(shape)":
		return binding.Map(list.GetShape(), decodeShape), nil
	case len(list.GetFunc()) > 0 || declared == "list(func)":
		return binding.Map(list.GetFunc(), (*pb.NameAttrList).GetName), nil
	case len(list.GetTensor()) > 0 || declared == "list(tensor)":
		var tensors []*Tensor
		for _, encoded := range list.GetTensor() {
			t, err := decodeTensor(encoded)
			if err != nil {
				return nil, err
			}
			tensors = append(tensors, t)
		}
		return tensors, nil
	}
	return cloneOrNil(list.GetI()), nil
}

func cloneOrNil[T any](values []T) []T { return slices.AppendSeq([]T(nil), slices.Values(values)) }

func decodeShape(shape *pb.TensorShapeProto) Shape { return shapeOf(tensor.PartialFromProto(shape)) }

func decodeTensor(encoded *pb.TensorProto) (*Tensor, error) {
	t, err := tensor.FromProto(encoded)
	if err != nil {
		return nil, err
	}
	return wrapTensor(t), nil
}
