package runnel

import (
	"context"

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

// WithMemoryLimit caps the bytes of any one tensor that the model restores or computes.
// Past it, loading or running fails with [ResourceExhausted]. The default is the machine's memory.
func WithMemoryLimit(bytes int64) Option {
	return func(s *settings) { s.MemoryLimit = tensor.ToInt(bytes) }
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
