package remote

import (
	"context"
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tftest"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func TestALifetimeEndsOnlyInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lifetime
		expired := make(chan time.Time, 1)
		l.start(10, func() { expired <- time.Now() })
		l.begin()
		time.Sleep(35 * time.Second)
		l.end()
		if lastUsed := time.Now(); (<-expired).Sub(lastUsed) != 10*time.Second {
			t.Errorf("it expired %v after its last use", time.Since(lastUsed))
		}
	})
}

func TestTheContextOfASilentClientExpires(t *testing.T) {
	c := twoWorkers(t)
	tasks := startWorkers(t, c)
	s := connect(t, c, false, Options{})
	conn := must(s.task.Peer(tasks[0].ID))
	must(createContext.Call(t.Context(), conn, &clusterpb.CreateContextRequest{ContextId: 7, KeepAliveSecs: 1, ServerDef: tasks[0].Def}))
	settles(t, tasks[0], func(h holdings) bool { return h.contexts == 1 })
	if _, err := keepAlive.Call(t.Context(), conn, &clusterpb.KeepAliveRequest{ContextId: 7}); !errors.Is(err, status.Aborted) {
		t.Errorf("an expired context gave %v", err)
	}
	s.gives("1", first, s.variable(first, int32(1)).Read)
}

func TestAClientKeepsItsContextAlive(t *testing.T) {
	c := twoWorkers(t)
	task, pinged := startWorkers(t, c)[0], make(chan uint64, 16)
	keepAlive.Handle(task.Server, func(_ context.Context, request *clusterpb.KeepAliveRequest) (*clusterpb.KeepAliveResponse, error) {
		pinged <- request.ContextId
		return new(clusterpb.KeepAliveResponse), nil
	})
	if s := connect(t, c, false, Options{KeepAlive: time.Second}); <-pinged != s.engine.ID() {
		t.Error("another context was kept alive")
	}
}

