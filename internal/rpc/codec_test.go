package rpc

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pattern(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i * 31 >> 3)
	}
	return data
}

// frames cuts a message as a connection might.
func frames(encoded []byte, size int) (pieces mem.BufferSlice) {
	for piece := range slices.Chunk(encoded, size) {
		pieces = append(pieces, mem.SliceBuffer(piece))
	}
	return pieces
}

func TestTensorResponsesAreProtobuf(t *testing.T) {
	for _, size := range []int{0, 5, bulkBytes, 100_003} {
		want := &clusterpb.RecvTensorResponse{Tensor: must(tensor.Vector(pattern(size)...).Proto()), SendStartMicros: 1 << 50}
		got := new(clusterpb.RecvTensorResponse)
		if err := proto.Unmarshal(must(encode(want)).Materialize(), got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%d bytes are encoded wrongly: %v", size, err)
		}
		if err := decode(&Frames{frames(must(proto.Marshal(want)), 1001)}, got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%d bytes are decoded wrongly: %v", size, err)
		}
	}
}

func recvBufResponse(pieces [][]byte) []byte {
	extra := must(proto.Marshal(&clusterpb.RecvBufRespExtra{TensorContent: pieces}))
	return must(proto.Marshal(&clusterpb.RecvBufResponse{TransportOptions: &anypb.Any{TypeUrl: "type.googleapis.com/tensorflow.RecvBufRespExtra", Value: extra}}))
}

func TestChunks(t *testing.T) {
	data, sent := pattern(3*stride+100), 0
	encoded := must(encode(&Chunk{Data: data, Sent: func() { sent++ }}))
	if !bytes.Equal(encoded.Materialize(), recvBufResponse([][]byte{data})) || sent != 0 {
		t.Error("the chunk is encoded wrongly, or was given back too soon")
	}
	if encoded.Free(); sent != 1 {
		t.Errorf("the chunk was given back %d times", sent)
	}

	response := recvBufResponse(slices.Collect(slices.Chunk(data, 4093)))
	var seen []byte
	chunk := &Chunk{Data: make([]byte, len(data))}
	chunk.Arrived = func(from, to int) {
		if seen = append(seen, chunk.Data[from:to]...); from%64 != 0 {
			t.Errorf("a piece starts at %d", from)
		}
	}
	if err := decode(&Frames{frames(response, 999)}, chunk); err != nil || !bytes.Equal(seen, data) {
		t.Errorf("%d of %d bytes arrived: %v", len(seen), len(data), err)
	}
	for what, response := range map[string][]byte{
		"nothing": nil, "too little": recvBufResponse([][]byte{data[1:]}), "too much": recvBufResponse([][]byte{data, {1}}), "a cut": response[:len(response)-1],
	} {
		if decode(&Frames{frames(response, 999)}, &Chunk{Data: make([]byte, len(data))}) == nil {
			t.Errorf("a response with %s counts as a chunk", what)
		}
	}
}

func FuzzTensorResponse(f *testing.F) {
	f.Add(must(proto.Marshal(&clusterpb.RecvTensorResponse{Tensor: must(tensor.Vector[int32](1, 2).Proto()), IsDead: true})))
	f.Add([]byte{0x0a, 0x02, 0x22, 0x7f, 0x15, 1, 2, 3, 4})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		got, want := new(clusterpb.RecvTensorResponse), new(clusterpb.RecvTensorResponse)
		if decodeTensorResponse(frames(encoded, 3), got) == nil && proto.Unmarshal(encoded, want) == nil &&
			!bytes.Equal(got.Tensor.GetTensorContent(), want.Tensor.GetTensorContent()) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
