// Package rpc is gRPC as the tasks of a TensorFlow cluster speak it.
//
// A method is declared once, as a [Unary] or a [Streaming] with its path, and that value serves it on
// a [Server] and calls it over a [Conn]. Errors on both sides are those of package status.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/runnel-ml/runnel/internal/status"
)

// The paths of TensorFlow's services, to which a method's name is added.
const (
	MasterService       = "/tensorflow.MasterService/"
	WorkerService       = "/tensorflow.WorkerService/"
	EagerService        = "/tensorflow.eager.EagerService/"
	CoordinationService = "/tensorflow.CoordinationService/"
)

// Unary is the path of a method that has one request and one response.
type Unary[Request, Response any] string

// Handle serves the method. The handler's context ends when the caller gives up or the server stops.
// A response is read after the handler has returned, so it must not hold borrowed memory.
func (m Unary[Request, Response]) Handle(s *Server, handler func(context.Context, *Request) (*Response, error)) {
	s.handle(string(m), func(ctx context.Context, stream grpc.ServerStream) error {
		call := serverEnd[Response, Request](stream)
		request, err := call.Recv()
		if errors.Is(err, io.EOF) {
			return status.Invalidf("the call has no request")
		} else if err != nil {
			return err
		}
		response, err := handler(ctx, request)
		if err != nil {
			return err
		}
		return call.Send(response)
	})
}

// Call calls the method. It fails if the peer is down, or dies or freezes meanwhile, and sets no other deadline.
func (m Unary[Request, Response]) Call(ctx context.Context, c *Conn, request *Request) (*Response, error) {
	response := new(Response)
	if err := m.CallInto(ctx, c, request, response); err != nil {
		return nil, err
	}
	return response, nil
}

// CallWhenUp is Call for a peer that may not have started yet.
func (m Unary[Request, Response]) CallWhenUp(ctx context.Context, c *Conn, request *Request) (*Response, error) {
	if err := c.AwaitUp(ctx); err != nil {
		return nil, err
	}
	return m.Call(ctx, c, request)
}

// CallInto is Call with a response that the caller has prepared.
func (m Unary[Request, Response]) CallInto(ctx context.Context, c *Conn, request *Request, response *Response) error {
	out, err := encode(request)
	if err != nil {
		return err
	}
	ctx, stop := c.Watch(ctx)
	defer stop()
	c.reconnect(ctx)
	var trailer metadata.MD
	in := new(Frames)
	if err := c.channel.Invoke(ctx, string(m), out, in, grpc.Trailer(&trailer)); err != nil {
		in.Free()
		return c.explain(ctx, err, trailer)
	}
	if err := decode(in, response); err != nil {
		return fmt.Errorf("the answer of %v: %w", c, err)
	}
	return nil
}

// Streaming is the path of a method with a stream each way.
type Streaming[Request, Response any] string

// Stream is one end of a streaming call. One goroutine may send while another receives.
type Stream[Out, In any] struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	explain func(error) error
	close   func()
}

func serverEnd[Out, In any](stream grpc.ServerStream) *Stream[Out, In] {
	return &Stream[Out, In]{stream, func(err error) error { return fromWire(err, nil) }, func() {}}
}

// Send sends a message. On the caller's end, io.EOF says that the call is over, and Recv then says why.
func (s *Stream[Out, In]) Send(message *Out) error {
	frames, err := encode(message)
	if err != nil {
		return err
	}
	return s.failure(s.stream.SendMsg(frames))
}

// Recv returns the next message, or io.EOF once the other end has finished without an error.
func (s *Stream[Out, In]) Recv() (*In, error) {
	frames, message := new(Frames), new(In)
	if err := s.stream.RecvMsg(frames); err != nil {
		return nil, s.failure(err)
	}
	if err := decode(frames, message); err != nil {
		return nil, err
	}
	return message, nil
}

func (s *Stream[Out, In]) failure(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return s.explain(err)
}

// Close ends a stream that Open made, and drops whatever is under way.
func (s *Stream[Out, In]) Close() { s.close() }

// Handle serves the method. The stream ends with the handler's error.
func (m Streaming[Request, Response]) Handle(s *Server, handler func(context.Context, *Stream[Response, Request]) error) {
	s.handle(string(m), func(ctx context.Context, stream grpc.ServerStream) error {
		return handler(ctx, serverEnd[Response, Request](stream))
	})
}

// Open starts a call, which the caller must close. It fails as [Unary.Call] does.
func (m Streaming[Request, Response]) Open(ctx context.Context, c *Conn) (*Stream[Request, Response], error) {
	ctx, stop := c.Watch(ctx)
	c.reconnect(ctx)
	stream, err := c.channel.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, string(m))
	if err != nil {
		defer stop()
		return nil, c.explain(ctx, err, nil)
	}
	return &Stream[Request, Response]{stream, func(err error) error { return c.explain(ctx, err, stream.Trailer()) }, stop}, nil
}
