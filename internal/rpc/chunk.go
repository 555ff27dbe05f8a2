package rpc

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/runnel-ml/runnel/internal/status"
)

// chunkPath leads from a RecvBufResponse through its Any and the RecvBufRespExtra in that to the bytes.
var chunkPath = []protowire.Number{4, 2, 1}

// stride is how many bytes of a chunk arrive between calls of Arrived: few enough to be in the cache still.
const stride = 64 << 10

// Chunk is the response of RecvBuf: a piece of a collective's tensor.
type Chunk struct {
	// Data is what the sender sends, or the memory that the receiver wants filled to its end.
	Data []byte
	// Sent tells the sender that Data is read no more. It may never come if the connection breaks.
	Sent func()
	// Arrived, unless nil, tells the receiver that Data[from:to] is filled. Only the last to is not a multiple of 64.
	Arrived func(from, to int)
}

// lender is a pool of one buffer, by which gRPC reports that it has written it.
type lender func()

func (lender) Get(size int) *[]byte { return new(make([]byte, size)) }
func (l lender) Put(*[]byte)        { l() }

func (c *Chunk) encode() (mem.BufferSlice, error) {
	typeURL, err := proto.Marshal(&anypb.Any{TypeUrl: "type.googleapis.com/tensorflow.RecvBufRespExtra"})
	if err != nil {
		return nil, err
	}
	head := appendHeaders(chunkPath, [][]byte{nil, typeURL, nil}, len(c.Data))
	if len(c.Data) < bulkBytes || mem.IsBelowBufferPoolingThreshold(len(c.Data)) {
		defer c.Sent()
		return mem.BufferSlice{mem.SliceBuffer(append(head, c.Data...))}, nil
	}
	return mem.BufferSlice{mem.SliceBuffer(head), mem.NewBuffer(&c.Data, lender(c.Sent))}, nil
}

func (c *Chunk) decode(data mem.BufferSlice) error {
	filled, announced := 0, 0
	_, err := extract(data, chunkPath, func(r *mem.Reader, size int) error {
		if size > len(c.Data)-filled {
			return status.Invalidf("the chunk has more than the %d bytes that were asked for", len(c.Data))
		}
		for end := filled + size; filled < end; {
			next := min(end, announced+stride)
			if err := readFull(r, c.Data[filled:next]); err != nil {
				return err
			}
			if filled = next; filled == announced+stride || filled == len(c.Data) {
				if c.Arrived != nil {
					c.Arrived(announced, filled)
				}
				announced = filled
			}
		}
		return nil
	})
	if err == nil && filled < len(c.Data) {
		return status.Invalidf("the chunk has %d of the %d bytes that were asked for", filled, len(c.Data))
	}
	return err
}
