package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Signatures under these keys name ops for the loader, and are not for callers.
const (
	initOpKey  = "__saved_model_init_op"
	trainOpKey = "__saved_model_train_op"
)

// SignatureKeys returns the keys of the signatures that callers can run, sorted.
func SignatureKeys(meta *pb.MetaGraphDef) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(meta.SignatureDef)), func(key string) bool {
		return key == initOpKey || key == trainOpKey
	})
}

// Startup is what must run before a MetaGraph can be used: its restore op, then its init op.
type Startup struct {
	file          *File
	meta          *pb.MetaGraphDef
	prefix        string
	feeds         map[string]*tensor.Tensor // the paths of the assets and the checkpoint
	restore, init string
}

// Startup works out how to start one of the file's MetaGraphs.
func (f *File) Startup(meta *pb.MetaGraphDef) (*Startup, error) {
	s := &Startup{file: f, meta: meta, prefix: variablesPrefix(f.Dir), feeds: map[string]*tensor.Tensor{}}
	assets, err := assetsOf(meta)
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "%s has a damaged list of assets: %w", f.Path, err)
	}
	for _, asset := range assets {
		s.feeds[asset.GetTensorInfo().GetName()] = tensor.Scalar(vfs.Join(f.Dir, "assets", asset.Filename))
	}
	if saver := meta.SaverDef; saver.GetRestoreOpName() != "" {
		s.restore, _ = graph.ParseName(saver.RestoreOpName)
		s.feeds[saver.FilenameTensorName] = tensor.Scalar(s.prefix)
	}
	init, err := initOp(meta)
	s.init, _ = graph.ParseName(init)
	return s, err
}

func assetsOf(meta *pb.MetaGraphDef) ([]*pb.AssetFileDef, error) {
	if len(meta.AssetFileDef) > 0 {
		return meta.AssetFileDef, nil
	}
	var assets []*pb.AssetFileDef
	for _, packed := range meta.CollectionDef["saved_model_assets"].GetAnyList().GetValue() {
		asset := new(pb.AssetFileDef)
		if err := proto.Unmarshal(packed.Value, asset); err != nil {
			return nil, err
		}
		assets = append(assets, asset)
	}
	return assets, nil
}

// initOp tries the three conventions, newest first.
func initOp(meta *pb.MetaGraphDef) (string, error) {
	if signature := meta.SignatureDef[initOpKey]; signature != nil {
		return signature.Outputs[initOpKey].GetName(), nil
	}
	for _, key := range []string{"saved_model_main_op", "legacy_init_op"} {
		if collection := meta.CollectionDef[key]; collection != nil {
			nodes := collection.GetNodeList().GetValue()
			if len(nodes) != 1 {
				return "", status.Errorf(status.FailedPrecondition, "collection %s must name one init op, but names %d", key, len(nodes))
			}
			return nodes[0], nil
		}
	}
	return "", nil
}

// Request returns what starting asks of the graph.
func (s *Startup) Request() graph.Request {
	targets := slices.DeleteFunc([]string{s.restore, s.init}, func(name string) bool { return name == "" })
	return graph.Request{Feeds: slices.Sorted(maps.Keys(s.feeds)), Targets: targets}
}

// Run restores the variables, which are read when they are first needed, and runs the init op.
// env must be the session's.
func (s *Startup) Run(ctx context.Context, sess *session.Session, env *kernel.Env) error {
	if s.restore != "" {
		if err := s.restoreVariables(ctx, sess, env); err != nil {
			return fmt.Errorf("restoring variables: %w", err)
		}
	}
	if node := sess.Graph().Node(s.init); s.init == "" || node.GetOp() == "NoOp" && len(node.Input) == 0 {
		return nil
	}
	if _, err := sess.Run(ctx, s.feeds, nil, []string{s.init}); err != nil {
		return fmt.Errorf("running the init op: %w", err)
	}
	return nil
}

func (s *Startup) restoreVariables(ctx context.Context, sess *session.Session, env *kernel.Env) error {
	// The loader opens the checkpoint, since ops may not follow links to it.
	reader, err := bundle.Open(s.file.files, s.prefix)
	if errors.Is(err, fs.ErrNotExist) && !slices.ContainsFunc(s.meta.GetGraphDef().GetNode(), IsVariable) &&
		!exists(s.file.files, bundle.IndexName(s.prefix)) {
		return nil
	} else if err != nil {
		return err
	}
	defer files.Supply(env.Resources, s.prefix, reader)()
	if _, err := sess.Run(ctx, s.feeds, nil, []string{s.restore}); err != nil {
		return err
	}
	if err := fillEmptyVariables(s.meta, sess.Graph(), env, reader); err != nil {
		return err
	}
	if size, limit := env.Resources.VariableBytes(), env.Limits.AtLoad(); size < 0 || size > limit {
		return limits.Memory.Exceeded(limit, fmt.Sprintf("the size of the variables, %d bytes,", size))
	}
	return nil
}

// IsVariable reports whether a node makes a variable.
func IsVariable(node *pb.NodeDef) bool {
	return node.Op == "VarHandleOp" || node.Op == "VariableV2" || node.Op == "Variable"
}
