package sparse

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func serializeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SerializeSparse", Shape: serializeShape, Run: serialize},
		{Name: "SerializeManySparse", Shape: serializeManyShape, Run: serializeMany},
		{Name: "DeserializeSparse", Shape: deserializeShape, Run: deserialize},
		{Name: "DeserializeManySparse", Shape: deserializeShape, Run: deserialize},
	}
}

// partCount is the tensors in a serialized sparse tensor: indices, values and shape.
const partCount = 3

// boxed is a tensor as the element of a variant.
type boxed struct{ value *tensor.Tensor }

func (boxed) TypeName() string { return "tensorflow::Tensor" }

// encode stores tensors in the elements of a string or variant tensor from at on.
func encode(out *tensor.Tensor, at int, tensors ...*tensor.Tensor) error {
	for i, t := range tensors {
		if out.DType() == tensor.Variant {
			tensor.Data[tensor.Object](out)[at+i] = boxed{t.Keep()}
			continue
		}
		message, err := t.Proto()
		if err != nil {
			return err
		}
		// Strings take the raw form here too: every length, then all the bytes.
		if texts := message.StringVal; len(texts) > 0 {
			for _, text := range texts {
				message.TensorContent = binary.AppendUvarint(message.TensorContent, uint64(len(text)))
			}
			message.TensorContent = append(message.TensorContent, slices.Concat(texts...)...)
			message.StringVal = nil
		}
		encoded, err := proto.Marshal(message)
		if err != nil {
			return status.Invalidf("a tensor cannot be serialized: %w", err)
		}
		tensor.Data[string](out)[at+i] = string(encoded)
	}
	return nil
}

func decode(c *kernel.Context, at int) (*tensor.Tensor, error) {
	if c.InTypes[0] == tensor.Variant {
		box, ok := kernel.In[tensor.Object](c, 0)[at].(boxed)
		if !ok {
			return nil, status.Invalidf("element %d does not hold a tensor", at)
		}
		return box.value, nil
	}
	var message pb.TensorProto
	text := kernel.In[string](c, 0)[at]
	encoded := unsafe.Slice(unsafe.StringData(text), len(text))
	if err := limits.Reserve(footprint.Of(encoded, &message)); err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(encoded, &message); err != nil {
		return nil, status.Invalidf("element %d is not a serialized tensor: %w", at, err)
	}
	t, err := c.Decode(&message)
	if err != nil {
		return nil, status.Invalidf("element %d is not a valid tensor: %w", at, err)
	}
	return t, nil
}

func serializeShape(s *kernel.Shapes) {
	s.Rank(0, 2)
	s.Rank(1, 1)
	s.Rank(2, 1)
	s.Set(0, partCount)
}

func serialize(c *kernel.Context) error { return encode(c.Out(0), 0, c.Inputs...) }

func serializeManyShape(s *kernel.Shapes) {
	if _, rank := operand(s, 0); rank == 0 || rank == 1 {
		s.Fail("a batch of sparse tensors must have rank 2 or more, but has rank %d", rank)
	}
	s.Set(0, unknown, partCount)
	if dims, _ := s.AsShape(2); len(dims) > 0 {
		s.Set(0, dims[0], partCount)
	}
}

func serializeMany(c *kernel.Context) error {
	p, out := pointsOf(c, 0), c.Out(0)
	if err := p.check(c.Ints(2), true); err != nil {
		return err
	}
	rank := p.rank - 1
	shape := c.In(2).Part(1, rank).Keep()
	for row, start, end := 0, 0, 0; row < out.Dim(0); row, start = row+1, end {
		for end < p.count && p.at(end)[0] == row {
			end++
		}
		const rowBytes = 512 // even of an empty row, and only the shape says how many there are
		if err := cmp.Or(limits.Reserve(rowBytes+rank*intBytes), c.Interrupted()); err != nil {
			return err
		}
		indices := tensor.Zeros(tensor.Int64, tensor.Shape{end - start, rank})
		layout.Copy(nil, indices, 0, c.In(0), start*p.rank+1,
			layout.Axis{Size: end - start, Dst: rank, Src: p.rank}, layout.Axis{Size: rank, Dst: 1, Src: 1})
		if err := encode(out, row*partCount, indices, c.In(1).Part(start, end-start), shape); err != nil {
			return err
		}
	}
	return nil
}

