package master_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/cluster/graphworker"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/partition/partitiontest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	builder = graphtest.Builder
	value   = graphtest.Value
	attrs   = graphtest.Attrs
)

func TestMain(m *testing.M) {
	clustertest.Main()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startAll starts one task for each job in this process, and checks at the end that sessions have left nothing on them.
func startAll(t *testing.T, jobs ...string) (layout clustertest.Cluster, tasks []*cluster.Task) {
	clustertest.NoLeaks(t)
	layout = clustertest.New(t, jobs...)
	for _, job := range jobs {
		tasks = append(tasks, layout.Start(t, job, 0, cluster.Options{}))
	}
	t.Cleanup(func() { awaitHoldings(t, 0, tasks...) })
	return layout, tasks
}

// awaitHoldings waits until no task has a step, or more than some sessions.
func awaitHoldings(t *testing.T, allowed int, tasks ...*cluster.Task) {
	t.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for _, task := range tasks {
		for sessions, steps := graphworker.Of(task).Holdings(); sessions > allowed || steps > 0; sessions, steps = graphworker.Of(task).Holdings() {
			if time.Sleep(time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("%s is left with %d sessions and %d steps", task.Name(), sessions, steps)
			}
		}
	}
}

// client is a session that finds tensors by the values of the test's builder.
type client struct {
	testing.TB
	*construct.Session
	config construct.Config
}

func connect(tb testing.TB, target string, def *pb.GraphDef, proto *pb.ConfigProto) *client {
	g, config := construct.NewGraph(), must(construct.NewConfig(target, proto))
	must(g.Import(def, construct.ImportOptions{}))
	c := &client{tb, must(config.NewSession(g, nil)), config}
	tb.Cleanup(func() {
		if err := c.Close(); err != nil {
			tb.Error(err)
		}
	})
	return c
}

// request fetches those of values that have a type, and runs the others.
func (c *client) request(feeds []value, values ...value) (request construct.Request) {
	for _, feed := range feeds {
		request.Feeds = append(request.Feeds, must(c.Graph().Output(feed.Name)))
	}
	for _, v := range values {
		if v.DType == tensor.Invalid {
			request.Targets = append(request.Targets, c.Graph().Node(v.Name))
		} else {
			request.Fetches = append(request.Fetches, must(c.Graph().Output(v.Name)))
		}
	}
	return request
}

type feeds map[value]int32

func (f feeds) split() (fed []value, tensors []*tensor.Tensor) {
	for v, number := range f {
		fed, tensors = append(fed, v), append(tensors, tensor.Scalar(number))
	}
	return fed, tensors
}

func (c *client) try(given feeds, values ...value) ([]*tensor.Tensor, error) {
	fed, tensors := given.split()
	request := c.request(fed, values...)
	results := make([]*tensor.Tensor, len(request.Fetches))
	return results, c.Run(c.Context(), request, tensors, results)
}

// expect runs values, and compares the int32 results with the text of a slice.
func (c *client) expect(want string, given feeds, values ...value) {
	c.Helper()
	results, err := c.try(given, values...)
	if err != nil || numbers(results) != want {
		c.Fatalf("got %v, %v; want %s", results, err, want)
	}
}

func numbers(results []*tensor.Tensor) string {
	var all []int32
	for _, result := range results {
		all = append(all, tensor.Data[int32](result)...)
	}
	return fmt.Sprint(all)
}

func (c *client) expectError(code status.Code, text string, given feeds, values ...value) {
	c.Helper()
	_, err := c.try(given, values...)
	checkError(c, err, code, text)
}

func checkError(tb testing.TB, err error, code status.Code, text string) {
	tb.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		tb.Fatalf("got %v, %v; want %v with %q", status.CodeOf(err), err, code, text)
	}
}

func on(job string, v value) value {
	v.Def.Device = "/job:" + job
	return v
}

func variable(b *builder, job, name string) value {
	return on(job, b.With("VarHandleOp", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked(), "shared_name": name}))
}

func read(b *builder, v value) value {
	return b.With("ReadVariableOp", attrs{"dtype": tensor.Int32}, v)
}

// queue returns the nodes that put 1 on a queue, and that wait to take it off.
func queue(b *builder, job, sharedName string) (put, take value) {
	types := []tensor.DType{tensor.Int32}
	q := on(job, b.With("FIFOQueueV2", attrs{"component_types": types, "shared_name": sharedName}))
	return b.Op("QueueEnqueueV2", q, b.Int(1)), b.With("QueueDequeueV2", attrs{"component_types": types}, q)
}

// checkRandomPrograms runs programs that are scattered over devices.
func checkRandomPrograms(t *testing.T, target string, count uint64, devices ...string) {
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			program := partitiontest.Random(t, seed, devices...)
			c := connect(t, target, program.Def, nil)
			tensors := func(name string) value { return value{Name: name, DType: tensor.Int32} }
			program.Check(t, func(feed *tensor.Tensor) []*tensor.Tensor {
				names := program.Request
				results, err := c.try(feeds{tensors(names.Feeds[0]): tensor.Data[int32](feed)[0]}, tensors(names.Fetches[0]), tensors(names.Fetches[1]))
				if err != nil {
					t.Fatal(err)
				}
				return results
			})
		})
	}
}
