package construct

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/runnel-ml/runnel/internal/exec"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	devicePrefix = "/job:localhost/replica:0/task:0/device:CPU:"
	maxDevices   = 1 << 12
	// DeviceMemory is the limit that TensorFlow states for a CPU, and does not enforce.
	DeviceMemory = 256 << 20
)

// Config is what a ConfigProto means for a session.
type Config struct {
	// Threads caps the threads of one run. Zero means all cores.
	Threads int
	// Timeout, unless it is zero, ends the runs that set none of their own.
	Timeout time.Duration
	// Devices are names for the one CPU.
	Devices []Device
}

// Device is a logical CPU.
type Device struct {
	Name string
	// Incarnation tells it from other devices of that name, and is never zero.
	Incarnation uint64
}

// NewConfig interprets a session's target, which must be this process, and its ConfigProto, which may be nil.
func NewConfig(target string, proto *pb.ConfigProto) (Config, error) {
	if target != "" {
		return Config{}, status.Errorf(status.NotFound, "no kind of session serves the target %q", target)
	}
	count, stated := proto.GetDeviceCount()["CPU"]
	if !stated {
		count = 1
	}
	if count < 1 || count > maxDevices {
		return Config{}, status.Invalidf("a session needs from 1 to %d CPU devices, not %d", maxDevices, count)
	}
	c := Config{Threads: max(0, int(proto.GetIntraOpParallelismThreads())), Timeout: milliseconds(proto.GetOperationTimeoutInMs())}
	for i := range count {
		c.Devices = append(c.Devices, Device{fmt.Sprint(devicePrefix, i), rand.Uint64() | 1})
	}
	return c, nil
}

func milliseconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Limit returns a context that ends when a run with these options, which may be nil, has timed out.
func (c Config) Limit(ctx context.Context, options *pb.RunOptions) (context.Context, context.CancelFunc) {
	if timeout := cmp.Or(milliseconds(options.GetTimeoutInMs()), c.Timeout); timeout > 0 {
		return context.WithTimeout(ctx, timeout)
	}
	return ctx, func() {}
}

// RunAndReport is Run that returns the metadata for which options ask, or nil if they ask for none.
func (s *Session) RunAndReport(ctx context.Context, options *pb.RunOptions, request Request, feeds, results []*tensor.Tensor) (*pb.RunMetadata, error) {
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

func (s *Session) trace(ctx context.Context, request Request, feeds, results []*tensor.Tensor) (*pb.StepStats, error) {
	callable, err := s.Callable(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	trace, err := callable.Trace(ctx, feeds, results)
	if err != nil {
		return nil, err
	}
	// Steps are timed from the start of the plan, which compiling may have delayed.
	began := time.Now()
	var length time.Duration
	for _, step := range trace.Timings {
		length = max(length, step.Start+step.Duration)
	}
	began = began.Add(-length)
	device := &pb.DeviceStepStats{Device: devicePrefix + "0", NodeStats: mapSlice(trace.Timings, func(step exec.StepTiming) *pb.NodeExecStats {
		start, micros, nanos := began.Add(step.Start), step.Duration.Microseconds(), step.Duration.Nanoseconds()
		inputs := mapSlice(step.Inputs, func(id int) string { return trace.Steps[id].Name })
		return &pb.NodeExecStats{
			NodeName: step.Name, TimelineLabel: fmt.Sprintf("%s = %s(%s)", step.Name, step.Op, strings.Join(inputs, ", ")),
			ScheduledMicros: start.UnixMicro(), AllStartMicros: start.UnixMicro(), OpEndRelMicros: micros, AllEndRelMicros: micros,
			ScheduledNanos: start.UnixNano(), AllStartNanos: start.UnixNano(), OpEndRelNanos: nanos, AllEndRelNanos: nanos,
		}
	})}
	return &pb.StepStats{DevStats: []*pb.DeviceStepStats{device}}, nil
}
