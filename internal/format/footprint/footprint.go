// Package footprint says how much memory a protobuf message will take before it is decoded,
// since two bytes of one can decode to a hundred or more.
package footprint

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Message is about the most memory that an empty message takes, which is two bytes when encoded.
const Message = 256

// Of estimates the memory that content takes once it is decoded as root. It is negative if that overflows.
func Of(content []byte, root proto.Message) int {
	return decodedBytes(content, root.ProtoReflect().Descriptor(), 0)
}

// Unmarshal decodes a message from outside, within the nesting limit, once reserve has granted its memory.
// reserve must refuse a negative size. A short message does not ask, so that a full process can still be told to free something.
func Unmarshal(content []byte, into proto.Message, reserve func(bytes int) error) error {
	const shortBytes = 1 << 10
	if len(content) >= shortBytes {
		if err := reserve(Of(content, into)); err != nil {
			return err
		}
	}
	nesting := new(limits.Set).Get(limits.Nesting)
	switch err := (proto.UnmarshalOptions{RecursionLimit: nesting}).Unmarshal(content, into); {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "recursion depth"): // the library has no value for this error
		return limits.Nesting.Exceeded(nesting, "the depth of a "+nameOf(into))
	default:
		return Damaged(into, err)
	}
}

// Damaged returns the error for bytes that do not decode as a message.
func Damaged(message proto.Message, cause error) error {
	return status.Invalidf("the message is not a %s: %w", nameOf(message), cause)
}

func nameOf(message proto.Message) string { return string(message.ProtoReflect().Descriptor().Name()) }

// decodedBytes estimates the memory of a message. It stops at damage, which decoding will report.
func decodedBytes(content []byte, message protoreflect.MessageDescriptor, depth int) int {
	const maxDepth, elementBytes, varintBytes = 64, 32, 8
	if depth == maxDepth {
		return tensor.MulDims(len(content), Message/2)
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
			cost = tensor.AddDims(Message, decodedBytes(inner, field.Message(), depth+1))
		case field.IsPacked() && field.Kind() != protoreflect.FloatKind && field.Kind() != protoreflect.DoubleKind:
			cost = tensor.MulDims(size, varintBytes)
		case field.IsList():
			cost += elementBytes
		}
		total, content = tensor.AddDims(total, cost), content[size:]
	}
	return total
}
