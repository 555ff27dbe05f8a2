package exchange

import (
	"fmt"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/format/murmur"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/list"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// variableType is the mangled name of TensorFlow's class, by which a handle says that it is to a variable.
const variableType = "N10tensorflow3VarE"

// maxNesting bounds variants within variants.
const maxNesting = 32

// Codec converts tensors to and from their wire form, with the lists, optionals and resource handles that
// tensor.Proto refuses. The zero value suits a client that has no resources.
type Codec struct {
	// Device is where Resources are.
	Device    string
	Resources *kernel.Resources
}

// foreignHandle is a handle to another task's resource. Only that task can use it.
type foreignHandle struct{ *pb.ResourceHandleProto }

func (h foreignHandle) TypeName() string { return fmt.Sprintf("resource, %q on %s", h.Name, h.Device) }

// foreignVariant is a variant of a type that Runnel can only pass on.
type foreignVariant struct{ data *pb.VariantTensorDataProto }

func (v foreignVariant) TypeName() string { return v.data.TypeName + " from another task" }

// Encode returns the wire form of t, which may share its memory.
func (c Codec) Encode(t *tensor.Tensor) (*pb.TensorProto, error) {
	if t.DType().Storage() != tensor.Variant {
		return t.Proto()
	}
	encoded := &pb.TensorProto{Dtype: pb.DataType(t.DType()), TensorShape: tensor.Ranked(t.Shape()...).Proto()}
	for _, object := range tensor.Data[tensor.Object](t) {
		var err error
		if t.DType() == tensor.Resource {
			var handle *pb.ResourceHandleProto
			handle, err = c.encodeHandle(object)
			encoded.ResourceHandleVal = append(encoded.ResourceHandleVal, handle)
		} else {
			var data *pb.VariantTensorDataProto
			data, err = c.encodeVariant(object)
			encoded.VariantVal = append(encoded.VariantVal, data)
		}
		if err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

func (c Codec) encodeHandle(object tensor.Object) (*pb.ResourceHandleProto, error) {
	switch foreign, isForeign := object.(foreignHandle); {
	case isForeign:
		return foreign.ResourceHandleProto, nil
	case object == nil:
		return new(pb.ResourceHandleProto), nil
	case c.Resources == nil:
		return nil, status.Invalidf("a handle to a %s of this process means nothing to another", object.TypeName())
	}
	key := c.Resources.Publish(object, fmt.Sprintf("_Anonymous%x", cluster.NewID()))
	handle := &pb.ResourceHandleProto{Device: c.Device, Container: key.Container, Name: key.Name, MaybeTypeName: key.Kind}
	if variable, ok := object.(*kernel.Variable); ok {
		handle.MaybeTypeName = variableType
		if dtype, _, initialized := variable.Describe(); initialized { // its shape may yet change
			handle.DtypesAndShapes = []*pb.ResourceHandleProto_DtypeAndShape{{Dtype: pb.DataType(dtype), Shape: tensor.Partial{}.Proto()}}
		}
	}
	handle.HashCode = murmur.Sum64([]byte(handle.MaybeTypeName))
	return handle, nil
}

func (c Codec) encodeVariant(object tensor.Object) (*pb.VariantTensorDataProto, error) {
	data := new(pb.VariantTensorDataProto)
	switch object := object.(type) {
	case nil:
		return data, nil
	case foreignVariant:
		return object.data, nil
	case list.Portable:
		metadata, tensors, err := object.Unpack()
		data.TypeName, data.Metadata, data.Tensors = object.TypeName(), metadata, make([]*pb.TensorProto, len(tensors))
		for i := 0; err == nil && i < len(tensors); i++ {
			data.Tensors[i], err = c.Encode(tensors[i])
		}
		return data, err
	}
	return nil, status.Errorf(status.Unimplemented, "a %s cannot be sent to another task", object.TypeName())
}

// Decode is the inverse of Encode, and reads TensorFlow's own forms too. It may change encoded, and share its memory.
func (c Codec) Decode(encoded *pb.TensorProto) (*tensor.Tensor, error) { return c.decode(encoded, 0) }

func (c Codec) decode(encoded *pb.TensorProto, depth int) (*tensor.Tensor, error) {
	dtype := tensor.DType(encoded.GetDtype())
	if dtype != tensor.Resource && dtype != tensor.Variant {
		return tensor.FromProto(encoded)
	}
	if err := rpc.ListObjects(encoded); err != nil {
		return nil, err
	}
	shape, count := tensor.PartialFromProto(encoded.TensorShape), len(encoded.VariantVal)
	if dtype == tensor.Resource {
		count = len(encoded.ResourceHandleVal)
	}
	if !shape.Known() || shape.Dims.Len() != count {
		return nil, status.Invalidf("%d elements cannot make a %v tensor of shape %v", count, dtype, shape)
	}
	objects := make([]tensor.Object, count)
	for i := range objects {
		var err error
		if dtype == tensor.Resource {
			objects[i], err = c.decodeHandle(encoded.ResourceHandleVal[i])
		} else {
			objects[i], err = c.decodeVariant(encoded.VariantVal[i], depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return tensor.OfType(dtype, objects, shape.Dims...), nil
}

func (c Codec) decodeHandle(handle *pb.ResourceHandleProto) (tensor.Object, error) {
	if c.Resources == nil || handle.Device != c.Device {
		return foreignHandle{handle}, nil
	}
	key := kernel.Key{Kind: handle.MaybeTypeName, Container: handle.Container, Name: handle.Name}
	if key.Kind == variableType {
		key.Kind = new(kernel.Variable).TypeName()
	}
	return kernel.Find[tensor.Object](c.Resources, key)
}

func (c Codec) decodeVariant(data *pb.VariantTensorDataProto, depth int) (tensor.Object, error) {
	pack := list.Packer(data.TypeName)
	switch {
	case data.TypeName == "":
		return nil, nil //nolint:nilnil // a variant may be empty
	case pack == nil:
		return foreignVariant{data}, nil
	case depth == maxNesting:
		return nil, status.Invalidf("variants nest deeper than the limit of %d", maxNesting)
	}
	tensors := make([]*tensor.Tensor, len(data.Tensors))
	for i, encoded := range data.Tensors {
		var err error
		if tensors[i], err = c.decode(encoded, depth+1); err != nil {
			return nil, err
		}
	}
	return pack(data.Metadata, tensors)
}