func TestViewsOnlyGoForward(t *testing.T) {
	c, ctx := twoWorkers(t), t.Context()
	task := c.Start(t, "worker", 0, cluster.Options{})
	conn := must(task.Peer(task.ID))
	create := func(view uint64) error {
		_, err := createContext.Call(ctx, conn, &clusterpb.CreateContextRequest{ContextId: 7, ContextViewId: view, ServerDef: task.Def})
		return err
	}
	update := func(view uint64) error {
		_, err := updateContext.Call(ctx, conn, &clusterpb.UpdateContextRequest{ContextId: 7, ContextViewId: view})
		return err
	}
	tell := func(chore *item) error {
		_, err := enqueue.Call(ctx, conn, &clusterpb.EnqueueRequest{ContextId: 7, Queue: []*item{chore}})
		return err
	}
	check(errors.Join(create(3), update(4)))
	for name, err := range map[string]error{
		"an old context": create(3), "a skipped view": update(6), "an unknown handle": tell(decrefItem(handleID{5, 0})), "an empty item": tell(new(item)),
		"an empty input": tell(operationItem(&clusterpb.Operation{Name: "Neg", OpInputs: []*clusterpb.Operation_Input{{}}})),
	} {
		if !errors.Is(err, status.InvalidArgument) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	must(closeContext.Call(ctx, conn, &clusterpb.CloseContextRequest{ContextId: 7, ContextViewId: 3}))
	if alive := must(keepAlive.Call(ctx, conn, &clusterpb.KeepAliveRequest{ContextId: 7})); alive.ContextViewId != 4 {
		t.Errorf("the view is %d", alive.ContextViewId)
	}
	must(waitQueueDone.Call(ctx, conn, &clusterpb.WaitQueueDoneRequest{ContextId: 7}))
	must(closeContext.Call(ctx, conn, &clusterpb.CloseContextRequest{ContextId: 7, ContextViewId: 4}))
	settles(t, task, nothing)
}

func TestContextsShareNamedVariablesUnlessIsolatedOrCleared(t *testing.T) {
	c := twoWorkers(t)
	startWorkers(t, c)
	named := func(s *op.Scope) tf.Output {
		return op.VarHandleOp(s, tf.Float, tf.ScalarShape(), op.VarHandleOpSharedName("shared"))
	}
	exists := func(s *op.Scope) tf.Output { return op.VarIsInitializedOp(s, named(s)) }
	owner := connect(t, c, false, Options{})
	scope := owner.on(first)
	op.AssignVariableOp(scope, named(scope), op.Const(scope, float32(1)))

	s := connect(t, c, false, Options{})
	s.gives("true", first, exists)
	def, before := c.ServerDef("chief", 0), s.engine.ID()
	def.DefaultSessionConfig = &pb.ConfigProto{IsolateSessionState: true}
	old := s.variable(first, float32(1))
	if must(Connect(t.Context(), s.engine, def, Options{})); s.engine.ID() == before {
		t.Error("the context kept its id")
	}
	s.gives("false", first, exists)
	s.fails(status.FailedPrecondition, "left its cluster", "", old.Read)
	owner.gives("true", first, exists)

	connect(t, c, false, Options{ClearExisting: true}).gives("false", first, exists)
	owner.fails(status.Aborted, "no context_id", first, exists)
}

func TestUpdatesKeepWhatSurvives(t *testing.T) {
	clustertest.NoLeaks(t)
	c := twoWorkers(t)
	tasks := startWorkers(t, c)
	s := connect(t, c, false, Options{})
	kept, lost := s.variable(first, float32(1)), s.variable(second, float32(2))
	f := countdown(kept, second)
	call := func(scope *op.Scope) tf.Output { return f.Call(scope, op.Const(scope, float32(1)))[0] }
	s.gives("2", "", call)

	check(tasks[1].Stop())
	s.fails(status.Unavailable, "task:1", "", lost.Read)
	if must(s.Alive(t.Context(), second)) || !must(s.Alive(t.Context(), first)) {
		t.Error("the wrong task is alive")
	}
	if err := s.Update(t.Context(), c.ServerDef("chief", 0), true); !errors.Is(err, status.Unavailable) || !strings.Contains(err.Error(), "task:1") {
		t.Errorf("an update with a task that is down gave %v", err)
	}
	successor := c.Start(t, "worker", 1, cluster.Options{})
	s.fails(status.Aborted, "restarted", "", lost.Read)
	check(s.Update(t.Context(), c.ServerDef("chief", 0), false))
	s.fails(status.InvalidArgument, "been replaced", "", lost.Read)
	s.gives("3", "", call)

	smaller := clustertest.Cluster{Spec: maps.Clone(c.Spec)}
	delete(smaller.Spec, successor.ID)
	check(s.Update(t.Context(), smaller.ServerDef("chief", 0), false))
	settles(t, successor, nothing)
	settles(t, tasks[0], func(h holdings) bool { return h.components == 0 })
	s.fails(status.InvalidArgument, "no device", "", call)
	s.gives("3", "", kept.Read)
}

// blocked is a function that sends a value from one worker, and waits for ever on the other.
func blocked(s session, sender, waiter string) func(*op.Scope) tf.Output {
	types := []tf.DataType{tf.Float}
	queue := op.FIFOQueueV2(s.on(waiter), types)
	f := op.NewFunction("blocked", func(t *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{op.AddV2(t.WithDevice(sender), op.Neg(t.WithDevice(here), in[1]), op.QueueDequeueV2(t, in[0], types)[0])}
	})
	return func(scope *op.Scope) tf.Output { return f.Call(scope, queue, op.Const(scope, float32(1)))[0] }
}

// whenStepping acts once a task has begun a step.
func whenStepping(task *cluster.Task, act func()) {
	for holdingsOf(task).steps == 0 {
		time.Sleep(time.Millisecond)
	}
	act()
}

func TestNothingHangsOnALostTask(t *testing.T) {
	for name, lose := range map[string]func(*tftest.Process){"killed": (*tftest.Process).Kill, "frozen": (*tftest.Process).Freeze} {
		t.Run(name, func(t *testing.T) {
			c := twoWorkers(t)
			process := c.StartRunnel(t, "worker", 1)
			clustertest.NoLeaks(t)
			patience := cluster.Options{DialOptions: rpc.DialOptions{PeerTimeout: time.Second}}
			task := c.Start(t, "worker", 0, patience)
			s := connect(t, c, name == "frozen", Options{Options: patience})
			kept, lost := s.variable(first, int32(1)), s.variable(second, int32(2))
			check(s.context.Wait())
			go whenStepping(task, func() { lose(process) })
			s.fails(status.Unavailable, "task:1", "", blocked(s, first, second))
			s.fails(status.Unavailable, "task:1", "", lost.Read)
			s.gives("1", "", kept.Read)
			settles(t, task, noTensors)
			process.Kill()
		})
	}
}

func TestCancellingFreesEveryTask(t *testing.T) {
	clustertest.NoLeaks(t)
	c := twoWorkers(t)
	tasks := startWorkers(t, c)
	s := connect(t, c, false, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	go whenStepping(tasks[0], cancel)
	scope := op.NewEagerScope(ctx, s.context)
	if blocked(s, first, second)(scope); !errors.Is(scope.Err(), status.Canceled) {
		t.Errorf("a function gave %v", scope.Err())
	}
	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	scope, types := op.NewEagerScope(ctx, s.context).WithDevice(first), []tf.DataType{tf.Float}
	if op.QueueDequeueV2(scope, op.FIFOQueueV2(scope, types), types); !errors.Is(scope.Err(), status.DeadlineExceeded) {
		t.Errorf("an op gave %v", scope.Err())
	}
	for _, task := range tasks {
		settles(t, task, func(h holdings) bool { return h.steps == 0 })
	}
	s.gives("1", first, s.variable(first, int32(1)).Read)
}

func TestATaskClosesItsConnectionToADepartedClient(t *testing.T) {
	c := twoWorkers(t)
	startWorkers(t, c)
	clustertest.NoLeaks(t) // while the tasks still run
	f := op.NewFunction("pull", func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{op.Neg(s.WithDevice(first), op.Square(s.WithDevice(here), in[0]))}
	})
	connect(t, c, false, Options{}).gives("-9", "", func(s *op.Scope) tf.Output { return f.Call(s, op.Const(s, float32(3)))[0] })
}

func TestAContextMayRenameATask(t *testing.T) {
	c := twoWorkers(t)
	for i := range 2 { // each believes that it is the chief
		own := clustertest.Cluster{Spec: cluster.Spec{{Job: "chief"}: c.Spec[cluster.TaskID{Job: "worker", Index: i}]}}
		own.Start(t, "chief", 0, cluster.Options{})
	}
	useSplitFunctions(connect(t, c, false, Options{}))
}

func TestOpIDsWrapRoundThoseInUse(t *testing.T) {
	l := ledger{lastID: math.MaxInt32 - 1}
	l.enter(&claim{id: handleID{op: 1}})
	if got := [2]int64{l.nextID(), l.nextID()}; got != [2]int64{math.MaxInt32, 2} {
		t.Errorf("the ids are %v", got)
	}
}
