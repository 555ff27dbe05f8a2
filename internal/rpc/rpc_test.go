package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tftest"
)

type text = wrapperspb.StringValue

const (
	ask  Unary[text, text]     = "/test/Ask"
	talk Streaming[text, text] = "/test/Talk"
)

func serve(t *testing.T, address string) (s *Server, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	s, listener := NewServer(ctx, nil), must(net.Listen("tcp", address))
	go func() { _ = s.Serve(listener) }()
	stop = sync.OnceFunc(func() {
		cancel(status.Errorf(status.Unavailable, "closing time"))
		s.Stop()
	})
	t.Cleanup(stop)
	return s, stop
}

func connect(t *testing.T, address string, options DialOptions) *Conn {
	conn := must(Dial("the peer", address, options))
	t.Cleanup(conn.Close)
	return conn
}

func pair(t *testing.T) (*Server, *Conn) {
	address := tftest.Addresses(t, 1)[0]
	s, _ := serve(t, address)
	return s, connect(t, address, DialOptions{})
}

func expect(t *testing.T, err error, code status.Code, words string) {
	t.Helper()
	if status.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, words)
	}
}

// This also fails if grpc-go rewords the complaint that undoMismatch reads.
func TestErrorsKeepCodeTextAndPayloads(t *testing.T) {
	s, conn := pair(t)
	const message = "100% \"odd\", grpc-message=\\ é\n"
	for code := status.Canceled; code <= status.Unauthenticated; code++ {
		ask.Handle(s, func(context.Context, *text) (*text, error) {
			return nil, WithPayload(WithPayload(status.Errorf(code, "%s", message), "empty", nil), "bytes", []byte{0, 0xff})
		})
		_, err := ask.Call(t.Context(), conn, new(text))
		if payloads := Payloads(err); status.CodeOf(err) != code || err.Error() != message || len(payloads) != 2 || string(payloads["bytes"]) != "\x00\xff" {
			t.Errorf("%v came as %v: %q with %q", code, status.CodeOf(err), err, payloads)
		}
	}
}

func TestServerSurvivesItsHandlers(t *testing.T) {
	s, conn := pair(t)
	_, err := ask.Call(t.Context(), conn, new(text))
	expect(t, err, status.Unimplemented, "/test/Ask")
	ask.Handle(s, func(_ context.Context, request *text) (*text, error) { panic(strings.Repeat("\xff", 1<<20)) })
	_, err = ask.Call(t.Context(), conn, new(text))
	expect(t, err, status.Internal, "[...]")
}

func TestStream(t *testing.T) {
	s, conn := pair(t)
	talk.Handle(s, func(_ context.Context, stream *Stream[text, text]) error {
		request, err := stream.Recv()
		if err == nil {
			err = stream.Send(request)
		}
		return errors.Join(err, WithPayload(status.Errorf(status.OutOfRange, "enough"), "why", nil))
	})
	stream, long := must(talk.Open(t.Context(), conn)), strings.Repeat("x", 5<<20)
	defer stream.Close()
	if err := stream.Send(&text{Value: long}); err != nil || must(stream.Recv()).Value != long {
		t.Errorf("the message did not come back: %v", err)
	}
	_, err := stream.Recv()
	expect(t, err, status.OutOfRange, "enough")
	if err := stream.Send(new(text)); !errors.Is(err, io.EOF) {
		t.Errorf("sending after the end gives %v", err)
	}
}

func TestPeerComesAndGoes(t *testing.T) {
	address := tftest.Addresses(t, 1)[0]
	conn := connect(t, address, DialOptions{})
	_, err := ask.Call(t.Context(), conn, new(text))
	expect(t, err, status.Unavailable, "the peer at "+address)
	expect(t, connect(t, address, DialOptions{StartupTimeout: time.Millisecond}).AwaitUp(t.Context()), status.Unavailable, "did not come up")

	s, stop := serve(t, address)
	ask.Handle(s, func(ctx context.Context, _ *text) (*text, error) {
		go stop()
		<-ctx.Done()
		return nil, ctx.Err()
	})
	_, err = ask.CallWhenUp(t.Context(), conn, new(text))
	expect(t, err, status.Unavailable, "closing time")
	watched, unwatch := conn.Watch(t.Context())
	defer unwatch()
	<-watched.Done()
	expect(t, context.Cause(watched), status.Unavailable, "the peer at "+address+" is down")
}

func TestOnlyASilentPeerIsFrozen(t *testing.T) {
	addresses := tftest.Addresses(t, 2)
	silent := must(net.Listen("tcp", addresses[0]))
	defer silent.Close()
	s, _ := serve(t, addresses[1])
	options, givenUp := DialOptions{PeerTimeout: time.Second}, make(chan struct{})
	ask.Handle(s, func(_ context.Context, request *text) (*text, error) {
		<-givenUp
		time.Sleep(options.PeerTimeout / 2)
		return request, nil
	})
	go func() {
		defer close(givenUp)
		_, err := ask.Call(t.Context(), connect(t, addresses[0], options), new(text))
		expect(t, err, status.Unavailable, "the peer at "+addresses[0]+" has not answered")
	}()
	if _, err := ask.Call(t.Context(), connect(t, addresses[1], options), new(text)); err != nil {
		t.Errorf("a slow call failed: %v", err)
	}
	<-givenUp
}
