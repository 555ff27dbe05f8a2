package master_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func TestTheGoBindingReachesACluster(t *testing.T) {
	layout, _ := startAll(t, "ps", "worker")
	s := op.NewScope()
	x := op.Placeholder(s, tf.String)
	y := op.StringUpper(s.WithDevice("/job:ps"), x)
	session := must(tf.NewSession(must(s.Finalize()), &tf.SessionOptions{Target: layout.Target("worker", 0)}))
	defer session.Close()
	got := must(session.Run(map[tf.Output]*tf.Tensor{x: must(tf.NewTensor("shout"))}, []tf.Output{y, y}, nil))
	if got[0].Value() != "SHOUT" || got[1].Value() != "SHOUT" {
		t.Errorf("got %v", got)
	}
	if devices := must(session.ListDevices()); len(devices) != 2 || devices[1].Name != "/job:ps/replica:0/task:0/device:CPU:0" {
		t.Errorf("the devices are %v", devices)
	}
}

func TestRandomProgramsSpanTasks(t *testing.T) {
	layout, _ := startAll(t, "chief", "ps", "worker")
	checkRandomPrograms(t, layout.Target("chief", 0), 10, "/job:chief", "/job:ps", "/job:worker")
}

func TestSessionsShareVariables(t *testing.T) {
	layout, tasks := startAll(t, "ps", "worker")
	b := graphtest.New(t)
	x, resource := b.Input(tensor.Int32), variable(b, "ps", "v")
	reference := on("ps", b.With("VariableV2", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked()}))
	set := b.Op("NoOp").After(b.Op("AssignVariableOp", resource, x), b.Op("Assign", reference, x))
	sum := on("worker", b.Op("AddV2", read(b, resource), reference))
	writer, reader := connect(t, layout.Target("ps", 0), b.Def, nil), connect(t, layout.Target("worker", 0), b.Def, nil)
	reader.expectError(status.FailedPrecondition, "has no value", nil, sum)
	for i := range int32(3) { // the reader's first plan takes the variable for a constant
		writer.expect("[]", feeds{x: i}, set)
		reader.expect(fmt.Sprint([]int32{2 * i}), nil, sum)
	}
	awaitHoldings(t, 1, tasks...)

	isolated := connect(t, layout.Target("worker", 0), b.Def, &pb.ConfigProto{IsolateSessionState: true})
	isolated.expectError(status.FailedPrecondition, "has no value", nil, sum)
	isolated.expect("[]", feeds{x: 50}, set)
	isolated.expect("[100]", nil, sum)
	reader.expect("[4]", nil, sum)

	if err := reader.config.Reset(t.Context(), []string{"other"}); err != nil {
		t.Fatal(err)
	}
	reader.expectError(status.Aborted, "closed, reset or abandoned", nil, sum)
	writer.expect("[4]", nil, sum)
	if err := reader.config.Reset(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	writer.expectError(status.FailedPrecondition, "has no value", nil, sum)
}

func TestStateWithoutASharedNameIsTheSessionsOwn(t *testing.T) {
	layout, _ := startAll(t, "ps")
	b := graphtest.New(t)
	putShared, takeShared := queue(b, "ps", "shared")
	put, take := queue(b, "ps", "")
	random := b.With("RandomUniformInt", attrs{"seed": 1, "seed2": 2}, b.Ints(4), b.Int(0), b.Int(1<<30))
	first, second := connect(t, layout.Target("ps", 0), b.Def, nil), connect(t, layout.Target("ps", 0), b.Def, nil)
	second.expect(numbers(must(first.try(nil, random))), nil, random)
	first.expect("[]", nil, put, putShared)
	second.expect("[1]", nil, takeShared)
	_, err := second.RunAndReport(t.Context(), &pb.RunOptions{TimeoutInMs: 20}, second.request(nil, take), nil, make([]*tensor.Tensor, 1))
	checkError(t, err, status.DeadlineExceeded, "")
	first.expect("[1]", nil, take)
}

