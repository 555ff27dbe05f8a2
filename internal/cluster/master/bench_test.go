package master_test

import (
	"slices"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
)

// BenchmarkScalarStep times a step that multiplies a fed scalar by a variable, on a cluster of Runnel's and on
// one of TensorFlow's. Each task is a process. One client drives both, in turns, so only the servers differ.
func BenchmarkScalarStep(b *testing.B) {
	const batch, mostRatio = 50, 0.8
	ours, theirs := clustertest.New(b, "ps", "worker"), clustertest.New(b, "ps", "worker")
	for _, task := range []*tftest.Process{
		theirs.StartTensorFlow(b, "ps", 0), theirs.StartTensorFlow(b, "worker", 0), ours.StartRunnel(b, "ps", 0), ours.StartRunnel(b, "worker", 0),
	} {
		task.Expect("ready")
	}
	for _, holder := range []string{"worker", "ps"} {
		b.Run("variable on the "+holder, func(b *testing.B) {
			g := graphtest.New(b)
			x, v := g.Input(tensor.Int32), variable(g, holder, "v")
			set, y := g.Op("AssignVariableOp", v, g.Int(7)), on("worker", g.Op("Mul", x, read(g, v)))
			timer := func(layout clustertest.Cluster) func() time.Duration {
				c := connect(b, layout.Target("worker", 0), g.Def, nil)
				c.expect("[]", nil, set)
				c.expect("[42]", feeds{x: 6}, y)
				request, fed, results := c.request([]value{x}, y), []*tensor.Tensor{tensor.Scalar(int32(6))}, make([]*tensor.Tensor, 1)
				return func() time.Duration {
					start := time.Now()
					for range batch {
						if err := c.Run(b.Context(), request, fed, results); err != nil {
							b.Fatal(err)
						}
					}
					return time.Since(start) / batch
				}
			}
			timeOurs, timeTheirs := timer(ours), timer(theirs)
			var ourTimes, theirTimes []time.Duration
			for b.Loop() {
				ourTimes, theirTimes = append(ourTimes, timeOurs()), append(theirTimes, timeTheirs())
			}
			runnel, tensorflow := medianMicroseconds(ourTimes), medianMicroseconds(theirTimes)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(runnel, "runnel-µs")
			b.ReportMetric(tensorflow, "tensorflow-µs")
			if b.ReportMetric(runnel/tensorflow, "ratio"); runnel > mostRatio*tensorflow {
				b.Errorf("a step takes %.0f µs, above %v of TensorFlow's %.0f µs", runnel, mostRatio, tensorflow)
			}
		})
	}
}

func medianMicroseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Microsecond)
}
