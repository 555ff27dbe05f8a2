// Package serving is a model server that speaks TensorFlow Serving's protocols.
//
// A request comes in through package rest or grpcapi, takes a version from package versions,
// is checked by package infer, and waits for its turn in package queue.
package serving

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/config"
	"github.com/runnel-ml/runnel/internal/serving/grpcapi"
	"github.com/runnel-ml/runnel/internal/serving/infer"
	"github.com/runnel-ml/runnel/internal/serving/metrics"
	"github.com/runnel-ml/runnel/internal/serving/queue"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/serving/rest"
	"github.com/runnel-ml/runnel/internal/serving/versions"
	"github.com/runnel-ml/runnel/internal/status"
)

// Server is a running model server.
type Server struct {
	// GRPCAddress and RESTAddress are where it listens, or empty.
	GRPCAddress, RESTAddress string

	options Options
	ctx     context.Context // ends when the server must stop
	stop    context.CancelFunc
	models  *versions.Manager
	grpc    *grpcapi.Server
	rest    *rest.Server
	tasks   sync.WaitGroup
	failed  chan error // has the first listener's failure

	configText []byte // of the file, when it was last applied without an error
}

// Start loads the models and then opens the ports, so that an open port means a ready server.
// The server runs until ctx ends. The caller must call Wait.
func Start(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{options: options, failed: make(chan error, 1)}
	s.ctx, s.stop = context.WithCancel(ctx)
	if err := s.assemble(); err != nil {
		s.stop()
		return nil, err
	}
	if err = s.loadModels(); err == nil {
		err = s.listen()
	}
	if err != nil {
		s.shutDown()
		return nil, err
	}
	s.every(options.PollFolders, func() { s.models.Poll(s.ctx) })
	if options.ConfigFile != "" {
		s.every(options.PollConfig, s.configWatcher())
	}
	options.Log.Info("serving", "grpc", s.GRPCAddress, "rest", s.RESTAddress)
	return s, nil
}

// assemble reads the files that are read once, and makes the parts.
func (s *Server) assemble() (err error) {
	o, counts := s.options, metrics.New()
	budget := &quota.Budget{Each: o.MaxRequestBytes, Total: o.MaxPendingBytes}
	queueing := queue.Options{Runs: o.Runs, MaxWaiting: o.MaxQueued}
	if o.Batching {
		if queueing.Batching, err = config.ReadBatching(o.BatchingFile, o.Log); err != nil {
			return err
		}
	}
	s.models = versions.New(versions.Options{
		Servable: infer.Options{
			Model: o.Model, Queue: queueing, Warmups: o.Warmups, MaxInputBytes: o.MaxRequestBytes,
			RawTensors: o.RawTensors, Metrics: counts, Log: o.Log,
		},
		Settle: o.Settle, Recheck: o.PollFolders, Retries: o.LoadRetries, RetryAfter: o.RetryAfter, EarlyLabels: o.EarlyLabels,
	})

	handler := &rest.Handler{Models: s.models, Budget: budget, Timeout: o.RESTTimeout, CORS: o.CORS, Metrics: counts.Handler(), MetricsPath: o.MetricsPath}
	if o.MonitoringFile != "" {
		if handler.MetricsPath, err = config.ReadMetricsPath(o.MonitoringFile, o.Log); err != nil {
			return err
		}
	}
	s.rest = rest.NewServer(handler, o.Log)

	grpcOptions := grpcapi.Options{Models: s.models, Budget: budget}
	if o.AllowReload {
		grpcOptions.Reload = func(models *servingpb.ModelServerConfig) error { return s.models.Configure(s.ctx, models) }
	}
	if o.SSLFile != "" {
		if grpcOptions.TLS, err = config.ReadTLS(o.SSLFile); err != nil {
			return err
		}
		if o.RESTAddress != "" {
			o.Log.Warn("the SSL configuration covers gRPC alone: the REST port is cleartext and checks no client")
		}
	}
	s.grpc = grpcapi.NewServer(grpcOptions)
	return nil
}

func (s *Server) listen() (err error) {
	if s.GRPCAddress, err = s.serve("tcp", s.options.GRPCAddress, s.grpc.Serve); err != nil {
		return err
	}
	removeStaleSocket(s.options.GRPCSocket)
	if _, err = s.serve("unix", s.options.GRPCSocket, s.grpc.Serve); err != nil {
		return err
	}
	s.RESTAddress, err = s.serve("tcp", s.options.RESTAddress, s.rest.Serve)
	return err
}

// removeStaleSocket removes what a server that was killed has left.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
	} else {
		_ = os.Remove(path) // listening will say what is wrong
	}
}

func (s *Server) serve(network, address string, serve func(net.Listener) error) (bound string, err error) {
	if address == "" {
		return "", nil
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", status.Errorf(status.Unavailable, "%w", err)
	}
	s.tasks.Go(func() {
		if err := serve(listener); s.ctx.Err() == nil {
			select {
			case s.failed <- err:
			default:
			}
		}
	})
	return listener.Addr().String(), nil
}

// every runs a task, with a pause before each time, until the server stops.
func (s *Server) every(pause time.Duration, task func()) {
	if pause > 0 {
		s.tasks.Go(func() {
			for s.sleep(pause) {
				task()
			}
		})
	}
}

// sleep reports whether the server still runs afterwards.
func (s *Server) sleep(pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// Wait returns once the server has been told to stop, or has failed, and its requests have finished.
func (s *Server) Wait() (err error) {
	select {
	case err = <-s.failed:
	case <-s.ctx.Done():
	}
	s.options.Log.Info("draining")
	if finished := s.shutDown(); !finished {
		err = errors.Join(err, status.Errorf(status.DeadlineExceeded, "requests were cancelled after draining for %v", s.options.DrainTimeout))
	}
	return err
}

// shutDown reports whether every request finished in time.
func (s *Server) shutDown() (finished bool) {
	s.stop()
	patience, cancel := context.WithTimeout(context.Background(), s.options.DrainTimeout)
	defer cancel()
	var both sync.WaitGroup
	both.Go(func() { s.grpc.Drain(patience) })
	s.rest.Drain(patience)
	both.Wait()
	finished = patience.Err() == nil
	s.tasks.Wait()
	s.models.Close()
	return finished
}
