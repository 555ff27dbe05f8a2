package rpc

import (
	"compress/gzip"
	"errors"
	"io"
	"runtime"
	"slices"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // to answer in kind

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

// Inflating returns the options of a server that takes messages of up to limit bytes, with or without gzip.
// A few kilobytes of gzip can stand for all of those, so messages are inflated a few at a time, as far as there is room.
func Inflating(limit int) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(limit),
		//nolint:staticcheck // its successor is one for the whole process, and knows no limit
		grpc.RPCDecompressor(&inflater{limit: limit, reserve: limits.Reserve, turns: make(chan struct{}, runtime.GOMAXPROCS(0))}),
	}
}

type inflater struct {
	limit   int
	reserve func(bytes int) error
	turns   chan struct{}
}

// refusal stands in for a message that there was no room to inflate, since gRPC would report an error as INTERNAL.
// No message starts with a zero.
const refusal = "\x00no room"

func (*inflater) Type() string { return "gzip" }

// Do stops one byte past the limit, at which gRPC refuses the message.
func (z *inflater) Do(compressed io.Reader) ([]byte, error) {
	z.turns <- struct{}{}
	defer func() { <-z.turns }()
	source, err := gzip.NewReader(compressed)
	var message []byte
	for err == nil && len(message) <= z.limit {
		if len(message) == cap(message) {
			more := min(max(len(message), bulkBytes), z.limit-len(message)) + 1
			if z.reserve(len(message)+more) != nil {
				return []byte(refusal), nil
			}
			message = slices.Grow(message, more)
		}
		var n int
		n, err = source.Read(message[len(message):cap(message)])
		message = message[:len(message)+n]
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return message, err
}

// Refused returns an error if the frames stand for a message that there was no room to inflate.
func (f *Frames) Refused() error {
	if len(f.BufferSlice) == 1 && string(f.BufferSlice[0].ReadOnlyData()) == refusal {
		return status.Errorf(status.ResourceExhausted, "the message, once it is decompressed, is above the process's memory limit")
	}
	return nil
}
