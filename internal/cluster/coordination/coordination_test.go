package coordination

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/pb"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

func expect(t *testing.T, err error, code status.Code, words string) {
	t.Helper()
	if status.CodeOf(err) != code || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, words)
	}
}

func worker(index int) *wire.CoordinatedTask {
	return taskOf(cluster.TaskID{Job: "worker", Index: index})
}

func startTask(t *testing.T, c clustertest.Cluster, index int, config *pb.CoordinationServiceConfig) *cluster.Task {
	def := c.ServerDef("worker", index)
	def.DefaultSessionConfig = &pb.ConfigProto{Experimental: &pb.ConfigProto_Experimental{CoordinationConfig: config}}
	task := clustertest.StartDef(t, def, cluster.Options{})
	expect(t, Serve(task), status.OK, "")
	return task
}

func threeWorkers(t *testing.T, config *pb.CoordinationServiceConfig) clustertest.Cluster {
	clustertest.NoLeaks(t)
	config.ServiceType, config.ServiceLeader = "standalone", "/job:worker/task:0"
	return clustertest.New(t, "worker", "worker", "worker")
}

// client speaks for tasks that have no agent, and serve nothing.
type client struct {
	*testing.T
	conn *rpc.Conn
}

func startLeader(t *testing.T, config *pb.CoordinationServiceConfig) client {
	task := startTask(t, threeWorkers(t, config), 0, config)
	conn, err := task.Peer(task.ID)
	expect(t, err, status.OK, "")
	return client{t, conn}
}

func call[Request, Response any](c client, method rpc.Unary[Request, Response], request *Request) error {
	_, err := method.Call(c.Context(), c.conn, request)
	return err
}

func (c client) register(index int, incarnation uint64) error {
	return call(c, registerTask, &wire.RegisterTaskRequest{SourceTask: worker(index), Incarnation: incarnation})
}

func (c client) barrier(index int, counter int64, with ...*wire.CoordinatedTask) error {
	return call(c, waitAtBarrier, &wire.BarrierRequest{BarrierId: "gate", BarrierTimeoutInMs: 60_000, SourceTask: worker(index), Counter: counter, Tasks: with})
}

const patient = 600_000 // milliseconds

func TestRegistration(t *testing.T) {
	c := startLeader(t, &pb.CoordinationServiceConfig{HeartbeatTimeoutInMs: patient})
	beat := func(incarnation uint64) error {
		return call(c, heartbeat, &wire.HeartbeatRequest{SourceTask: worker(1), Incarnation: incarnation})
	}
	expect(t, c.register(3, 1), status.InvalidArgument, "task:3")
	expect(t, beat(7), status.FailedPrecondition, "not registered")
	expect(t, c.register(1, 7), status.OK, "")
	expect(t, c.register(1, 7), status.OK, "")
	expect(t, beat(7), status.OK, "")
	expect(t, c.register(1, 8), status.Aborted, "has restarted")
	expect(t, beat(7), status.Aborted, "failed")
	expect(t, call(c, resetTask, &wire.ResetTaskRequest{SourceTask: worker(1)}), status.OK, "")
	expect(t, c.register(1, 8), status.OK, "")
	expect(t, call(c, shutdownTask, &wire.ShutdownTaskRequest{SourceTask: worker(1)}), status.OK, "")
	expect(t, c.register(1, 9), status.OK, "")
	expect(t, beat(8), status.Aborted, "another process")
}

func TestMissedHeartbeats(t *testing.T) {
	c := startLeader(t, &pb.CoordinationServiceConfig{HeartbeatTimeoutInMs: 50, AllowNewIncarnationToReconnect: true})
	expect(t, c.register(1, 7), status.OK, "")
	expect(t, c.barrier(2, 0), status.Internal, "task:1 has sent no heartbeat")
	expect(t, c.register(1, 8), status.OK, "")
}

func TestPollingAndRollCalls(t *testing.T) {
	c := startLeader(t, &pb.CoordinationServiceConfig{HeartbeatTimeoutInMs: patient})
	for index := range 3 {
		expect(t, c.register(index, 1), status.OK, "")
	}
	var waits sync.WaitGroup
	for index := range 2 {
		waits.Go(func() {
			response, err := getAliveTasks.Call(t.Context(), c.conn, &wire.GetAliveTasksRequest{RequestingTask: worker(index)})
			if len(response.GetAliveTasks()) != 2 {
				t.Errorf("task %d hears that %v are alive: %v", index, response.GetAliveTasks(), err)
			}
		})
	}
	waits.Go(func() {
		if err := call(c, pollForError, &wire.PollForErrorRequest{SourceTask: worker(0)}); err == nil || !strings.Contains(err.Error(), "out of luck") {
			t.Errorf("polling gives %v", err)
		}
	})
	expect(t, call(c, reportErrorToService, &wire.ReportErrorToServiceRequest{ErrorOrigin: worker(2), ErrorCode: 9, ErrorMessage: "out of luck"}), status.OK, "")
	waits.Wait()
}

