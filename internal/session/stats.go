package session

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Stats is Run that also gives the time of each step, in the form of TensorFlow's traces.
func (c *Callable) Stats(ctx context.Context, device string, feeds, results []*tensor.Tensor) (*pb.StepStats, error) {
	trace, err := c.Trace(ctx, feeds, results)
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
	stats := &pb.DeviceStepStats{Device: device}
	for _, step := range trace.Timings {
		start, micros, nanos := began.Add(step.Start), step.Duration.Microseconds(), step.Duration.Nanoseconds()
		inputs := make([]string, len(step.Inputs))
		for i, id := range step.Inputs {
			inputs[i] = trace.Steps[id].Name
		}
		stats.NodeStats = append(stats.NodeStats, &pb.NodeExecStats{
			NodeName: step.Name, TimelineLabel: fmt.Sprintf("%s = %s(%s)", step.Name, step.Op, strings.Join(inputs, ", ")),
			ScheduledMicros: start.UnixMicro(), AllStartMicros: start.UnixMicro(), OpEndRelMicros: micros, AllEndRelMicros: micros,
			ScheduledNanos: start.UnixNano(), AllStartNanos: start.UnixNano(), OpEndRelNanos: nanos, AllEndRelNanos: nanos,
		})
	}
	return &pb.StepStats{DevStats: []*pb.DeviceStepStats{stats}}, nil
}
