package construct

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	devicePrefix = "/job:localhost/replica:0/task:0/device:CPU:"
	maxDevices   = 1 << 12
	// deviceMemory is the limit that TensorFlow states for a CPU, and does not enforce.
	deviceMemory = 256 << 20
)

// Config is what a ConfigProto means for a session.
type Config struct {
	// Threads caps the threads of one run. Zero means all cores.
	Threads int
	// Timeout, unless it is zero, ends the runs that set none of their own.
	Timeout time.Duration
	// Devices are names for the one CPU.
	Devices []Device

	dial func() (Master, error) // unless the target is this process
}

// Device is a logical CPU, or a device of a cluster.
type Device struct {
	Name, Type string
	Memory     int64
	// Incarnation tells it from other devices of that name, and is never zero.
	Incarnation uint64
}

// NewConfig interprets a session's target, which is empty for this process, and its ConfigProto, which may be nil.
func NewConfig(target string, proto *pb.ConfigProto) (Config, error) {
	if target != "" {
		dial, err := dialerFor(target, proto)
		return Config{Timeout: Milliseconds(proto.GetOperationTimeoutInMs()), dial: dial}, err
	}
	count, stated := proto.GetDeviceCount()["CPU"]
	if !stated {
		count = 1
	}
	if count < 1 || count > maxDevices {
		return Config{}, status.Invalidf("a session needs from 1 to %d CPU devices, not %d", maxDevices, count)
	}
	c := Config{Threads: max(0, int(proto.GetIntraOpParallelismThreads())), Timeout: Milliseconds(proto.GetOperationTimeoutInMs())}
	for i := range count {
		c.Devices = append(c.Devices, Device{fmt.Sprint(devicePrefix, i), "CPU", deviceMemory, rand.Uint64() | 1})
	}
	return c, nil
}

// Remote reports whether the target is another process.
func (c Config) Remote() bool { return c.dial != nil }

// NewSession returns a session for g on the target, which it does not yet call. env, which may be nil, serves a local one.
func (c Config) NewSession(g *Graph, env *kernel.Env) (*Session, error) {
	s, err := NewSession(g, session.Options{Env: env, Threads: c.Threads})
	if err != nil || !c.Remote() {
		return s, err
	}
	master, err := c.dial()
	if err != nil {
		return nil, err
	}
	s.remote = &remote{Master: master, graph: g, turn: make(chan struct{}, 1)}
	return s, nil
}

// ListDevices returns the devices of a session that has this configuration.
func (c Config) ListDevices(ctx context.Context, s *Session) (devices []Device, err error) {
	if s.remote == nil {
		return c.Devices, nil
	}
	if err := s.Extend(ctx); err != nil { // which creates the master's session
		return nil, err
	}
	err = s.whileOpen(ctx, func(ctx context.Context) (err error) {
		devices, err = s.remote.Devices(ctx)
		return err
	})
	return devices, err
}

// Reset is Master.Reset on a remote target.
func (c Config) Reset(ctx context.Context, containers []string) error {
	master, err := c.dial()
	if err != nil {
		return err
	}
	return errors.Join(master.Reset(ctx, containers), master.Close())
}

// Milliseconds converts one of TensorFlow's time-outs. Zero means none.
func Milliseconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Limit returns a context that ends when a run with these options, which may be nil, has timed out.
func (c Config) Limit(ctx context.Context, options *pb.RunOptions) (context.Context, context.CancelFunc) {
	if timeout := cmp.Or(Milliseconds(options.GetTimeoutInMs()), c.Timeout); timeout > 0 {
		return context.WithTimeout(ctx, timeout)
	}
	return ctx, func() {}
}

// RunAndReport is Run that returns the metadata for which options ask, or nil if they ask for none.
func (s *Session) RunAndReport(ctx context.Context, options *pb.RunOptions, request Request, feeds, results []*tensor.Tensor) (*pb.RunMetadata, error) {
	if s.remote != nil {
		return s.runRemotely(ctx, request, "", options, feeds, results)
	}
	var stats *pb.StepStats
	var err error
	if options.GetTraceLevel() > pb.RunOptions_NO_TRACE {
		stats, err = s.trace(ctx, request, feeds, results)
	} else {
		err = s.Run(ctx, request, feeds, results)
	}
	if err != nil || stats == nil && !options.GetOutputPartitionGraphs() {
		return nil, err
	}
	metadata := &pb.RunMetadata{StepStats: stats}
	if options.OutputPartitionGraphs {
		var names graph.Request
		names.Feeds, names.Fetches, names.Targets = request.names()
		def := s.graph.Def()
		def.Node, err = s.engine.Graph().Select(names)
		metadata.PartitionGraphs = []*pb.GraphDef{def}
	}
	return metadata, err
}

func (s *Session) trace(ctx context.Context, request Request, feeds, results []*tensor.Tensor) (stats *pb.StepStats, err error) {
	callable, err := s.Callable(request)
	if err != nil {
		return nil, err
	}
	err = s.whileOpen(ctx, func(ctx context.Context) (err error) {
		stats, err = callable.Stats(ctx, devicePrefix+"0", feeds, results)
		return err
	})
	return stats, err
}
