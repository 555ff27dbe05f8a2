package savedmodel

import "google.golang.org/protobuf/proto"

// DecodedSize estimates the memory that content takes once it is decoded as root. It is negative if that overflows.
func DecodedSize(content []byte, root proto.Message) int {
	return decodedBytes(content, root.ProtoReflect().Descriptor(), 0)
}
