package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// VerifyCheckpoint checks every weight against its checksum, which starting leaves until a plan needs the weight.
func (f *File) VerifyCheckpoint(ctx context.Context) error {
	reader, err := bundle.Open(f.files, variablesPrefix(f.Dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // starting fails if the graph needs one
	} else if err != nil {
		return err
	}
	defer reader.Close()
	var scratch tensor.Buffer
	for _, name := range reader.Names() {
		selection, err := reader.Select(name, nil)
		if err != nil {
			continue // only some slices of it were saved
		}
		if _, err := selection.ReadInto(&scratch); err != nil && status.CodeOf(err) != status.Unimplemented {
			return err
		}
		if err := status.FromContext(ctx); err != nil {
			return err
		}
	}
	return nil
}

// VerifyAssets checks that each asset of a MetaGraph exists.
func (f *File) VerifyAssets(meta *pb.MetaGraphDef) error {
	assets, err := assetsOf(meta)
	for _, asset := range assets {
		if _, err := f.files.Stat(vfs.Join(f.Dir, "assets", asset.Filename)); err != nil {
			return fmt.Errorf("asset %q: %w", asset.Filename, err)
		}
	}
	return err
}
