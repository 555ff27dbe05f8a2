// Package grpcapi serves TensorFlow Serving's PredictionService and ModelService, and gRPC's health checks.
package grpcapi

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/serving/versions"
)

const (
	// A stream's window holds a typical image. Fixed windows spare each call the pings by which gRPC would estimate them.
	streamWindowBytes = 1 << 20
	connWindowBytes   = 16 << 20
	maxStreams        = 1024 // of one connection
)

// Options configures a Server.
type Options struct {
	Models *versions.Manager
	Budget *quota.Budget
	// Reload applies a configuration that a client sends. Nil refuses it.
	Reload func(*servingpb.ModelServerConfig) error
	// TLS is nil for cleartext.
	TLS *tls.Config
}

// Server is the gRPC side of a model server.
type Server struct {
	options    Options
	grpc       *grpc.Server
	health     *health.Server
	endWatches context.CancelFunc
}

// NewServer returns a server that reports itself healthy.
func NewServer(options Options) *Server {
	settings := append(rpc.Inflating(options.Budget.Each),
		grpc.ForceServerCodecV2(rpc.Codec{}),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(streamWindowBytes), grpc.StaticConnWindowSize(connWindowBytes),
		grpc.NumStreamWorkers(uint32(4*runtime.GOMAXPROCS(0))),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	if options.TLS != nil {
		settings = append(settings, grpc.Creds(credentials.NewTLS(options.TLS)))
	}
	draining, endWatches := context.WithCancel(context.Background())
	s := &Server{options: options, grpc: grpc.NewServer(settings...), health: health.NewServer(), endWatches: endWatches}
	for name, methods := range s.services() {
		s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: protoPackage + name, Methods: methods}, nil)
		s.health.SetServingStatus(name, grpc_health_v1.HealthCheckResponse_SERVING) // TensorFlow Serving leaves out the package
		s.health.SetServingStatus(protoPackage+name, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(s.grpc, drainingHealth{s.health, draining})
	return s
}

// Serve answers calls until Drain, and closes the listener.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(rpc.Guard(listener)) }

// Drain refuses new calls and waits for those in flight. If ctx ends first it cancels them.
func (s *Server) Drain(ctx context.Context) {
	s.health.Shutdown()
	s.endWatches()
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()
}
