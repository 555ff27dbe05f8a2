package savedmodel

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// messageBytes is about the most memory that an empty message takes, which is two bytes of a file.
const messageBytes = 256

// reserveDecoded returns an error unless the process has room for the decoded form of content.
func reserveDecoded(content []byte, root proto.Message) error {
	if worst := tensor.MulDims(len(content), messageBytes/2); 0 <= worst && worst < limits.Capacity()/2 {
		return nil // so most models need not be walked twice
	}
	return limits.Reserve(decodedBytes(content, root.ProtoReflect().Descriptor(), 0))
}

// decodedBytes estimates the memory of a message. It stops at damage, which decoding will report.
func decodedBytes(content []byte, message protoreflect.MessageDescriptor, depth int) int {
	const maxDepth, elementBytes, varintBytes = 64, 32, 8
	if depth == maxDepth {
		return tensor.MulDims(len(content), messageBytes/2)
	}
	total := 0
	for len(content) > 0 {
		number, kind, size := protowire.ConsumeField(content)
		if size < 0 {
			break
		}
		cost := size
		switch field := message.Fields().ByNumber(number); {
		case field == nil:
		case kind == protowire.BytesType && field.Message() != nil:
			_, _, tagSize := protowire.ConsumeTag(content)
			inner, _ := protowire.ConsumeBytes(content[tagSize:])
			cost = tensor.AddDims(messageBytes, decodedBytes(inner, field.Message(), depth+1))
		case field.IsPacked() && field.Kind() != protoreflect.FloatKind && field.Kind() != protoreflect.DoubleKind:
			cost = tensor.MulDims(size, varintBytes)
		case field.IsList():
			cost += elementBytes
		}
		total, content = tensor.AddDims(total, cost), content[size:]
	}
	return total
}
