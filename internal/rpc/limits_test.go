package rpc

import (
	"bytes"
	"compress/gzip"
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

func echo[M any](_ context.Context, request *M) (*M, error) { return request, nil }

func TestBadRequestsAreTheCallersFault(t *testing.T) {
	s, conn := pair(t)
	const nest Unary[structpb.Value, structpb.Value] = "/test/Nest"
	nest.Handle(s, echo)
	deep := structpb.NewBoolValue(true)
	for range 100 {
		deep = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{deep}})
	}
	_, err := nest.Call(t.Context(), conn, deep)
	expect(t, err, status.InvalidArgument, "nesting limit")

	ask.Handle(s, echo)
	_, err = Unary[wrapperspb.BytesValue, text](ask).Call(t.Context(), conn, wrapperspb.Bytes([]byte{0xff}))
	expect(t, err, status.InvalidArgument, "not a StringValue")
}

func TestCompressedRequests(t *testing.T) {
	s, conn := pair(t)
	ask.Handle(s, echo)
	for _, size := range []int{0, bulkBytes - 2, 1 << 20} {
		request, response := &text{Value: strings.Repeat("x", size)}, new(text)
		if err := conn.channel.Invoke(t.Context(), string(ask), request, response, grpc.UseCompressor("gzip")); err != nil || response.Value != request.Value {
			t.Errorf("%d bytes came back as %d: %v", size, len(response.Value), err)
		}
	}
}

func TestInflatingStopsWhereTheRoomEnds(t *testing.T) {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	must(w.Write(make([]byte, 4<<20)))
	must(0, w.Close())
	small := limits.Set{limits.Memory: 1 << 20}
	z := inflater{limit: maxMessageBytes, turns: make(chan struct{}, 1), reserve: func(size int) error { return small.Check(limits.Memory, size, "it") }}
	expect(t, decode(&Frames{frames(must(z.Do(&compressed)), 1<<30)}, new(text)), status.ResourceExhausted, "decompressed")
}

func TestAConnectionBreaksRatherThanFillTheProcess(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	defer far.Close()
	_, err := (&metered{Conn: near, unchecked: limits.Capacity()}).Read(make([]byte, 1))
	expect(t, err, status.ResourceExhausted, "memory limit")
}

func TestAHandlerCanTellThatItsCallerHasLeft(t *testing.T) {
	s, conn := pair(t)
	callers := make(chan *Caller, 1)
	ask.Handle(s, func(ctx context.Context, request *text) (*text, error) {
		callers <- CallerOf(ctx)
		return request, nil
	})
	must(ask.Call(t.Context(), conn, new(text)))
	caller := <-callers
	if caller == nil || caller.Absence() != 0 {
		t.Fatalf("the caller is %v", caller)
	}
	conn.Close()
	for deadline := time.Now().Add(time.Minute); caller.Absence() == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the caller is still there")
		}
	}
}
