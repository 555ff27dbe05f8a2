package master_test

import (
	"context"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/cluster/graphworker"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
)

// impatient is short enough to wait for, and long enough for a live peer on a loaded machine.
var impatient = cluster.Options{DialOptions: rpc.DialOptions{PeerTimeout: 3 * time.Second}}

func TestAFailedStepReportsItsCauseAndLeavesNothing(t *testing.T) {
	layout, tasks := startAll(t, "chief", "ps", "worker")
	b := graphtest.New(t)
	x := b.Input(tensor.Int32)
	_, never := queue(b, "worker", "")
	quotient := on("ps", b.Op("FloorDiv", x, x))
	unread := on("chief", b.Op("Neg", x))
	y := on("worker", b.Op("AddN", quotient, never, unread))
	lacking := on("ps", b.With("NcclAllReduce", attrs{"reduction": "sum", "num_devices": 1, "shared_name": "n"}, x))
	c := connect(t, layout.Target("chief", 0), b.Def, nil)
	for range 100 {
		c.expectError(status.InvalidArgument, quotient.Def.Name, feeds{x: 0}, y)
	}
	c.expectError(status.InvalidArgument, x.Def.Name, nil, quotient)
	c.expectError(status.Unimplemented, "/job:ps/replica:0/task:0: the model needs ops that Runnel lacks: NcclAllReduce", feeds{x: 1}, lacking)
	err := c.Run(t.Context(), c.request([]value{x}, quotient), []*tensor.Tensor{tensor.Scalar("text")}, make([]*tensor.Tensor, 1))
	checkError(t, err, status.InvalidArgument, "has type string, expected int32")
	c.expect("[1]", feeds{x: 5}, quotient)
	awaitHoldings(t, 1, tasks...)
}

// stuck is a session with a step that waits for ever on one task, for the sake of another.
type stuck struct {
	*client
	waiting, quick value
}

func newStuck(t *testing.T, target, ps, worker string) stuck {
	b := graphtest.New(t)
	_, never := queue(b, ps, "")
	waiting, quick := on(worker, b.Op("Neg", never)), on(worker, b.Op("Neg", read(b, variable(b, ps, "quick"))))
	set := b.Op("AssignVariableOp", variable(b, ps, "quick"), b.Int(1))
	s := stuck{connect(t, target, b.Def, nil), waiting, quick}
	s.expect("[]", nil, set)
	s.expect("[-1]", nil, quick)
	return s
}

// start returns once the step is under way on a task of this process.
func (s stuck) start(ctx context.Context, t *testing.T, witness *cluster.Task) (outcome <-chan error) {
	awaitHoldings(t, 100, witness)
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx, s.request(nil, s.waiting), nil, make([]*tensor.Tensor, 1)) }()
	for _, steps := graphworker.Of(witness).Holdings(); steps == 0 && len(ended) == 0; _, steps = graphworker.Of(witness).Holdings() {
		time.Sleep(time.Millisecond)
	}
	return ended
}

func TestAWaitingStepCanBeStopped(t *testing.T) {
	layout, tasks := startAll(t, "ps", "worker")
	s := newStuck(t, layout.Target("worker", 0), "ps", "worker")
	ctx, cancel := context.WithCancel(t.Context())
	ended := s.start(ctx, t, tasks[0])
	cancel()
	checkError(t, <-ended, status.Canceled, "")
	awaitHoldings(t, 1, tasks...)

	ended = s.start(t.Context(), t, tasks[0])
	if err := s.Close(); err != nil {
		t.Error(err)
	}
	checkError(t, <-ended, status.Canceled, "closed")

	s = newStuck(t, layout.Target("worker", 0), "ps", "worker")
	ended = s.start(t.Context(), t, tasks[0])
	if err := tasks[1].Stop(); err != nil {
		t.Error(err)
	}
	checkError(t, <-ended, status.Unavailable, tasks[1].Name()+" has stopped")
}

func TestALostParameterServerIsNamed(t *testing.T) {
	const ps = "/job:ps/replica:0/task:0"
	clustertest.NoLeaks(t)
	layout := clustertest.New(t, "ps", "worker")
	process, worker := layout.StartRunnel(t, "ps", 0), layout.Start(t, "worker", 0, impatient)
	s := newStuck(t, worker.Target(), "ps", "worker")
	ended := s.start(t.Context(), t, worker)
	process.Kill()
	checkError(t, <-ended, status.Unavailable, ps)
	s.expectError(status.Unavailable, ps, nil, s.quick)

	process = layout.StartRunnel(t, "ps", 0)
	fresh := newStuck(t, worker.Target(), "ps", "worker")
	s.expectError(status.Aborted, "restarted", nil, s.quick)

	ended = fresh.start(t.Context(), t, worker)
	process.Freeze()
	checkError(t, <-ended, status.Unavailable, ps+" at "+layout.Spec[cluster.TaskID{Job: "ps"}]+" has not answered for 3s")
	awaitHoldings(t, 0, worker)
	process.Kill()
}

func TestARestartedMasterFreesWhatItLeft(t *testing.T) {
	clustertest.NoLeaks(t)
	layout := clustertest.New(t, "ps", "worker")
	ps := layout.Start(t, "ps", 0, cluster.Options{})
	var process *tftest.Process
	for range 2 {
		process = layout.StartRunnel(t, "worker", 0)
		ended := newStuck(t, layout.Target("worker", 0), "ps", "worker").start(t.Context(), t, ps)
		process.Kill()
		checkError(t, <-ended, status.Unavailable, "the session's master")
		awaitHoldings(t, 1, ps)
	}
	if sessions, _ := graphworker.Of(ps).Holdings(); sessions != 1 {
		t.Errorf("the ps has %d sessions, want only the last master's", sessions)
	}
}

func TestTheSessionsOfDepartedClientsDoNotPileUp(t *testing.T) {
	const kept = 32
	const create rpc.Unary[clusterpb.CreateSessionRequest, clusterpb.CreateSessionResponse] = rpc.MasterService + "CreateSession"
	clustertest.NoLeaks(t)
	layout, options := clustertest.New(t, "ps", "worker"), cluster.Options{Timeout: 5 * time.Millisecond}
	ps, master := layout.Start(t, "ps", 0, options), layout.Start(t, "worker", 0, options)
	live := newStuck(t, master.Target(), "ps", "worker")
	client := must(cluster.Dial("the master", master.Spec[master.ID]))
	for range kept + 8 {
		must(create.Call(t.Context(), client, new(clusterpb.CreateSessionRequest)))
	}
	client.Close()
	awaitHoldings(t, kept+1, ps)
	live.expect("[-1]", nil, live.quick)

	client = must(cluster.Dial("the ps", ps.Spec[ps.ID]))
	for range kept + 8 { // as a master that never comes back
		must(graphworker.CreateWorkerSession.Call(t.Context(), client, &clusterpb.CreateWorkerSessionRequest{SessionHandle: cluster.NewHandle()}))
	}
	client.Close()
	awaitHoldings(t, 2*kept+1, ps)
	live.expect("[-1]", nil, live.quick)
}

func TestASessionsOwnConnectionsCloseWithIt(t *testing.T) {
	_, tasks := startAll(t, "a", "b")
	clustertest.NoLeaks(t) // while the tasks still run
	checkOwnCluster(t, tasks[0].Spec[tasks[0].ID], tasks[1].Spec[tasks[1].ID])
}
