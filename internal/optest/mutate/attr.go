package mutate

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Attr returns a plain value for an attribute, or nil for a kind that is not made, such as a function.
func (s *Source) Attr(def *pb.OpDef_AttrDef) *pb.AttrValue {
	count := max(int(def.Minimum), Pick(s, 0, 1, 1, 1, 2, 4, 4, 5))
	if def.Type == "list(type)" {
		count = max(int(def.Minimum), Pick(s, 0, 1, 1, 2))
	}
	dtype := func() tensor.DType {
		if allowed := def.AllowedValues.GetList().GetType(); len(allowed) > 0 && (s.OneIn(2) || !slices.Contains(allowed, pb.DataType_DT_FLOAT)) {
			return tensor.DType(Pick(s, allowed...))
		} else if len(allowed) > 0 {
			return tensor.Float32
		}
		return s.Type()
	}
	text := func() string {
		if allowed := def.AllowedValues.GetList().GetS(); len(allowed) > 0 {
			return string(Pick(s, allowed...))
		}
		return s.Text("")
	}
	partial := func() tensor.Partial { return tensor.Partial{Dims: s.Shape(), Ranked: !s.OneIn(4)} }
	values := opdef.Values{}
	switch def.Type {
	case "int":
		values[""] = max(int64(s.Small()), def.Minimum)
	case "float":
		values[""] = s.Float64()
	case "bool":
		values[""] = s.OneIn(2)
	case "string":
		values[""] = text()
	case "type":
		values[""] = dtype()
	case "shape":
		values[""] = partial()
	case "tensor":
		values[""] = s.Tensor(Pick(s, tensor.Float32, tensor.Int64), s.Shape())
	case "list(int)":
		values[""] = slices.Repeat([]int{1}, count)
	case "list(float)":
		values[""] = several(count, s.Float32)
	case "list(bool)":
		values[""] = make([]bool, count)
	case "list(string)":
		values[""] = several(count, text)
	case "list(type)":
		values[""] = several(count, dtype)
	case "list(shape)":
		values[""] = several(count, partial)
	}
	encoded, _ := values.Encode() // these kinds always encode
	return encoded[""]
}

func several[T any](count int, next func() T) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = next()
	}
	return values
}

// AlterAttr returns another value of an attribute's kind.
func (s *Source) AlterAttr(def *pb.OpDef_AttrDef, old *pb.AttrValue) *pb.AttrValue {
	if old == nil || s.OneIn(4) || def.AllowedValues != nil || strings.Contains(def.Type, "type") {
		if fresh := s.Attr(def); fresh != nil {
			return fresh
		}
		return old
	}
	value := proto.CloneOf(old)
	switch v := value.Value.(type) {
	case *pb.AttrValue_I:
		v.I = s.Int()
	case *pb.AttrValue_F:
		v.F = float32(s.Float())
	case *pb.AttrValue_B:
		v.B = !v.B
	case *pb.AttrValue_S:
		v.S = []byte(s.Text(string(v.S)))
	case *pb.AttrValue_Shape:
		v.Shape = s.alterShape(v.Shape)
	case *pb.AttrValue_Tensor:
		v.Tensor = s.alterProto(v.Tensor)
	case *pb.AttrValue_List:
		v.List.I = alterList(s, v.List.I, func(int64) int64 { return s.Int() })
		v.List.F = alterList(s, v.List.F, func(float32) float32 { return float32(s.Float()) })
		v.List.S = alterList(s, v.List.S, func(text []byte) []byte { return []byte(s.Text(string(text))) })
		v.List.Shape = alterList(s, v.List.Shape, s.alterShape)
	}
	return value
}

func alterList[T any](s *Source, list []T, alter func(T) T) []T {
	switch choice := s.IntN(10); {
	case len(list) == 0:
	case choice == 0:
		return list[1:]
	case choice == 1:
		return append(list, list[0])
	default:
		i := s.IntN(len(list))
		if list[i] = alter(list[i]); i+1 < len(list) && s.OneIn(2) {
			list[i+1] = list[i] // as height and width
		}
	}
	return list
}

func (s *Source) alterShape(shape *pb.TensorShapeProto) *pb.TensorShapeProto {
	shape = tensor.Ranked(s.Reshape(tensor.PartialFromProto(shape).Dims)...).Proto()
	if len(shape.Dim) > 0 && s.OneIn(4) {
		Pick(s, shape.Dim...).Size = Pick(s, -1, s.Int())
	}
	return shape
}

func (s *Source) alterProto(message *pb.TensorProto) *pb.TensorProto {
	if s.OneIn(5) { // a list that is too short fills any shape
		return &pb.TensorProto{Dtype: message.GetDtype(), TensorShape: s.alterShape(message.GetTensorShape()), IntVal: []int32{1}, FloatVal: []float32{1}}
	}
	return edit(message, s.Alter)
}

// edit changes the tensor in a message, if it is a small and sound one.
func edit(message *pb.TensorProto, change func(*tensor.Tensor) *tensor.Tensor) *pb.TensorProto {
	if tensor.PartialFromProto(message.GetTensorShape()).Dims.Len() > maxLen() {
		return message
	}
	if t, err := tensor.FromProto(message); err == nil {
		if changed, err := change(t).Proto(); err == nil {
			return changed
		}
	}
	return message
}
