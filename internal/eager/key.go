package eager

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// appendAttrs appends bytes that tell these attributes from any others, and reports whether it could.
func appendAttrs(key []byte, def *pb.OpDef, attrs opdef.Values) ([]byte, bool) {
	for i, left := 0, len(attrs); left > 0 && i < len(def.Attr); i++ {
		value, given := attrs[def.Attr[i].Name]
		if !given {
			continue
		}
		left--
		var ok bool
		if key, ok = appendValue(appendInt(key, i), value); !ok {
			return key, false
		}
	}
	return key, true
}

func appendInt[T int | int64](key []byte, n T) []byte { return binary.AppendVarint(key, int64(n)) }

func appendFloat(key []byte, f float32) []byte {
	return binary.LittleEndian.AppendUint32(key, math.Float32bits(f))
}

func appendText[T string | []byte](key []byte, text T) []byte {
	return append(appendInt(key, len(text)), text...)
}

func appendBool(key []byte, b bool) []byte {
	if b {
		return append(key, 1)
	}
	return append(key, 0)
}

func appendInts[T ~int | ~int32 | ~int64](key []byte, values []T) []byte {
	key = appendInt(key, len(values))
	for _, v := range values {
		key = appendInt(key, int64(v))
	}
	return key
}

func appendShape(key []byte, shape tensor.Partial) []byte {
	return appendInts(appendBool(key, shape.Ranked), shape.Dims)
}

// appendValue starts each kind of value with a letter of its own.
func appendValue(key []byte, value any) ([]byte, bool) {
	switch v := value.(type) {
	case tensor.DType:
		return appendInt(append(key, 't'), int(v)), true
	case bool:
		return appendBool(append(key, 'b'), v), true
	case int:
		return appendInt(append(key, 'i'), v), true
	case int64:
		return appendInt(append(key, 'i'), v), true
	case float32:
		return appendFloat(append(key, 'f'), v), true
	case float64:
		return appendFloat(append(key, 'f'), float32(v)), true
	case string:
		return appendText(append(key, 's'), v), true
	case tensor.Partial:
		return appendShape(append(key, 'p'), v), true
	case []int:
		return appendInts(append(key, 'I'), v), true
	case []tensor.DType:
		return appendInts(append(key, 'T'), v), true
	case *pb.NameAttrList:
		if len(v.GetAttr()) == 0 {
			return appendText(append(key, 'n'), v.GetName()), true
		}
	case *pb.AttrValue:
		return appendProto(key, v)
	case *tensor.Tensor:
		return key, false
	}
	encoded, err := opdef.Values{"": value}.Encode()
	if err != nil {
		return key, false
	}
	return appendProto(key, encoded[""])
}

func appendProto(key []byte, value *pb.AttrValue) ([]byte, bool) {
	switch v := value.GetValue().(type) {
	case *pb.AttrValue_Type:
		return appendInt(append(key, 't'), int(v.Type)), true
	case *pb.AttrValue_B:
		return appendBool(append(key, 'b'), v.B), true
	case *pb.AttrValue_I:
		return appendInt(append(key, 'i'), v.I), true
	case *pb.AttrValue_F:
		return appendFloat(append(key, 'f'), v.F), true
	case *pb.AttrValue_S:
		return appendText(append(key, 's'), v.S), true
	case *pb.AttrValue_Tensor:
		return key, false
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(value)
	return appendText(append(key, 'w'), encoded), err == nil
}
