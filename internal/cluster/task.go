// Package cluster is one task of a TensorFlow cluster: its address, devices and resources, its
// connections to the other tasks, and the server to which the packages below this one add their services.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// GetStatus lists a task's devices.
const GetStatus rpc.Unary[clusterpb.GetStatusRequest, clusterpb.GetStatusResponse] = rpc.WorkerService + "GetStatus"

// Task is a member of a cluster. Its exported fields do not change.
type Task struct {
	ID TaskID
	// Def and Spec have the port that the system chose, if the task was given port 0.
	Def  *clusterpb.ServerDef
	Spec Spec
	// Options is complete: no time-out is zero.
	Options Options
	// Devices are the task's CPUs, of which there is at least one.
	Devices []*clusterpb.DeviceAttributes
	// Env is for the ops that peers send. Its resources outlive sessions, and its files are Options.Folders.
	Env *kernel.Env
	// Server is where services add their methods.
	Server *rpc.Server

	ctx         context.Context
	cancel      context.CancelCauseFunc
	listener    net.Listener
	connections Connections
	leases      leases
	parts       sync.Map
	stopOnce    sync.Once
	serving     sync.WaitGroup
	stopped     chan struct{}

	mu       sync.Mutex
	started  bool
	cleanups []func()
	failure  error
}

// NewTask returns a task with every service that was added. It holds its port, but answers only after Start.
func NewTask(def *clusterpb.ServerDef, options Options) (*Task, error) {
	if protocol := def.GetProtocol(); protocol != "grpc" {
		return nil, status.Errorf(status.NotFound, `there is no protocol %q: the only one is "grpc"`, protocol)
	}
	if def.Replica != 0 {
		return nil, status.Errorf(status.Unimplemented, "the only replica is 0, not %d", def.Replica)
	}
	t := &Task{ID: TaskID{def.JobName, int(def.TaskIndex)}, Def: proto.CloneOf(def), stopped: make(chan struct{})}
	var err error
	if t.Spec, err = SpecOf(def.Cluster); err != nil {
		return nil, err
	}
	if t.Options, err = options.Complete(); err != nil {
		return nil, err
	}
	files, err := vfs.Folders(t.Options.Folders...)
	if err != nil {
		return nil, status.Errorf(status.CodeOf(err), "the task's folders: %w", err)
	}
	t.Env, t.connections.task, t.leases.grace = kernel.NewEnv(files), t, t.Options.Timeout
	if err := t.makeDevices(); err != nil {
		return nil, err
	}
	if err := t.listen(); err != nil {
		return nil, err
	}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	t.Server = rpc.NewServer(t.ctx, t.Options.TLS)
	GetStatus.Handle(t.Server, func(context.Context, *clusterpb.GetStatusRequest) (*clusterpb.GetStatusResponse, error) {
		return &clusterpb.GetStatusResponse{DeviceAttributes: t.Devices}, nil
	})
	for _, install := range services {
		if err := install(t); err != nil {
			return nil, errors.Join(err, t.Stop())
		}
	}
	return t, nil
}

// NewID returns a random number for an incarnation, a step or a request. It is never zero, which means none.
func NewID() uint64 { return max(rand.Uint64(), 1) }

// NewHandle returns a name for a session, a graph or a run, which no other has.
func NewHandle() string { return fmt.Sprintf("%016x", NewID()) }

func (t *Task) listen() error {
	address, err := t.Spec.Address(t.ID)
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return status.Invalidf("the address of %v must be host:port, not %q", t.ID, address)
	}
	if t.Def.Port != 0 {
		port = strconv.Itoa(int(t.Def.Port))
	}
	if t.listener, err = net.Listen("tcp", cmp.Or(t.Options.Listen, net.JoinHostPort(host, port))); err != nil {
		return status.Errorf(status.Unavailable, "%v cannot listen on its address: %w", t.ID, err)
	}
	if port == "0" {
		_, port, _ = net.SplitHostPort(t.listener.Addr().String())
	}
	t.Spec[t.ID] = net.JoinHostPort(host, port)
	t.Def.Cluster = t.Spec.Def()
	return nil
}

// Name returns the task's full name, such as /job:worker/replica:0/task:1.
func (t *Task) Name() string { return t.ID.String() }

// Target returns the session target that leads to this task.
func (t *Task) Target() string { return "grpc://" + t.Spec[t.ID] }

// Context ends when the task begins to stop, with a cause that says so.
func (t *Task) Context() context.Context { return t.ctx }

// Start begins to answer calls. Starting again does nothing.
func (t *Task) Start() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return status.Errorf(status.FailedPrecondition, "%v has stopped, and cannot start again", t.ID)
	}
	if !t.started {
		t.started = true
		t.serving.Go(t.serve)
	}
	return nil
}

// Started reports whether Start has succeeded.
func (t *Task) Started() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.started
}

func (t *Task) serve() {
	if err := t.Server.Serve(t.listener); t.ctx.Err() == nil {
		t.failure = status.Errorf(status.Unavailable, "%v can accept no more connections: %w", t.ID, err)
		go t.stopOnce.Do(t.stop)
	}
}

// OnStop has cleanup called when the task stops: after its context has ended and its handlers have
// returned, and before its connections and resources close. The last one added is called first.
func (t *Task) OnStop(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

// Stop fails the calls in flight, frees all that the task holds, and returns what Join does.
func (t *Task) Stop() error {
	t.stopOnce.Do(t.stop)
	return t.Join()
}

func (t *Task) stop() {
	t.mu.Lock()
	t.cancel(status.Errorf(status.Unavailable, "%v has stopped", t.ID))
	t.mu.Unlock()
	t.Server.Stop()
	_ = t.listener.Close() // a server that was started has done so
	t.serving.Wait()
	t.mu.Lock()
	cleanups := t.cleanups
	t.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	t.connections.Close()
	t.failure = errors.Join(t.failure, t.Env.Resources.Close())
	close(t.stopped)
}

// Join waits until the task has stopped, and returns the error that stopped it or that stopping met.
func (t *Task) Join() error {
	<-t.stopped
	return t.failure
}
