package remote

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

const (
	first  = "/job:worker/replica:0/task:0/device:CPU:0"
	second = "/job:worker/replica:0/task:1/device:CPU:0"
	here   = "/job:chief/replica:0/task:0/device:CPU:0"
)

func TestMain(m *testing.M) {
	clustertest.Main()
	os.Exit(m.Run())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// session is a client's context, with the devices of two workers.
type session struct {
	*testing.T
	*Client
	context *tf.Context
	a, b    string
}

// twoWorkers lays out a cluster whose chief takes any port, so that it can have several clients at once.
func twoWorkers(t testing.TB) clustertest.Cluster {
	c := clustertest.New(t, "worker", "worker")
	c.Spec[cluster.TaskID{Job: "chief"}] = "127.0.0.1:0"
	return c
}

func startWorkers(t testing.TB, c clustertest.Cluster) []*cluster.Task {
	return []*cluster.Task{c.Start(t, "worker", 0, cluster.Options{}), c.Start(t, "worker", 1, cluster.Options{})}
}

func connect(t *testing.T, c clustertest.Cluster, async bool, options Options) session {
	context := must(tf.NewContext(&tf.ContextOptions{Async: async}))
	t.Cleanup(func() { check(context.Close()) })
	client, err := Connect(t.Context(), must((*binding.Context)(context).Open()), c.ServerDef("chief", 0), options)
	if err != nil {
		t.Fatal(err)
	}
	return session{t, client, context, first, second}
}

// on returns a new scope for a device, or for none.
func (s session) on(device string) *op.Scope {
	return op.NewEagerScope(s.Context(), s.context).WithDevice(device)
}

// outcome returns what a computation gives, printed, or its error from wherever that comes.
func (s session) outcome(device string, compute func(*op.Scope) tf.Output) (string, error) {
	scope := s.on(device)
	y := compute(scope)
	if err := errors.Join(s.context.Wait(), scope.Err()); err != nil {
		return "", err
	}
	value, err := y.Tensor()
	if err != nil {
		return "", err
	}
	return fmt.Sprint(value.Value()), nil
}

func (s session) gives(want, device string, compute func(*op.Scope) tf.Output) {
	s.Helper()
	if got, err := s.outcome(device, compute); got != want || err != nil {
		s.Errorf("on %q got %s, %v; want %s", device, got, err, want)
	}
}

func (s session) fails(code status.Code, text, device string, compute func(*op.Scope) tf.Output) {
	s.Helper()
	if got, err := s.outcome(device, compute); !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		s.Errorf("on %q got %s, %v; want %v about %q", device, got, err, code, text)
	}
}

func (s session) variable(device string, value any) *op.Variable {
	scope := s.on(device)
	v := op.NewVariable(scope, "v", op.Const(scope, value))
	check(scope.Err())
	return v
}

func deviceOf(y tf.Output) string {
	return binding.Eager((*binding.Operation)(y.Op).Value(y.Index)).Device().Name
}

// holdings counts all that a task keeps for its clients.
type holdings struct{ contexts, handles, components, steps int }

func holdingsOf(task *cluster.Task) holdings {
	s := serviceOf(task)
	s.mu.Lock()
	defer s.mu.Unlock()
	h := holdings{contexts: len(s.workers), steps: len(exchange.Of(task).Steps.IDs())}
	for _, w := range s.workers {
		w.mu.Lock()
		h.handles, h.components, h.steps = h.handles+len(w.handles), h.components+len(w.components), h.steps+len(w.steps)
		w.mu.Unlock()
	}
	return h
}

// settles waits until a task holds just so much, collecting garbage meanwhile.
func settles(t *testing.T, task *cluster.Task, done func(holdings) bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(holdingsOf(task)); time.Sleep(5 * time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatalf("%v holds %+v", task.ID, holdingsOf(task))
		}
	}
}

func noTensors(h holdings) bool { return h.handles == 0 && h.steps == 0 }

func nothing(h holdings) bool { return h == holdings{} }
