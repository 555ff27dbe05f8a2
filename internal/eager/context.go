// Package eager runs ops one at a time, as they are asked for.
//
// A [Context] holds devices, functions and resources. [Context.Execute] applies an [Op] to
// handles and gives handles, at once or through an asynchronous [Executor]. A [Builder] is the
// same for code that is written against package grad.
package eager

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Options configures a context. The zero value is a synchronous context with one device.
type Options struct {
	// Env holds the resources and says what ops may touch. Nil means a new one on the local files.
	Env *kernel.Env
	// Threads caps the threads of one op. Zero means all cores.
	Threads int
	// CPUs is the number of logical CPU devices. Zero means one.
	CPUs int
	// Async makes the default executor asynchronous.
	Async bool
	// Shared says that others use Env's resources too, so that they outlive the context.
	Shared bool
}

// Context is where eager ops run. It is safe for concurrent use.
type Context struct {
	env       *kernel.Env
	registry  *kernel.Registry
	threads   int
	executor  *Executor
	composite *Device
	runs      sync.Pool // of *kernel.Run
	shared    bool
	closed    atomic.Bool

	// Readers take no lock: writers hold mu, and replace these whole.
	devices atomic.Pointer[[]*Device]
	caches  atomic.Pointer[map[string]*opCache]
	member  atomic.Pointer[membership] // nil outside a cluster

	mu        sync.RWMutex
	functions map[string]*function
}

// NewContext returns a context with no functions.
func NewContext(options Options) (*Context, error) {
	c := &Context{
		env: options.Env, registry: ops.Builtin(), threads: options.Threads, shared: options.Shared,
		executor: NewExecutor(options.Async, 0), functions: map[string]*function{},
	}
	if c.env == nil {
		c.env = kernel.NewEnv(vfs.System{})
	}
	c.runs.New = func() any { return &kernel.Run{Env: c.env, Team: cpu.NewTeam(c.threads)} }
	c.devices.Store(&[]*Device{host})
	c.caches.Store(&map[string]*opCache{})
	c.composite = c.newComposite(LocalTask)
	if options.CPUs != 0 {
		if err := c.AddCPUs(options.CPUs, ""); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Env returns what the context's ops share. A session given the same has the same named resources.
func (c *Context) Env() *kernel.Env { return c.env }

// Executor returns the executor of the ops that name none.
func (c *Context) Executor() *Executor { return c.executor }

// ClearCaches forgets every kernel and compiled plan, and restarts the random ops that have seeds.
func (c *Context) ClearCaches() {
	c.env.Resources.DeleteKind(kernel.RandomStream)
	if cluster := c.Cluster(); cluster != nil {
		cluster.Forget("")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.caches.Store(&map[string]*opCache{})
}

// NewVariable returns the handle of a new variable, which lives as long as handles to it do.
// With a nil value it starts with none.
func (c *Context) NewVariable(name string, value *tensor.Tensor) *Handle {
	variable := c.env.Resources.NewVariable(name)
	variable.Assign(value)
	return NewHandle(tensor.Handle(variable))
}

// Close waits for the default executor, and then leaves any cluster and releases the resources and custom devices.
// Later ops fail; the values of handles stay valid. Closing again does nothing.
func (c *Context) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.executor.drain()
	var errs []error
	if cluster := c.Cluster(); cluster != nil {
		errs = append(errs, cluster.Close())
	}
	if !c.shared {
		c.ClearCaches()
		errs = append(errs, c.env.Resources.Close())
	}
	for _, device := range *c.devices.Load() {
		if device.custom != nil {
			errs = append(errs, device.custom.Close())
		}
	}
	return errors.Join(errs...)
}

func errClosed() error {
	return status.Errorf(status.FailedPrecondition, "the eager context is closed")
}