func deserializeShape(s *kernel.Shapes) {
	if dims, ok := s.MinRank(0, 1); ok {
		s.Merge("the last dimension and the parts of a sparse tensor", dims[len(dims)-1], partCount)
		if dims.Len() == 0 {
			s.Fail("there must be a sparse tensor to deserialize, but the shape is %v", dims)
		}
	}
	setResult(s, unknown, unknown)
}

// decodeSparse returns the parts of the i-th sparse tensor.
func decodeSparse(c *kernel.Context, i int) (indices, values, shape *tensor.Tensor, err error) {
	var all [partCount]*tensor.Tensor
	for k := range all {
		if all[k], err = decode(c, i*partCount+k); err != nil {
			return nil, nil, nil, err
		}
	}
	indices, values, shape = all[0], all[1], all[2]
	switch {
	case indices.DType() != tensor.Int64 || values.DType() != c.OutTypes[1] || shape.DType() != tensor.Int64:
		err = status.Invalidf("sparse tensor %d has parts of types %v, %v and %v, not int64, %v and int64",
			i, indices.DType(), values.DType(), shape.DType(), c.OutTypes[1])
	case values.Rank() != 1 || shape.Rank() != 1 || !indices.Shape().Equal(tensor.Shape{values.Len(), shape.Len()}):
		err = status.Invalidf("sparse tensor %d has parts of the mismatched shapes %v, %v and %v", i, indices.Shape(), values.Shape(), shape.Shape())
	}
	return indices, values, shape, err
}

// deserialize stacks the sparse tensors in the smallest shape that holds them all.
func deserialize(c *kernel.Context) error {
	batch := c.In(0).Shape()[:c.In(0).Rank()-1]
	var places points
	var dims []int
	var lists []*tensor.Tensor
	prefix, total := make([]int, len(batch)), 0
	for i := range batch.Len() {
		indices, values, shape, err := decodeSparse(c, i)
		if err = cmp.Or(err, c.Interrupted()); err != nil {
			return err
		}
		if i == 0 {
			dims, places.rank = tensor.Ints(shape), len(batch)+shape.Len()
		} else if shape.Len() != len(dims) {
			return status.Invalidf("sparse tensor %d has rank %d, but those before it have rank %d", i, shape.Len(), len(dims))
		}
		for k, size := range tensor.Ints(shape) {
			dims[k] = max(dims[k], size)
		}
		for k, rest := len(batch)-1, i; k >= 0; k, rest = k-1, rest/batch[k] {
			prefix[k] = rest % batch[k]
		}
		// The elements may all hold one tensor, so the input does not bound the result.
		needed := tensor.MulDims(values.Len(), places.rank)
		if needed < 0 || needed > cap(places.flat)-len(places.flat) {
			if err := limits.Reserve(tensor.MulDims(tensor.AddDims(len(places.flat), needed), 2*intBytes)); err != nil {
				return err
			}
			places.flat = slices.Grow(places.flat, needed)
		}
		total = tensor.AddDims(total, values.Footprint())
		p := points{tensor.Ints(indices), values.Len(), len(dims)}
		for k := range p.count {
			places.flat = append(places.flat, prefix...)
			places.add(p.at(k)...)
		}
		lists = append(lists, values)
	}
	if err := limits.Reserve(total); err != nil {
		return err
	}
	c.Set(1, joined(lists...))
	return cmp.Or(places.put(c, 0), layout.PutInts(c, 2, slices.Concat(batch, dims)))
}
