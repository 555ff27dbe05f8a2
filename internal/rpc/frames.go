package rpc

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/limits"
)

// Frames is an encoded message as gRPC holds it. gRPC reports any failure of a codec as INTERNAL, and
// recovers from none, so messages pass through it in this form and are converted by their handlers.
type Frames struct{ mem.BufferSlice }

// Codec passes Frames on as they are. Any other message is small, and is protobuf.
type Codec struct{}

// Name implements encoding.CodecV2.
func (Codec) Name() string { return "proto" }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	switch v := v.(type) {
	case *Frames:
		return v.BufferSlice, nil
	case proto.Message:
		encoded, err := Marshal(v)
		return encoded.BufferSlice, err
	}
	return nil, fmt.Errorf("%T is not a message", v)
}

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch v := v.(type) {
	case *Frames:
		data.Ref()
		v.Free()
		v.BufferSlice = data
		return nil
	case proto.Message:
		return (&Frames{data}).Unmarshal(v, limits.Reserve)
	}
	return fmt.Errorf("%T is not a message", v)
}

// Marshal encodes a message, if the process has room for that. The result is never nil.
func Marshal(message proto.Message) (*Frames, error) {
	size, pool := proto.Size(message), mem.DefaultBufferPool()
	if size > maxMessageBytes {
		return new(Frames), errTooLong(size)
	}
	options := proto.MarshalOptions{UseCachedSize: true}
	if mem.IsBelowBufferPoolingThreshold(size) {
		encoded, err := options.Marshal(message)
		return &Frames{mem.BufferSlice{mem.SliceBuffer(encoded)}}, err
	}
	if err := limits.Reserve(size); err != nil {
		return new(Frames), err
	}
	room := pool.Get(size)
	_, err := options.MarshalAppend((*room)[:0], message)
	return &Frames{mem.BufferSlice{mem.NewBuffer(room, pool)}}, err
}

// Unmarshal is [footprint.Unmarshal].
func (f *Frames) Unmarshal(into proto.Message, reserve func(bytes int) error) error {
	if len(f.BufferSlice) > 1 {
		if err := limits.Reserve(f.Len()); err != nil {
			return err
		}
	}
	whole := f.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return footprint.Unmarshal(whole.ReadOnlyData(), into, reserve)
}

// Free gives the frames of a message that was received back to gRPC. Freeing again does nothing.
func (f *Frames) Free() {
	f.BufferSlice.Free()
	f.BufferSlice = nil
}
