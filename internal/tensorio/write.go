package tensorio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Output is a file to write, in the format of its extension.
type Output struct {
	Path string
	// Name chooses the tensor. Empty means all of them, by name.
	Name string
}

// HoldsMany reports whether a file of this name can hold several named tensors.
func HoldsMany(path string) bool { return extension(path) == ".npz" || extension(path) == ".json" }

// Check reports an unknown format before any work is spent on the contents.
func (o Output) Check() error {
	_, err := o.encoder()
	return err
}

func (o Output) encoder() (func(io.Writer, Tensors) error, error) {
	var encode func(io.Writer, *tensor.Tensor) error
	switch ext := extension(o.Path); {
	case ext == ".npz" && o.Name == "":
		return npy.EncodeArchive, nil
	case ext == ".json" && o.Name == "":
		return encodeObject, nil
	case ext == ".npz":
		encode = func(w io.Writer, t *tensor.Tensor) error { return npy.EncodeArchive(w, Tensors{o.Name: t}) }
	case ext == ".json":
		encode = EncodeLists
	case ext == ".npy":
		encode = npy.Encode
	case ext == ".pb":
		encode = encodeProto
	case ext == ".csv":
		encode = encodeCSV
	default:
		return nil, status.Invalidf("output file %q must end in .npy, .npz, .pb, .json or .csv", o.Path)
	}
	return func(w io.Writer, values Tensors) error {
		if values[o.Name] == nil {
			return status.Invalidf("there is no output %q", o.Name)
		}
		return encode(w, values[o.Name])
	}, nil
}

// Write saves values to files. It replaces none of them until all are written in full, and none once ctx is done.
func Write(ctx context.Context, outputs []Output, values Tensors) error {
	var batch drafts
	defer batch.discard()
	for _, output := range outputs {
		encode, err := output.encoder()
		if err != nil {
			return err
		}
		if err := batch.add(output.Path, func(w io.Writer) error { return encode(Until(ctx, w), values) }); err != nil {
			return err
		}
	}
	return batch.commit()
}

// Until returns a writer that fails once ctx is done.
func Until(ctx context.Context, w io.Writer) io.Writer { return limitedWriter{ctx, w} }

type limitedWriter struct {
	ctx context.Context
	w   io.Writer
}

func (l limitedWriter) Write(p []byte) (int, error) {
	if err := status.FromContext(l.ctx); err != nil {
		return 0, err
	}
	return l.w.Write(p)
}

// WriteFile replaces a file by what write produces, or leaves it as it was.
func WriteFile(path string, write func(io.Writer) error) error {
	var batch drafts
	defer batch.discard()
	if err := batch.add(path, write); err != nil {
		return err
	}
	return batch.commit()
}

// draft is a hidden file, beside the target that it will replace.
type draft struct{ path, target string }

type drafts []draft

func (d *drafts) add(path string, write func(io.Writer) error) error {
	target, isLocal := vfs.LocalPath(path)
	if !isLocal {
		written, err := vfs.WriteDraft(vfs.System{}, path, write)
		if err == nil {
			*d = append(*d, draft{written.Temporary(), path})
		}
		return err
	}
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	next := draft{filepath.Join(filepath.Dir(target), ".runnel-"+rand.Text()), target}
	*d = append(*d, next)
	err := next.fill(write)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the draft's name would only confuse
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func (d *drafts) commit() error {
	for ; len(*d) > 0; *d = (*d)[1:] {
		if err := (vfs.System{}).Rename((*d)[0].path, (*d)[0].target); err != nil {
			return err
		}
	}
	return nil
}

func (d *drafts) discard() {
	for _, left := range *d {
		_ = vfs.System{}.Remove(left.path)
	}
}

func (d draft) fill(write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(d.target); err == nil {
		if !old.Mode().IsRegular() {
			return errors.New("it is not a regular file")
		}
		mode = old.Mode().Perm()
	}
	file, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}