func TestBarriers(t *testing.T) {
	c := startLeader(t, new(pb.CoordinationServiceConfig))
	both := func(counter int64, first, second []*wire.CoordinatedTask, code status.Code) {
		t.Helper()
		var other sync.WaitGroup
		other.Go(func() { expect(t, c.barrier(1, counter, first...), code, "") })
		expect(t, c.barrier(2, counter, second...), code, "")
		other.Wait()
	}
	two := []*wire.CoordinatedTask{worker(2), worker(1)}
	expect(t, c.barrier(0, 0, two...), status.InvalidArgument, "not among")
	both(0, two, two, status.OK)
	expect(t, c.barrier(1, 0, two...), status.OK, "") // as when the answer was lost
	expect(t, c.barrier(1, 2, two...), status.Internal, "use 2")
	both(1, two, nil, status.InvalidArgument)
	expect(t, call(c, cancelBarrier, &wire.CancelBarrierRequest{BarrierId: "gate", SourceTask: worker(0), Counter: 2}), status.OK, "")
	expect(t, c.barrier(1, 2), status.Canceled, "task:0 gave up")
	both(3, two, two, status.OK)
}

func TestStore(t *testing.T) {
	c := startLeader(t, new(pb.CoordinationServiceConfig))
	insert := func(key, value string, overwrite bool) error {
		return call(c, insertKeyValue, &wire.InsertKeyValueRequest{Kv: &wire.KeyValueEntry{Key: key, Value: []byte(value)}, AllowOverwrite: overwrite})
	}
	list := func() (text string) {
		response, err := getKeyValueDir.Call(t.Context(), c.conn, &wire.GetKeyValueDirRequest{DirectoryKey: "/a/"})
		expect(t, err, status.OK, "")
		for _, entry := range response.GetKv() {
			text += entry.Key + "=" + string(entry.Value) + " "
		}
		return text
	}
	for _, key := range []string{"a/c/d", "/a//b/", "a", "ab"} {
		expect(t, insert(key, "1", false), status.OK, "")
	}
	expect(t, insert("a/b", "1", false), status.AlreadyExists, "a/b")
	expect(t, insert("a/b", "2", true), status.OK, "")
	if got := list(); got != "a/b=2 a/c/d=1 " {
		t.Errorf("the directory holds %s", got)
	}
	expect(t, call(c, deleteKeyValue, &wire.DeleteKeyValueRequest{Key: "a", IsDirectory: true}), status.OK, "")
	expect(t, call(c, tryGetKeyValue, &wire.TryGetKeyValueRequest{Key: "a"}), status.NotFound, "")
	expect(t, call(c, tryGetKeyValue, &wire.TryGetKeyValueRequest{Key: "ab"}), status.OK, "")
	if got := list(); got != "" {
		t.Errorf("the deleted directory holds %s", got)
	}
}

func connectAll(t *testing.T, config *pb.CoordinationServiceConfig) []*Agent {
	c, agents := threeWorkers(t, config), make([]*Agent, 3)
	all(3, func(i int) {
		var err error
		agents[i], err = Connect(t.Context(), startTask(t, c, i, config))
		expect(t, err, status.OK, "")
	})
	return agents
}

func all(count int, act func(int)) {
	var acts sync.WaitGroup
	for i := range count {
		acts.Go(func() { act(i) })
	}
	acts.Wait()
}

func TestAgents(t *testing.T) {
	agents := connectAll(t, &pb.CoordinationServiceConfig{ShutdownBarrierTimeoutInMs: patient})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	expect(t, agents[1].Barrier(ctx, "gate", time.Minute), status.DeadlineExceeded, "")
	for _, a := range []*Agent{agents[0], agents[2]} {
		expect(t, a.Barrier(t.Context(), "gate", time.Minute), status.Canceled, "task:1 gave up")
	}
	all(3, func(i int) { expect(t, agents[i].Barrier(t.Context(), "gate", time.Minute), status.OK, "") })

	waiting := make(chan error)
	go func() {
		_, err := agents[2].Get(context.Background(), "never set")
		waiting <- err
	}()
	all(3, func(i int) { expect(t, agents[i].Leave(), status.OK, "") })
	expect(t, agents[2].task.Stop(), status.OK, "")
	expect(t, <-waiting, status.Unavailable, "task:2 has stopped")
}

func TestOthersOutliveARecoverableTask(t *testing.T) {
	agents := connectAll(t, &pb.CoordinationServiceConfig{RecoverableJobs: []string{"worker"}})
	expect(t, agents[2].ReportError(t.Context(), status.Errorf(status.DataLoss, "bad disk")), status.OK, "")
	states, err := agents[1].TaskStates(t.Context(), []cluster.TaskID{agents[2].task.ID})
	expect(t, err, status.OK, "")
	expect(t, states[0], status.DataLoss, "bad disk")
	agents[2], err = Connect(t.Context(), agents[2].task)
	expect(t, err, status.OK, "")
	all(3, func(i int) { expect(t, agents[i].Barrier(t.Context(), "gate", time.Minute), status.OK, "") })
}
