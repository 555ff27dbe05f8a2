package parsing

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func parseTensor(c *kernel.Context) error {
	var message pb.TensorProto
	if err := limits.Reserve(footprint.Of(bytesOf(kernel.In[string](c, 0)[0]), &message)); err != nil {
		return err
	}
	if err := proto.Unmarshal(bytesOf(kernel.In[string](c, 0)[0]), &message); err != nil {
		return status.Invalidf("the string is not a serialized tensor: %w", err)
	}
	if dtype := tensor.DType(message.GetDtype()); dtype != c.OutTypes[0] {
		return status.Invalidf("the serialized tensor has type %v, not %v", dtype, c.OutTypes[0])
	}
	parsed, err := c.Decode(&message)
	c.Set(0, parsed)
	return err
}

func serializeTensor(c *kernel.Context) error {
	message, err := c.In(0).Proto()
	if err == nil {
		err = limits.Reserve(c.In(0).Footprint())
	}
	if err != nil {
		return err
	}
	data, err := proto.Marshal(message)
	kernel.Out[string](c, 0)[0] = stringOf(data)
	return err
}

func decodeJSONExample(c *kernel.Context) error {
	out := kernel.Out[string](c, 0)
	for i, text := range kernel.In[string](c, 0) {
		const decodedBytes = 32 // for each byte of JSON, at worst
		if err := cmp.Or(limits.Reserve(tensor.MulDims(len(text), decodedBytes)), c.Interrupted()); err != nil {
			return err
		}
		var example pb.Example
		if err := protojson.Unmarshal(bytesOf(text), &example); err != nil {
			return status.Invalidf("string %d is not an example in JSON: %w", i, err)
		}
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(&example)
		if err != nil {
			return err
		}
		out[i] = stringOf(data)
	}
	return nil
}
