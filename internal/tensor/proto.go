package tensor

import (
	"encoding/binary"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// PartialFromProto converts a shape. Any negative size becomes Unknown.
func PartialFromProto(proto *pb.TensorShapeProto) Partial {
	if proto.GetUnknownRank() {
		return Partial{}
	}
	dims := make(Shape, len(proto.GetDim()))
	for i, dim := range proto.GetDim() {
		dims[i] = max(ToInt(dim.GetSize()), Unknown)
	}
	return Ranked(dims...)
}

// Proto converts a shape.
func (p Partial) Proto() *pb.TensorShapeProto {
	proto := &pb.TensorShapeProto{UnknownRank: !p.Ranked}
	for _, d := range p.Dims {
		proto.Dim = append(proto.Dim, &pb.TensorShapeProto_Dim{Size: int64(max(d, Unknown))})
	}
	return proto
}

// FromProto decodes a tensor, which may share the proto's memory.
// A list with too few values is padded with its last, or with zeros if it is empty.
func FromProto(proto *pb.TensorProto) (*Tensor, error) {
	dtype, shape := DType(proto.GetDtype()), PartialFromProto(proto.GetTensorShape())
	if !shape.Known() {
		return nil, status.Invalidf("a tensor's shape must be fully known, not %v", shape)
	}
	content := proto.GetTensorContent()
	if len(content) > 0 && dtype.Size() > 0 {
		return FromBytes(dtype, shape.Dims, content)
	}
	t, err := New(dtype, shape.Dims)
	if err != nil {
		return nil, err
	}
	switch {
	case dtype == String && len(content) > 0:
		return t, decodeStrings(Data[string](t), content)
	case dtype.Storage() == Variant && t.count > 0:
		return nil, status.Errorf(status.Unimplemented, "a serialized %v tensor cannot be decoded", dtype)
	}
	fillFromLists(t, proto)
	if t.TextBytes() > MaxBytes() { // they share one string now, but the copies that ops make would not
		return nil, limits.Memory.Exceeded(MaxBytes(), "the text of a tensor of shape "+shape.String())
	}
	return t, nil
}

func fillFromLists(t *Tensor, proto *pb.TensorProto) {
	switch t.dtype.Storage() {
	case Float32:
		fill(Data[float32](t), proto.FloatVal)
	case Float64:
		fill(Data[float64](t), proto.DoubleVal)
	case Int32:
		fill(Data[int32](t), proto.IntVal)
	case Int64:
		fill(Data[int64](t), proto.Int64Val)
	case Uint32:
		fill(Data[uint32](t), proto.Uint32Val)
	case Uint64:
		fill(Data[uint64](t), proto.Uint64Val)
	case Bool:
		fill(Data[bool](t), proto.BoolVal)
	case Int8, Uint8:
		fill(Raw[uint8](t), truncate[uint8](proto.IntVal))
	case Int16, Uint16:
		fill(Raw[uint16](t), truncate[uint16](proto.IntVal))
	case Float16, BFloat16:
		fill(Raw[uint16](t), truncate[uint16](proto.HalfVal))
	case Complex64:
		fill(Data[complex64](t), pairs[complex64](proto.ScomplexVal))
	case Complex128:
		fill(Data[complex128](t), pairs[complex128](proto.DcomplexVal))
	case String:
		values := make([]string, len(proto.StringVal))
		for i, value := range proto.StringVal {
			values[i] = string(value)
		}
		fill(Data[string](t), values)
	}
}

func fill[T any](dst, values []T) {
	if len(values) == 0 {
		return
	}
	for i := copy(dst, values); i < len(dst); i++ {
		dst[i] = values[len(values)-1]
	}
}

func truncate[T Unsigned](values []int32) []T {
	narrow := make([]T, len(values))
	for i, v := range values {
		narrow[i] = T(v)
	}
	return narrow
}

// pairs views alternating real and imaginary parts as complex numbers of the same precision.
func pairs[C Complex, F Float](parts []F) []C {
	if len(parts) < 2 {
		return nil
	}
	return unsafe.Slice((*C)(unsafe.Pointer(&parts[0])), len(parts)/2)
}

// decodeStrings reads the raw form of strings: every length as a varint, then all the bytes.
func decodeStrings(dst []string, content []byte) error {
	lengths := make([]uint64, len(dst))
	for i := range lengths {
		length, width := binary.Uvarint(content)
		if width <= 0 {
			return status.Invalidf("a string tensor's content ends at length %d of %d", i, len(dst))
		}
		lengths[i], content = length, content[width:]
	}
	text := string(content)
	for i, length := range lengths {
		if length > uint64(len(text)) {
			return status.Invalidf("a string tensor's content ends in element %d of %d", i, len(dst))
		}
		dst[i], text = text[:length], text[length:]
	}
	if text != "" {
		return status.Invalidf("a string tensor's content has %d bytes too many", len(text))
	}
	return nil
}

// Proto encodes t: strings in their list and numbers raw, sharing t's memory.
func (t *Tensor) Proto() (*pb.TensorProto, error) {
	proto := &pb.TensorProto{Dtype: pb.DataType(t.dtype), TensorShape: Ranked(t.shape...).Proto()}
	switch t.dtype.Storage() {
	case String:
		const headerBytes = 32                                                                          // of a slice, and the least that one allocates
		if err := limits.Reserve(AddDims(headerBytes*t.count, MulDims(3, t.TextBytes()))); err != nil { // the caller will encode it
			return nil, err
		}
		proto.StringVal = make([][]byte, t.count)
		for i, value := range Data[string](t) {
			proto.StringVal[i] = []byte(value)
		}
	case Variant:
		return nil, status.Errorf(status.Unimplemented, "a %v tensor cannot be serialized", t.dtype)
	default:
		proto.TensorContent = t.Bytes()
	}
	return proto, nil
}
