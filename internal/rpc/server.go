package rpc

import (
	"context"
	"crypto/tls"
	"math"
	"net"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/runnel-ml/runnel/internal/status"
)

const (
	maxMessageBytes = math.MaxInt32 // as in TensorFlow
	// Windows of a fixed size spare each small call the pings by which gRPC would estimate one.
	windowBytes = 64 << 20
	bufferBytes = 256 << 10
	// drainTime is how long a stopping server lets its last responses travel.
	drainTime = time.Second
)

type handler func(context.Context, grpc.ServerStream) error

// Server answers the methods that were added to it, before or after it began to serve.
type Server struct {
	grpc     *grpc.Server
	ctx      context.Context
	handlers sync.Map // of handler, by path
}

// NewServer returns a server with no methods. When ctx ends, calls in flight fail with its cause.
// A nil config means cleartext.
func NewServer(ctx context.Context, config *tls.Config) *Server {
	s := &Server{ctx: ctx}
	s.grpc = grpc.NewServer(append(Inflating(maxMessageBytes),
		grpc.Creds(transportSecurity(config)),
		grpc.UnknownServiceHandler(s.dispatch),
		grpc.ForceServerCodecV2(Codec{}),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes),
		grpc.NumStreamWorkers(uint32(4*runtime.GOMAXPROCS(0))),
		grpc.ConnectionTimeout(10*time.Second),
		// This ends the calls of a client whose machine has vanished.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)...)
	return s
}

func transportSecurity(config *tls.Config) credentials.TransportCredentials {
	if config == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(config)
}

func (s *Server) handle(path string, h handler) { s.handlers.Store(path, h) }

func (s *Server) dispatch(_ any, stream grpc.ServerStream) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := s.run(ctx, stream)
	if err != nil && s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	return toWire(err, stream)
}

func (s *Server) run(ctx context.Context, stream grpc.ServerStream) (err error) {
	defer status.Recover(&err)
	path, _ := grpc.MethodFromServerStream(stream)
	h, found := s.handlers.Load(path)
	if !found {
		return status.Errorf(status.Unimplemented, "this task does not serve %s", path)
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return h.(handler)(ctx, stream)
}

// Serve answers calls until Stop, and closes the listener.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(Guard(listener)) }

// Stop closes every connection, and returns once the handlers have. The server's context must have ended.
func (s *Server) Stop() {
	impatience := time.AfterFunc(drainTime, s.grpc.Stop)
	defer impatience.Stop()
	s.grpc.GracefulStop()
}
