package savedmodel

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Encoded returns a MetaGraph that was read from path as it is stored there, with the fields that
// Read discards. One from a model in text form has only those that Read keeps.
func Encoded(files vfs.FS, path string, meta *pb.MetaGraphDef) ([]byte, error) {
	path, err := mainFile(files, path)
	if err != nil {
		return nil, err
	}
	content, err := vfs.ReadFile(files, path, tensor.MaxBytes())
	if err != nil {
		return nil, err
	}
	const metaGraphs, metaInfo, tags = 2, 1, 4
	for _, stored := range occurrences(content, metaGraphs) {
		for _, info := range occurrences(stored, metaInfo) {
			if slices.EqualFunc(occurrences(info, tags), meta.GetMetaInfoDef().GetTags(), func(a []byte, b string) bool { return string(a) == b }) {
				return stored, nil
			}
		}
	}
	return proto.Marshal(meta)
}

// occurrences returns the values of a length-delimited field, or none if the message is malformed.
func occurrences(message []byte, field protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == field && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}
