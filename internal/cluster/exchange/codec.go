package exchange

import (
	"cmp"
	"fmt"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/format/murmur"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/list"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// variableType is the mangled name of TensorFlow's class, by which a handle says that it is to a variable.
const variableType = "N10tensorflow3VarE"

const (
	// maxNesting bounds variants within variants.
	maxNesting = 32
	// unreserved is what a conversion may take even in a process that is full.
	unreserved = 16 << 10
)

// Codec converts tensors to and from their wire form, with the lists, optionals and resource handles that
// tensor.Proto refuses. The zero value suits a client that has no resources.
type Codec struct {
	// Device is where Resources are.
	Device    string
	Resources *kernel.Resources
	// Limits bounds the memory that converting one tensor adds.
	Limits limits.Set
}

// conversion is the encoding or decoding of one tensor, with those that its variants hold.
// They may share memory on one side and not on the other, so a small one can ask for any amount.
type conversion struct {
	*Codec
	spent, depth int
}

func (c *conversion) spend(bytes int) error {
	c.spent = tensor.AddDims(c.spent, bytes)
	if err := c.Limits.Check(limits.Memory, c.spent, "a tensor that passes between tasks"); err != nil || c.spent < unreserved {
		return err
	}
	return limits.Reserve(bytes)
}

// nested converts what a variant holds.
func nested[From, To any](c *conversion, items []From, convert func(From) (To, error)) (converted []To, err error) {
	if c.depth++; c.depth > maxNesting {
		return nil, status.Invalidf("variants nest deeper than the limit of %d", maxNesting)
	}
	converted = make([]To, len(items))
	for i := 0; err == nil && i < len(items); i++ {
		converted[i], err = convert(items[i])
	}
	c.depth--
	return converted, err
}

// foreignHandle is a handle to another task's resource. Only that task can use it.
type foreignHandle struct{ *pb.ResourceHandleProto }

func (h foreignHandle) TypeName() string { return fmt.Sprintf("resource, %q on %s", h.Name, h.Device) }

// HomeOf returns the device of another task's resource if t is one handle to it, and otherwise "".
func HomeOf(t *tensor.Tensor) string {
	if t.DType() == tensor.Resource && t.Len() == 1 {
		if foreign, ok := tensor.Data[tensor.Object](t)[0].(foreignHandle); ok {
			return foreign.Device
		}
	}
	return ""
}

// foreignVariant is a variant of a type that Runnel can only pass on.
type foreignVariant struct{ data *pb.VariantTensorDataProto }

func (v foreignVariant) TypeName() string { return v.data.TypeName + " from another task" }

// Encode returns the wire form of t, which may share its memory.
func (c *Codec) Encode(t *tensor.Tensor) (*pb.TensorProto, error) {
	return (&conversion{Codec: c}).encode(t)
}

func (c *conversion) encode(t *tensor.Tensor) (*pb.TensorProto, error) {
	const stringBytes, dimBytes = 32, 64
	size := footprint.Message + t.Rank()*dimBytes
	switch t.DType().Storage() {
	case tensor.String:
		size += t.Len()*stringBytes + t.TextBytes()
	case tensor.Variant:
		size += t.Len() * footprint.Message
	}
	if err := c.spend(size); err != nil {
		return nil, err
	}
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

func (c *Codec) encodeHandle(object tensor.Object) (*pb.ResourceHandleProto, error) {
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

func (c *conversion) encodeVariant(object tensor.Object) (*pb.VariantTensorDataProto, error) {
	data := new(pb.VariantTensorDataProto)
	switch object := object.(type) {
	case nil:
		return data, nil
	case foreignVariant:
		return object.data, nil
	case list.Portable:
		metadata, tensors, err := object.Unpack()
		if err = cmp.Or(err, c.spend(len(metadata))); err != nil {
			return nil, err
		}
		data.TypeName, data.Metadata = object.TypeName(), metadata
		data.Tensors, err = nested(c, tensors, c.encode)
		return data, err
	}
	return nil, status.Errorf(status.Unimplemented, "a %s cannot be sent to another task", object.TypeName())
}

// Decode is the inverse of Encode, and reads TensorFlow's own forms too. The result may share encoded's memory.
func (c *Codec) Decode(encoded *pb.TensorProto) (*tensor.Tensor, error) {
	return (&conversion{Codec: c}).decode(encoded)
}

func (c *conversion) decode(encoded *pb.TensorProto) (*tensor.Tensor, error) {
	dtype := tensor.DType(encoded.GetDtype())
	switch {
	case dtype == tensor.Resource:
		return decodeObjects(c, encoded, encoded.ResourceHandleVal, c.decodeHandle)
	case dtype == tensor.Variant:
		return decodeObjects(c, encoded, encoded.VariantVal, c.decodeVariant)
	case dtype.Size() > 0 && len(encoded.GetTensorContent()) > 0:
		return tensor.FromProto(encoded)
	}
	// A short list is padded to fill its shape.
	size, err := tensor.SizeOf(dtype, tensor.PartialFromProto(encoded.GetTensorShape()).Dims, tensor.MaxBytes())
	if err == nil {
		err = c.spend(size)
	}
	if err != nil {
		return nil, err
	}
	t, err := tensor.FromProto(encoded)
	if err != nil {
		return nil, err
	}
	return t, c.spend(t.TextBytes())
}

func (c *Codec) decodeHandle(handle *pb.ResourceHandleProto) (tensor.Object, error) {
	if c.Resources == nil || handle.Device != c.Device {
		return foreignHandle{handle}, nil
	}
	key := kernel.Key{Kind: handle.MaybeTypeName, Container: handle.Container, Name: handle.Name}
	if key.Kind == variableType {
		key.Kind = new(kernel.Variable).TypeName()
	}
	return kernel.Find[tensor.Object](c.Resources, key)
}

func (c *conversion) decodeVariant(data *pb.VariantTensorDataProto) (tensor.Object, error) {
	const unsetItemBytes = 48 // a list's metadata names each in a byte or more
	pack := list.Packer(data.TypeName)
	switch {
	case data.TypeName == "":
		return nil, nil //nolint:nilnil // a variant may be empty
	case pack == nil:
		return foreignVariant{data}, nil
	}
	if err := c.spend(tensor.MulDims(len(data.Metadata), unsetItemBytes)); err != nil {
		return nil, err
	}
	tensors, err := nested(c, data.Tensors, c.decode)
	if err != nil {
		return nil, err
	}
	return pack(data.Metadata, tensors)
}
