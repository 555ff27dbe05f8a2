package construct

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The wanted values are those of libtensorflow 2.19.1. The true ones are 33, 114 and -21.
func TestSeveredInputs(t *testing.T) {
	for i, want := range [][2]float64{{15, 33}, {114, 114}, {-21, -21}} {
		s := newSketch(t)
		x := s.number(3)
		square := s.op("Square", x)
		product := s.op("Mul", square, []Output{x, square, s.op("Neg", x)}[i])
		for order, ys := range [][]Output{{square, product}, {product, square}} {
			severed, err := s.SeveredInputs(ys, []Output{x})
			s.must(err)
			dx, err := s.AddGradients("", ys, []Output{x}, nil, severed...)
			s.must(err)
			s.expect("the gradient", s.fetch(s.session(), nil, dx...), want[order])
		}
	}
}

func TestConfig(t *testing.T) {
	s := newSketch(t)
	config, err := NewConfig("", &pb.ConfigProto{DeviceCount: map[string]int32{"CPU": 2}, OperationTimeoutInMs: 3600_000})
	s.must(err)
	if len(config.Devices) != 2 || config.Devices[1].Name != "/job:localhost/replica:0/task:0/device:CPU:1" {
		t.Errorf("the devices are %v", config.Devices)
	}
	for options, want := range map[*pb.RunOptions]time.Duration{nil: time.Hour, {TimeoutInMs: 7200_000}: 2 * time.Hour} {
		ctx, cancel := config.Limit(context.Background(), options)
		if deadline, _ := ctx.Deadline(); time.Until(deadline).Round(time.Hour) != want {
			t.Errorf("with %v the deadline is %v, want one in %v", options, deadline, want)
		}
		cancel()
	}
	_, err = NewConfig("elsewhere", nil)
	s.refuses("an unknown target", err, status.NotFound)
}

func TestRunAndReport(t *testing.T) {
	s := newSketch(t)
	x := s.placeholder("x", tensor.Float64)
	s.op("Exp", x)
	s.must(s.Extend(&pb.GraphDef{Node: []*pb.NodeDef{{Name: "y", Op: "Neg", Input: []string{"x", "^x"}, Attr: s.Node("Exp").Def().Attr}}}))
	request, fed, results := feeds{x: tensor.Scalar(2.0)}.request([]Output{s.Node("y").Output(0)})
	options := &pb.RunOptions{TraceLevel: pb.RunOptions_FULL_TRACE, OutputPartitionGraphs: true}
	report, err := s.session().RunAndReport(context.Background(), options, request, fed, results)
	s.must(err)
	s.expect("y", tensor.Data[float64](results[0]), -2)
	timed, listed := mapSlice(report.StepStats.DevStats[0].NodeStats, (*pb.NodeExecStats).GetNodeName), mapSlice(report.PartitionGraphs[0].Node, (*pb.NodeDef).GetName)
	if !slices.Contains(timed, "y") || !slices.Contains(listed, "y") || slices.Contains(listed, "Exp") {
		t.Errorf("the report times %q and lists %q", timed, listed)
	}
	_, err = s.try(s.session(), feeds{x: tensor.Scalar(2.0)}, x)
	s.refuses("fetching a feed", err, status.InvalidArgument)
}
