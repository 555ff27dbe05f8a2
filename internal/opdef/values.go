package opdef

import (
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Values is attributes written as Go values: int, int64, float32, float64, bool, string,
// tensor.DType, tensor.Partial, *tensor.Tensor, *pb.NameAttrList, *pb.AttrValue, and slices
// of int, float32, bool, string, tensor.DType, tensor.Partial and *pb.NameAttrList.
type Values map[string]any

// Encode returns the attributes in their wire form.
func (v Values) Encode() (map[string]*pb.AttrValue, error) {
	encoded := make(map[string]*pb.AttrValue, len(v))
	for name, value := range v {
		attr, err := encodeValue(value)
		if err != nil {
			return nil, status.Invalidf("attribute %q: %w", name, err)
		}
		encoded[name] = attr
	}
	return encoded, nil
}

func encodeValue(value any) (*pb.AttrValue, error) {
	attr := new(pb.AttrValue)
	switch v := value.(type) {
	case *pb.AttrValue:
		return v, nil
	case int:
		attr.Value = &pb.AttrValue_I{I: int64(v)}
	case int64:
		attr.Value = &pb.AttrValue_I{I: v}
	case float32:
		attr.Value = &pb.AttrValue_F{F: v}
	case float64:
		attr.Value = &pb.AttrValue_F{F: float32(v)}
	case bool:
		attr.Value = &pb.AttrValue_B{B: v}
	case string:
		attr.Value = &pb.AttrValue_S{S: []byte(v)}
	case tensor.DType:
		attr.Value = &pb.AttrValue_Type{Type: pb.DataType(v)}
	case tensor.Partial:
		attr.Value = &pb.AttrValue_Shape{Shape: v.Proto()}
	case *pb.NameAttrList:
		attr.Value = &pb.AttrValue_Func{Func: v}
	case *tensor.Tensor:
		proto, err := v.Proto()
		attr.Value = &pb.AttrValue_Tensor{Tensor: proto}
		return attr, err
	default:
		list, err := encodeList(value)
		attr.Value = &pb.AttrValue_List{List: list}
		return attr, err
	}
	return attr, nil
}

func encodeList(value any) (*pb.AttrValue_ListValue, error) {
	list := new(pb.AttrValue_ListValue)
	switch v := value.(type) {
	case []int:
		list.I = mapSlice(v, func(i int) int64 { return int64(i) })
	case []float32:
		list.F = v
	case []bool:
		list.B = v
	case []string:
		list.S = mapSlice(v, func(s string) []byte { return []byte(s) })
	case []tensor.DType:
		list.Type = mapSlice(v, func(d tensor.DType) pb.DataType { return pb.DataType(d) })
	case []tensor.Partial:
		list.Shape = mapSlice(v, tensor.Partial.Proto)
	case []*pb.NameAttrList:
		list.Func = v
	default:
		return nil, status.Invalidf("a %T cannot be an attribute", value)
	}
	return list, nil
}
