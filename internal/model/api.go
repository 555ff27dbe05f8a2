// Package model runs a SavedModel or a frozen graph by the names in its signatures.
package model

import (
	"context"
	"io"
	"io/fs"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Access says which files a model's ops may use.
type Access int

// The levels of access.
const (
	ReadOwnFolder Access = iota
	ReadAnywhere
	ReadWriteAnywhere
)

// Options configures loading. The zero value suits most models.
type Options struct {
	// Tags chooses a MetaGraph. Nil means "serve", or the only one; an empty slice is the empty set.
	Tags []string
	// Threads caps the threads of one run. Zero means every core.
	Threads int
	// MemoryLimit is the most bytes of one tensor. Zero means the machine's memory.
	MemoryLimit int
	// Files says what ops may read and write.
	Files Access
	// NoOptimize runs the graph as it is written.
	NoOptimize bool
	// Stdout and Stderr receive what ops print. Nil means the process's streams.
	Stdout, Stderr io.Writer
}

// Model is a loaded model. It is safe for concurrent use.
type Model struct{}

// Port is an input or output of a signature.
type Port struct {
	// Key is the name by which callers know it, and Tensor is its name in the graph.
	Key, Tensor string
	DType       tensor.DType
	Shape       tensor.Partial
	// Optional says that the model has a value for an input that is left out.
	Optional bool
}

// Signature is one way to run a model. A frozen graph has one, of its likely inputs and outputs.
type Signature struct {
	Key, Method string
	// Inputs and Outputs are sorted by key. The caller must not change them.
	Inputs, Outputs []Port
	// Guessed says that the file names no inputs or outputs, so that these are the likely ones.
	Guessed bool
}

// Call is a signature made ready for some of its inputs and outputs. It is safe for concurrent use.
type Call struct {
	// Inputs and Outputs are in the order of Run's arguments, under the names that Bind was given.
	Inputs, Outputs []Port
}

// Info describes a model's file.
type Info struct {
	// Format is "SavedModel" or "GraphDef".
	Format string
	// Graphs has an entry for each MetaGraph, or only for the one that Options.Tags chose.
	Graphs []GraphInfo
}

// GraphInfo describes one MetaGraph, or a frozen graph.
type GraphInfo struct {
	Tags []string
	// Producer is the version of TensorFlow that wrote it, if the file says.
	Producer string
	// Signatures is sorted by key. They cannot be run.
	Signatures []*Signature
	// Parameters counts the elements of the variables and constants that the signatures use.
	Parameters int64
	// Ops lists the ops that loading and the signatures use, and MissingOps those of them without a kernel.
	Ops, MissingOps []string
}

func errNoEngine() error { return status.Errorf(status.Unimplemented, "models cannot be loaded yet") }

// Load reads the model at a path, restores its variables and runs its init op.
func Load(context.Context, string, Options) (*Model, error) { return nil, errNoEngine() }

// LoadFS is Load for a path in an fs.FS.
func LoadFS(context.Context, fs.FS, string, Options) (*Model, error) { return nil, errNoEngine() }

// Inspect describes the model at a path. It runs nothing and needs no kernels.
func Inspect(string, Options) (*Info, error) { return nil, errNoEngine() }

// Tags returns the tags of the MetaGraph that was loaded.
func (m *Model) Tags() []string { return nil }

// Signatures returns every signature, sorted by key.
func (m *Model) Signatures() []*Signature { return nil }

// Signature returns a signature by key. The empty key means "serving_default", or the only one.
func (m *Model) Signature(string) (*Signature, error) { return nil, errNoEngine() }

// Close waits for the runs in flight and frees the model.
func (m *Model) Close() error { return nil }

// Input resolves a key or a tensor's name. The error lists the keys.
func (s *Signature) Input(string) (Port, error) { return Port{}, errNoEngine() }

// Output resolves a key or a tensor's name. The error lists the keys.
func (s *Signature) Output(string) (Port, error) { return Port{}, errNoEngine() }

// Run computes the named outputs, or all of them if none is named. Results are keyed by the names asked for.
func (s *Signature) Run(_ context.Context, _ map[string]*tensor.Tensor, _ ...string) (map[string]*tensor.Tensor, error) {
	return nil, errNoEngine()
}

// Bind prepares a call with the named inputs and outputs. No outputs means all of them.
func (s *Signature) Bind(_, _ []string) (*Call, error) { return nil, errNoEngine() }

// Run checks the feeds, one per input, and fills results, one per output.
func (c *Call) Run(_ context.Context, _, _ []*tensor.Tensor) error { return errNoEngine() }