func TestALoopSeesAnotherSessionsWrite(t *testing.T) {
	layout, _ := startAll(t, "ps")
	b := graphtest.New(t)
	x, flag, turns := b.Input(tensor.Int32), variable(b, "ps", "flag"), variable(b, "ps", "turns")
	set, turned := b.Op("AssignVariableOp", flag, x), read(b, turns)
	zero, args := b.Op("AssignVariableOp", turns, b.Int(0)), []value{flag, turns}
	wait := b.With("While", attrs{
		"cond": b.Function(args, func(b *builder, args []value) []value { return []value{b.Op("Equal", read(b, args[0]), b.Int(0))} }),
		"body": b.Function(args, func(b *builder, args []value) []value {
			b.Op("AssignVariableOp", args[1], b.Int(1))
			return args
		}),
	}, args...)
	done := b.Op("NoOp").After(wait)
	waiter, setter := connect(t, layout.Target("ps", 0), b.Def, nil), connect(t, layout.Target("ps", 0), b.Def, nil)
	setter.expect("[]", feeds{x: 0}, set, zero)
	ended := make(chan error)
	go func() {
		_, err := waiter.RunAndReport(t.Context(), &pb.RunOptions{TimeoutInMs: 60_000}, waiter.request(nil, done), nil, nil)
		ended <- err
	}()
	for numbers(must(setter.try(nil, turned))) != "[1]" {
		time.Sleep(time.Millisecond)
	}
	setter.expect("[]", feeds{x: 1}, set)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestConcurrentStepsKeepTheirTensorsApart(t *testing.T) {
	layout, _ := startAll(t, "ps", "worker")
	b := graphtest.New(t)
	x := b.Input(tensor.Int32)
	y := on("worker", b.Op("Neg", on("ps", b.Op("Square", on("worker", b.Op("Neg", x))))))
	c := connect(t, layout.Target("worker", 0), b.Def, nil)
	var callers sync.WaitGroup
	for caller := range int32(8) {
		callers.Go(func() {
			for i := 20 * caller; i < 20*caller+20; i++ {
				if got, err := c.try(feeds{x: i}, y); err != nil || numbers(got) != fmt.Sprint([]int32{-i * i}) {
					t.Errorf("for %d got %v, %v", i, got, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestASessionFollowsItsGraph(t *testing.T) {
	layout, _ := startAll(t, "ps", "worker")
	b := graphtest.New(t)
	one, two := b.Int(1), b.Int(2)
	negated := b.Op("Neg", one)
	c := connect(t, layout.Target("worker", 0), b.Def, nil)
	c.expect("[-1]", nil, negated)
	had := len(b.Def.Node)
	sum := on("ps", b.Op("AddV2", negated, two))
	if err := c.Graph().Extend(&pb.GraphDef{Node: b.Def.Node[had:]}); err != nil {
		t.Fatal(err)
	}
	c.expect("[1]", nil, sum)
	if err := c.Graph().Node(negated.Def.Name).SetAttr("_note", must(opdef.Values{"v": 1}.Encode())["v"]); err != nil {
		t.Fatal(err)
	}
	c.expectError(status.FailedPrecondition, "has changed", nil, sum)
	c.expect("[2]", nil, two)
}

// checkPartialRuns is for any kind of master and tasks.
func checkPartialRuns(t *testing.T, target, ps, worker string) {
	b := graphtest.New(t)
	x, y, v := b.Input(tensor.Int32), b.Input(tensor.Int32), variable(b, ps, "partial")
	zero := b.Op("AssignVariableOp", v, b.Int(0))
	first := on(worker, b.Op("Square", read(b, v).After(b.Op("AssignAddVariableOp", v, x))))
	second := on(ps, b.Op("AddV2", first, y))
	c := connect(t, target, b.Def, nil)
	c.expect("[]", nil, zero)
	must(c.NewPartialRun(c.request([]value{x, y}, first, second))) // abandoned
	run := must(c.NewPartialRun(c.request([]value{x, y}, first, second)))
	step := func(fed value, number int32, fetch value) (string, error) {
		results := make([]*tensor.Tensor, 1)
		if err := run.Run(t.Context(), c.request([]value{fed}, fetch), []*tensor.Tensor{tensor.Scalar(number)}, results); err != nil {
			return "", err
		}
		return numbers(results), nil
	}
	_, err := step(x, 3, second)
	checkError(t, err, status.InvalidArgument, "")
	if got := must(step(x, 3, first)) + must(step(y, 1, second)); got != "[9][10]" || !run.Over() {
		t.Errorf("got %s; over: %v", got, run.Over())
	}
}

func TestPartialRuns(t *testing.T) {
	layout, _ := startAll(t, "chief", "ps", "worker")
	checkPartialRuns(t, layout.Target("chief", 0), "ps", "worker")
	checkPartialRuns(t, layout.Target("ps", 0), "ps", "worker")
}

func TestAPartialRunHearsOfAnotherTasksFailure(t *testing.T) {
	layout, _ := startAll(t, "ps", "worker")
	b := graphtest.New(t)
	x := b.Input(tensor.Int32)
	y := on("ps", b.Op("FloorDiv", x, x))
	c := connect(t, layout.Target("worker", 0), b.Def, nil)
	request := c.request([]value{x}, y)
	err := must(c.NewPartialRun(request)).Run(t.Context(), request, []*tensor.Tensor{tensor.Scalar(int32(0))}, make([]*tensor.Tensor, 1))
	checkError(t, err, status.InvalidArgument, "zero")
}

func TestTracesCoverEveryTask(t *testing.T) {
	layout, _ := startAll(t, "ps", "worker")
	b := graphtest.New(t)
	x := b.Input(tensor.Int32)
	y := on("worker", b.Op("Neg", on("ps", b.Op("Square", x))))
	c := connect(t, layout.Target("worker", 0), b.Def, nil)
	metadata := must(c.RunAndReport(t.Context(), &pb.RunOptions{TraceLevel: pb.RunOptions_FULL_TRACE, OutputPartitionGraphs: true},
		c.request([]value{x}, y), []*tensor.Tensor{tensor.Scalar(int32(2))}, make([]*tensor.Tensor, 1)))
	if stats := metadata.StepStats.DevStats; len(metadata.PartitionGraphs) != 2 || len(stats) != 2 || stats[1].NodeStats[0].NodeName != y.Def.Name {
		t.Errorf("got %v", metadata)
	}
}

func TestFiltersLeaveOutATaskThatIsNotUp(t *testing.T) {
	clustertest.NoLeaks(t)
	layout := clustertest.New(t, "ps", "worker", "worker")
	layout.Start(t, "ps", 0, cluster.Options{})
	layout.Start(t, "worker", 0, cluster.Options{})
	b := graphtest.New(t)
	near, far := on("ps", b.Op("Neg", b.Int(1))), on("worker/task:1", b.Op("Neg", b.Int(1)))
	c := connect(t, layout.Target("worker", 0), b.Def, &pb.ConfigProto{DeviceFilters: []string{"/job:ps"}})
	c.expect("[-1]", nil, near)
	c.expectError(status.InvalidArgument, "no device matches", nil, far)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	checkError(t, connect(t, layout.Target("worker", 0), b.Def, nil).Extend(ctx), status.DeadlineExceeded, "")
}

// checkOwnCluster has a session name two tasks as it likes.
func checkOwnCluster(t *testing.T, master, other string) {
	b := graphtest.New(t)
	x := b.Input(tensor.Int32)
	y := on("front", b.Op("Neg", on("back", b.Op("Square", on("front", b.Op("Neg", x))))))
	spec := cluster.Spec{{Job: "front"}: master, {Job: "back"}: other}
	connect(t, "grpc://"+master, b.Def, &pb.ConfigProto{ClusterDef: spec.Def()}).expect("[-9]", feeds{x: 3}, y)
}

func TestASessionMayBringItsOwnCluster(t *testing.T) {
	_, tasks := startAll(t, "back", "front")
	checkOwnCluster(t, tasks[0].Spec[tasks[0].ID], tasks[1].Spec[tasks[1].ID])
}

func TestASavedModelLoadsOnAServerThatMayReadIt(t *testing.T) {
	clustertest.NoLeaks(t)
	dir := must(filepath.Abs("../../construct/testdata/custom_gradient"))
	layout := clustertest.New(t, "confined", "allowed")
	layout.Start(t, "confined", 0, cluster.Options{})
	layout.Start(t, "allowed", 0, cluster.Options{Folders: []string{dir}})
	var answers []string
	for _, target := range []string{"", layout.Target("allowed", 0)} {
		model := must(tf.LoadSavedModel(dir, []string{"serve"}, &tf.SessionOptions{Target: target}))
		defer model.Session.Close()
		reads := slices.DeleteFunc(model.Graph.Operations(), func(o tf.Operation) bool { return o.Type() != "ReadVariableOp" })
		answers = append(answers, fmt.Sprint(must(model.Session.Run(nil, []tf.Output{reads[0].Output(0)}, nil))[0].Value()))
	}
	if answers[0] != answers[1] {
		t.Errorf("a variable is %s here and %s on the server", answers[0], answers[1])
	}
	_, _, err := must(construct.NewConfig(layout.Target("confined", 0), nil)).LoadSavedModel(t.Context(), construct.NewGraph(), nil, dir, []string{"serve"})
	checkError(t, err, status.PermissionDenied, "restoring variables")
}
