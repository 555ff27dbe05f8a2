package partition_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/partition"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	builder = graphtest.Builder
	value   = graphtest.Value
	attrs   = graphtest.Attrs
)

var jobs = []string{"chief", "ps", "worker"}

func taskOf(job string) string { return "/job:" + job + "/replica:0/task:0" }

func threeTasks() partition.Cluster {
	cluster := partition.Cluster{Home: taskOf("chief") + "/device:CPU:0"}
	for i, job := range jobs {
		cluster.Devices = append(cluster.Devices, partition.Device{Name: taskOf(job) + "/device:CPU:0", Incarnation: uint64(i + 1)})
	}
	return cluster
}

func on(job string, v value) value {
	v.Def.Device = "/job:" + job
	return v
}

// tasks runs the parts of a graph in this process, each with the resources of its own task.
type tasks struct {
	*testing.T
	graph    *graph.Graph
	splitter *partition.Splitter
	envs     map[string]*kernel.Env
}

func newTasks(t *testing.T, def *pb.GraphDef, cluster partition.Cluster) *tasks {
	t.Helper()
	g, err := graph.New(def)
	if err != nil {
		t.Fatal(err)
	}
	splitter, err := partition.New(g, cluster)
	if err != nil {
		t.Fatal(err)
	}
	splitter.Add(def.Node)
	envs := map[string]*kernel.Env{}
	for _, job := range jobs {
		envs[taskOf(job)] = kernel.NewEnv(nil)
	}
	return &tasks{t, g, splitter, envs}
}

func (c *tasks) split(request graph.Request) []*partition.Part {
	c.Helper()
	parts, err := c.splitter.Split(c.Context(), request, "")
	if err != nil {
		c.Fatal(err)
	}
	return parts
}

// run checks too that all that was sent has been received.
func (c *tasks) run(parts []*partition.Part, feeds []*tensor.Tensor, fetches int) []*tensor.Tensor {
	c.Helper()
	var steps rendezvous.Steps
	step := steps.Open(1)
	ctx, cancel := context.WithTimeout(rendezvous.With(c.Context(), step), time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	results := make([]*tensor.Tensor, fetches)
	for _, part := range parts {
		group.Go(func() error {
			s, err := session.New(&pb.GraphDef{Node: part.Nodes, Library: &pb.FunctionDefLibrary{Function: part.Functions}},
				session.Options{Env: c.envs[part.Task], Shared: true})
			if err != nil {
				return err
			}
			fed, request := map[string]*tensor.Tensor{}, part.Request()
			for _, end := range part.Feeds {
				fed[end.Tensor] = feeds[end.Index]
			}
			outputs, err := s.Run(ctx, fed, request.Fetches, request.Targets)
			for i, output := range outputs {
				results[part.Fetches[i].Index] = output
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		c.Fatalf("%v\n%s", err, describe(parts))
	}
	if step.Release(); len(steps.IDs()) > 0 {
		c.Fatalf("a tensor was sent and never received\n%s", describe(parts))
	}
	return results
}

func describe(parts []*partition.Part) (text string) {
	for _, part := range parts {
		text += part.Task + "\n"
		for _, n := range part.Nodes {
			text += fmt.Sprintf("  %s = %s%v %s\n", n.Name, n.Op, n.Input, n.Attr["tensor_name"].GetS())
		}
	}
	return text
}

// count returns how many nodes of an op a job has been given.
func count(parts []*partition.Part, job, op string) (count int) {
	for _, part := range parts {
		for _, n := range part.Nodes {
			if part.Task == taskOf(job) && n.Op == op {
				count++
			}
		}
	}
	return count
}

func variable(b *builder, name string) value {
	return b.With("VarHandleOp", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked(), "shared_name": name})
}

func read(b *builder, v value) value {
	return b.With("ReadVariableOp", attrs{"dtype": tensor.Int32}, v)
}

func call(b *builder, args []value, body func(b *builder, args []value) []value) value {
	return b.With("StatefulPartitionedCall", attrs{"f": b.Function(args, body), "Tout": []tensor.DType{tensor.Int32}}, args...)
}
