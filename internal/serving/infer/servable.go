// Package infer answers TensorFlow Serving's requests from one version of a model.
package infer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/serving/metrics"
	"github.com/runnel-ml/runnel/internal/serving/queue"
	"github.com/runnel-ml/runnel/internal/status"
)

// Options is what all the versions of a server share.
type Options struct {
	Model model.Options
	Queue queue.Options
	// Warmups is how many times each warm-up record is run.
	Warmups int
	// MaxInputBytes bounds the tensors of one request.
	MaxInputBytes int
	// RawTensors puts the numbers of a response in tensor_content, not in the list for their type.
	RawTensors bool
	Metrics    *metrics.Set
	Log        *slog.Logger
}

// Source says where a version of a model is.
type Source struct {
	Name    string
	Version int64
	Path    string
}

// Servable is a loaded version of a model. It is safe for concurrent use.
type Servable struct {
	Source
	options    Options
	model      *model.Model
	signatures map[string]*signature
	declared   map[string]*pb.SignatureDef
	queue      *queue.Queue
	// warming says that the requests are warm-up records, which are neither queued nor counted.
	warming bool
}

// Load returns a version that is ready for requests: its weights are verified, its warm-up records
// have run and its default signature is compiled. If allAssets is set, even an unused asset must exist.
func Load(ctx context.Context, source Source, options Options, allAssets bool) (_ *Servable, err error) {
	defer status.Recover(&err)
	options.Log = options.Log.With("model", source.Name, "version", source.Version)
	s := &Servable{Source: source, options: options, queue: queue.New(source.Name, options.Queue, options.Metrics)}
	options.Model.Stdout, options.Model.Stderr = printed{options.Log}, printed{options.Log}
	var mainFile string // of a SavedModel
	options.Model.Check = func(file *savedmodel.File, meta *pb.MetaGraphDef) error {
		if s.declared = meta.SignatureDef; file.Frozen {
			return nil
		}
		mainFile = file.Path
		if allAssets {
			if err := file.VerifyAssets(meta); err != nil {
				return err
			}
		}
		return file.VerifyCheckpoint(ctx)
	}
	if s.model, err = model.Load(ctx, source.Path, options.Model); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, mainFile); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Servable) prepare(ctx context.Context, mainFile string) (err error) {
	defer status.Recover(&err)
	s.signatures = map[string]*signature{}
	var failures []error
	for _, declared := range s.model.Signatures() {
		sig := newSignature(declared)
		if s.signatures[sig.Key] = sig; sig.err != nil {
			failures = append(failures, sig.err)
		}
		if sig.Guessed {
			s.declared = map[string]*pb.SignatureDef{sig.Key: sig.describe()}
		}
	}
	preferred, _ := s.signature("", status.NotFound)
	if len(failures) == len(s.signatures) || preferred != nil && preferred.err != nil {
		return errors.Join(failures...)
	}
	for _, err := range failures {
		s.options.Log.Warn("a signature cannot be run", "error", err)
	}
	if err := s.warmUp(ctx, mainFile); err != nil || preferred == nil {
		return err
	}
	if err := preferred.whole.CompileAhead(ctx); err != nil {
		return fmt.Errorf("compiling signature %q: %w", preferred.Key, err)
	}
	return nil
}

// Close waits for the runs in flight and frees the model.
func (s *Servable) Close() error { return s.model.Close() }

// Spec returns what a response says of the version that gave it.
func (s *Servable) Spec(signature string) *servingpb.ModelSpec {
	return &servingpb.ModelSpec{Name: s.Name, SignatureName: signature, VersionChoice: &servingpb.ModelSpec_Version{Version: wrapperspb.Int64(s.Version)}}
}

// Signatures returns the signatures as the model declares them. The caller must not change them.
func (s *Servable) Signatures() *servingpb.SignatureDefMap {
	return &servingpb.SignatureDefMap{SignatureDef: s.declared}
}

// printed logs what a model's ops print, so that it cannot pass for a line of the server's own.
type printed struct{ log *slog.Logger }

func (p printed) Write(text []byte) (int, error) {
	p.log.Info("the model printed", "text", strings.TrimSuffix(string(text), "\n"))
	return len(text), nil
}
