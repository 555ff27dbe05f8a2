package kernel

import (
	"context"
	"io"
	"os"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Env is what all runs of a session share.
type Env struct {
	// Resources holds the variables, tables and queues.
	Resources *Resources
	// Files is all that ops may read and write.
	Files vfs.FS
	// Stdout and Stderr receive what ops print.
	Stdout, Stderr io.Writer
	// Limits bounds each run.
	Limits limits.Set
}

// NewEnv returns an environment with no resources, which prints to the process's streams.
func NewEnv(files vfs.FS) *Env {
	return &Env{Resources: new(Resources), Files: files, Stdout: os.Stdout, Stderr: os.Stderr}
}

// MaxBytes returns the most memory that one run may hold.
func (e *Env) MaxBytes() int { return e.Limits.Get(limits.Memory) }

// Run is what the nodes of one run share. It serves one goroutine at a time.
type Run struct {
	*Env
	// Ctx ends the run early. A kernel that waits, or may loop for long, watches it.
	Ctx context.Context
	// Team runs a kernel's work in parallel. Nil means one thread.
	Team *cpu.Team

	step   *Resources
	memory ledger
}

// Step returns the resources that last for this run only, such as TensorArrays and stacks.
func (r *Run) Step() *Resources {
	if r.step == nil {
		r.step = new(Resources)
	}
	return r.step
}

// EndStep closes the run's own resources, so that r can serve another.
func (r *Run) EndStep() error {
	r.memory.forget()
	step := r.step
	if step == nil {
		return nil
	}
	r.step = nil
	return step.Close()
}

// Interrupted returns the error that ends the run, once its context is done.
func (r *Run) Interrupted() error { return status.FromContext(r.Ctx) }
