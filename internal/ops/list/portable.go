package list

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Portable is a variant that can go to another task, as TensorFlow encodes it: some bytes and some tensors.
type Portable interface {
	tensor.Object
	Unpack() (metadata []byte, tensors []*tensor.Tensor, err error)
}

// Packer returns the inverse of Unpack for the variants of a type name, or nil.
func Packer(typeName string) func(metadata []byte, tensors []*tensor.Tensor) (tensor.Object, error) {
	switch typeName {
	case new(tensorList).TypeName():
		return packList
	case new(optional).TypeName():
		return packOptional
	}
	return nil
}

// Unpack gives the items that are set. The metadata is varints, for the count of the others, their
// indices, the type and the limit, and then the shape's proto.
func (l *tensorList) Unpack() (metadata []byte, tensors []*tensor.Tensor, err error) {
	const itemBytes = 128 // a list can be reserved at any length for nothing
	if err := limits.Reserve(tensor.MulDims(l.length, itemBytes)); err != nil {
		return nil, nil, err
	}
	var unset []byte
	for i := range l.length {
		if item := l.at(i); item != nil {
			tensors = append(tensors, item)
		} else {
			unset = binary.AppendUvarint(unset, uint64(i))
		}
	}
	metadata = append(binary.AppendUvarint(nil, uint64(l.length-len(tensors))), unset...)
	metadata = binary.AppendUvarint(binary.AppendUvarint(metadata, uint64(l.dtype)), uint64(l.limit))
	metadata, err = proto.MarshalOptions{}.MarshalAppend(metadata, l.shape.Proto())
	return metadata, tensors, err
}

func packList(metadata []byte, tensors []*tensor.Tensor) (tensor.Object, error) {
	intact := true
	next := func() int64 {
		number, width := binary.Uvarint(metadata)
		intact, metadata = intact && width > 0, metadata[max(width, 0):]
		return int64(number)
	}
	unset := map[int64]bool{}
	for count := next(); count > 0 && intact; count-- {
		unset[next()] = true
	}
	l, shape := &tensorList{dtype: tensor.DType(next()), limit: max(int(int32(next())), unbounded)}, new(pb.TensorShapeProto)
	if !intact || proto.Unmarshal(metadata, shape) != nil || !l.dtype.Valid() {
		return nil, status.Invalidf("a tensor list's description is damaged")
	}
	l.shape, l.length = tensor.PartialFromProto(shape), len(unset)+len(tensors)
	for i := 0; i < l.length && len(tensors) > 0; i++ {
		if unset[int64(i)] {
			continue
		}
		item := tensors[0]
		if _, fits := l.shape.Merge(tensor.Ranked(item.Shape()...)); !fits || item.DType() != l.dtype {
			return nil, status.Invalidf("a list of %v%v cannot hold a %v%v", l.dtype, l.shape, item.DType(), item.Shape())
		}
		l.put(i, item)
		tensors = tensors[1:]
	}
	return l, nil
}

// Unpack gives the values. The metadata is one byte, which says whether there are any.
func (o *optional) Unpack() (metadata []byte, tensors []*tensor.Tensor, err error) {
	return []byte{byte(min(len(o.values), 1))}, o.values, nil
}

func packOptional(_ []byte, tensors []*tensor.Tensor) (tensor.Object, error) {
	if len(tensors) == 0 {
		tensors = nil
	}
	return &optional{tensors}, nil
}
