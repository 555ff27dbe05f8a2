package runnel

import (
	"context"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Option configures [Load] and [LoadFS].
type Option func(*settings)

type settings struct {
	model.Options
	ctx context.Context
}

func apply(options []Option) settings {
	s := settings{ctx: context.Background()}
	for _, option := range options {
		option(&s)
	}
	return s
}

// WithTags chooses the SavedModel's graph that has exactly these tags, which may be none.
// The default is the one tagged "serve", or the only one.
func WithTags(tags ...string) Option {
	return func(s *settings) { s.Tags = append([]string{}, tags...) }
}

// WithThreads caps the threads that one run uses. The default is every core.
func WithThreads(threads int) Option { return func(s *settings) { s.Threads = threads } }

// WithMemoryLimit caps the bytes that one run holds at once, and those of the model's file, of its
// variables and of its constants. Past it, loading or running fails with [ResourceExhausted].
// By default a run may hold half of the least of the machine's memory, the container's and the rlimits.
func WithMemoryLimit(bytes int64) Option { return WithLimit(Limit(limits.Memory), bytes) }

// Limit is a bound on what a model may ask for. The defaults are above real use.
type Limit int

// The limits, apart from that on memory.
const (
	// MaxNodes bounds the nodes that a run needs, with each call of a function expanded.
	MaxNodes = Limit(limits.Nodes)
	// MaxCallDepth bounds how deep functions call one another.
	MaxCallDepth = Limit(limits.CallDepth)
	// MaxNesting bounds how deep the messages of a model's file lie in one another.
	MaxNesting = Limit(limits.Nesting)
	// MaxImagePixels bounds an image that an op decodes.
	MaxImagePixels = Limit(limits.ImagePixels)
	// MaxDecompressed bounds the bytes that one op decompresses.
	MaxDecompressed = Limit(limits.Decompressed)
)

// WithLimit changes a limit. Zero means its default.
func WithLimit(limit Limit, value int64) Option {
	return func(s *settings) {
		if 0 <= limit && int(limit) < len(s.Limits) {
			s.Limits[limit] = tensor.ToInt(value)
		}
	}
}

// WithContext lets ctx stop the loading, which runs ops of the model. It has no effect on later runs.
func WithContext(ctx context.Context) Option { return func(s *settings) { s.ctx = ctx } }

// FileAccess says which files a model's ops may use.
type FileAccess int

// The levels of access.
const (
	// ReadOwnFolder, the default, lets ops read inside the model's folder, and write nothing.
	ReadOwnFolder = FileAccess(model.ReadOwnFolder)
	// ReadAnywhere lets ops read whatever the process can.
	ReadAnywhere = FileAccess(model.ReadAnywhere)
	// ReadWriteAnywhere lets ops read and write whatever the process can, as TensorFlow does.
	ReadWriteAnywhere = FileAccess(model.ReadWriteAnywhere)
)

// WithFileAccess gives a trusted model more of the local file system.
func WithFileAccess(access FileAccess) Option {
	return func(s *settings) { s.Files = model.Access(access) }
}
