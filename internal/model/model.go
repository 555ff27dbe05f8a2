// Package model runs a SavedModel or a frozen graph by the names in its signatures.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	defaultSignature = "serving_default"
	// tableInitializer is the op that tf.tables_initializer adds, which a frozen graph's caller must run first.
	tableInitializer = "init_all_tables"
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
	// Limits bounds the loading and each run.
	Limits limits.Set
	// Files says what ops may read and write.
	Files Access
	// NoOptimize runs the graph as it is written.
	NoOptimize bool
	// Stdout and Stderr receive what ops print. Nil means the process's streams.
	Stdout, Stderr io.Writer
	// Check, unless it is nil, sees the chosen MetaGraph before anything runs, and may refuse it.
	Check func(*savedmodel.File, *pb.MetaGraphDef) error
}

// Model is a loaded model. It is safe for concurrent use.
type Model struct {
	session    *session.Session
	limits     limits.Set
	tags       []string
	signatures []*Signature
	// tablesErr is why a frozen graph's tables are empty. It matters only to a run that needs them.
	tablesErr error
}

// Load reads the model at a path, restores its variables and runs its init op.
func Load(ctx context.Context, name string, options Options) (_ *Model, err error) {
	defer status.Recover(&err)
	file, err := options.read(vfs.System{}, name)
	if err != nil {
		return nil, err
	}
	// The model keeps the paths of its assets, and the process may change folder.
	if file.Dir, err = vfs.Abs(file.Dir); err != nil {
		return nil, err
	}
	own, err := vfs.Confine(file.Path)
	if err != nil {
		return nil, err
	}
	return start(ctx, file, own, options)
}

// LoadFS is Load for a path in an fs.FS.
func LoadFS(ctx context.Context, fsys fs.FS, name string, options Options) (_ *Model, err error) {
	defer status.Recover(&err)
	if name = path.Clean(name); !fs.ValidPath(name) {
		return nil, status.Invalidf(`%q is not a path in an fs.FS, which cannot start with "/" or ".."`, name)
	}
	file, err := options.read(vfs.FromFS(fsys, "."), name)
	if err != nil {
		return nil, err
	}
	return start(ctx, file, vfs.FromFS(fsys, file.Dir), options)
}

func (o Options) read(files vfs.FS, name string) (*savedmodel.File, error) {
	if o.Threads < 0 {
		return nil, status.Invalidf("the thread count cannot be negative")
	}
	if err := o.Limits.Validate(); err != nil {
		return nil, err
	}
	return savedmodel.ReadWithin(files, name, o.Limits)
}

func (o Options) env(own vfs.FS) *kernel.Env {
	env := kernel.NewEnv(own)
	switch o.Files {
	case ReadAnywhere:
		env.Files = vfs.Overlay(own, vfs.ReadOnly(vfs.System{}))
	case ReadWriteAnywhere:
		env.Files = vfs.Overlay(own, vfs.System{})
	}
	env.Stdout, env.Stderr, env.Limits = cmp.Or(o.Stdout, env.Stdout), cmp.Or(o.Stderr, env.Stderr), o.Limits
	return env
}

// assemble makes a model that has not been started.
func assemble(file *savedmodel.File, meta *pb.MetaGraphDef, env *kernel.Env, options Options) (*Model, *savedmodel.Startup, error) {
	startup, err := file.Startup(meta)
	if err != nil {
		return nil, nil, err
	}
	sess, err := session.New(meta.GraphDef, session.Options{Env: env, Threads: options.Threads, NoOptimize: options.NoOptimize})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	m := &Model{session: sess, limits: options.Limits, tags: meta.GetMetaInfoDef().GetTags()}
	for _, key := range savedmodel.SignatureKeys(meta) {
		if err := reservePorts(meta.SignatureDef[key]); err != nil {
			return nil, nil, errors.Join(err, m.Close())
		}
		m.signatures = append(m.signatures, m.declaredSignature(key, meta.SignatureDef[key]))
	}
	if len(m.signatures) == 0 {
		guessed, err := m.guessedSignature(meta)
		if err != nil {
			return nil, nil, errors.Join(err, m.Close())
		}
		m.signatures = []*Signature{guessed}
	}
	return m, startup, nil
}

func start(ctx context.Context, file *savedmodel.File, own vfs.FS, options Options) (*Model, error) {
	meta, err := file.Choose(options.Tags)
	if err == nil && options.Check != nil {
		err = options.Check(file, meta)
	}
	if err != nil {
		return nil, err
	}
	env := options.env(own)
	m, startup, err := assemble(file, meta, env, options)
	if err != nil {
		return nil, err
	}
	if err = m.checkKernels(startup.Request()); err == nil {
		err = startup.Run(ctx, m.session, env)
	}
	if err == nil && file.Frozen && m.session.Graph().Node(tableInitializer) != nil {
		_, m.tablesErr = m.session.Run(ctx, nil, nil, []string{tableInitializer})
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// checkKernels fails if the model cannot start, and then lists what its signatures lack too.
func (m *Model) checkKernels(startup graph.Request) error {
	if len(startup.Targets) == 0 {
		return nil
	}
	missing, err := m.session.MissingOps(startup.Feeds, nil, startup.Targets)
	if len(missing) == 0 {
		return err
	}
	if all, err := gather(m.session.MissingOps, m.requests(startup)); err == nil {
		missing = all
	}
	return withAdvice(status.Errorf(status.Unimplemented, "the model needs ops that Runnel lacks: %s", strings.Join(missing, ", ")), missing)
}

func withAdvice(err error, missing []string) error {
	if advice := savedmodel.AdviceForOps(missing); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

// Tags returns the tags of the MetaGraph that was loaded.
func (m *Model) Tags() []string { return slices.Clone(m.tags) }

// Signatures returns every signature, sorted by key.
func (m *Model) Signatures() []*Signature { return slices.Clone(m.signatures) }

// Signature returns a signature by key. The empty key means "serving_default", or the only one.
func (m *Model) Signature(key string) (*Signature, error) {
	if key == "" && len(m.signatures) == 1 {
		return m.signatures[0], nil
	}
	key = cmp.Or(key, defaultSignature)
	for _, s := range m.signatures {
		if s.Key == key {
			return s, nil
		}
	}
	return nil, status.Errorf(status.NotFound, "the model has no signature %q; its signatures are %s",
		key, quoted(m.signatures, func(s *Signature) string { return s.Key }))
}

// Close waits for the runs in flight and frees the model.
func (m *Model) Close() error { return m.session.Close() }
