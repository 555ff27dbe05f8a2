package rpc

import (
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/runnel-ml/runnel/internal/status"
)

var errDamaged = status.Invalidf("the message is damaged")

// appendHeaders returns all of a message that comes before its last size bytes, which fill the field at
// the end of path. others holds the remaining fields of each message on the way, from the outside in.
func appendHeaders(path []protowire.Number, others [][]byte, size int) []byte {
	var head []byte
	for i, field := range slices.Backward(path) {
		outer := protowire.AppendTag(slices.Clip(others[i]), field, protowire.BytesType)
		head = append(protowire.AppendVarint(outer, uint64(len(head)+size)), head...)
	}
	return head
}

// Extract reads a message of size bytes, and returns it without the field at the end of path.
// It has take read each value of that field, so that bulk data is copied once.
func Extract(r *mem.Reader, size int, path []protowire.Number, take func(r *mem.Reader, size int) error) ([]byte, error) {
	return extractUpTo(r, r.Remaining()-size, path, take)
}

// extract is Extract for a whole message.
func extract(data mem.BufferSlice, path []protowire.Number, take func(r *mem.Reader, size int) error) ([]byte, error) {
	r := data.Reader()
	defer r.Close()
	return extractUpTo(r, 0, path, take)
}

// extractUpTo reads fields until only end bytes remain.
func extractUpTo(r *mem.Reader, end int, path []protowire.Number, take func(*mem.Reader, int) error) (rest []byte, err error) {
	for r.Remaining() > end {
		tag, value, size, err := readField(r, end)
		if err != nil {
			return nil, err
		}
		field, kind := protowire.DecodeTag(tag)
		switch onPath := field == path[0] && kind == protowire.BytesType; {
		case onPath && len(path) == 1:
			err = take(r, size)
		case onPath:
			var inner []byte
			inner, err = extractUpTo(r, r.Remaining()-size, path[1:], take)
			rest = protowire.AppendBytes(protowire.AppendVarint(rest, tag), inner)
		default:
			rest = protowire.AppendVarint(rest, tag)
			if kind == protowire.VarintType || kind == protowire.BytesType {
				rest = protowire.AppendVarint(rest, value)
			}
			rest = append(rest, make([]byte, size)...)
			err = readFull(r, rest[len(rest)-size:])
		}
		if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// readField reads a field's tag and the varint after it, if it has one. size is what is left of the field.
func readField(r *mem.Reader, end int) (tag, value uint64, size int, err error) {
	if tag, err = binary.ReadUvarint(r); err != nil {
		return 0, 0, 0, errDamaged
	}
	var left uint64
	switch _, kind := protowire.DecodeTag(tag); kind {
	case protowire.VarintType:
		value, err = binary.ReadUvarint(r)
	case protowire.BytesType:
		value, err = binary.ReadUvarint(r)
		left = value
	case protowire.Fixed32Type:
		left = 4
	case protowire.Fixed64Type:
		left = 8
	default:
		err = errDamaged
	}
	if err != nil || r.Remaining() < end || left > uint64(r.Remaining()-end) {
		return 0, 0, 0, errDamaged
	}
	return tag, value, int(left), nil
}

func readFull(r *mem.Reader, into []byte) error {
	_, err := io.ReadFull(r, into)
	return err
}
