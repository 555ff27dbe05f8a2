// Package bundle reads and writes TensorFlow's checkpoints.
//
// A checkpoint is PREFIX.index, a table from names to locations, and the shards
// PREFIX.data-00000-of-00001 and so on, which hold the bytes. The older V1 format,
// one table with the values inside it, can be read too.
package bundle

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Reader is an open checkpoint. It is safe for concurrent use.
type Reader struct {
	prefix  string
	tensors map[string]*saved
	shards  map[int32]*shard
}

// saved is a tensor in a checkpoint. One that was saved whole has one part.
type saved struct {
	dtype tensor.DType
	shape tensor.Shape
	parts []part
}

type part struct {
	slice *Slice
	read  func(scratch *tensor.Buffer) (*tensor.Tensor, error)
}

// Open opens the checkpoint with a prefix, or else the V1 files that match it as a pattern.
// It finds missing and truncated shards. A small checkpoint is verified whole and keeps no file open.
func Open(files vfs.FS, prefix string) (*Reader, error) {
	r := &Reader{prefix: prefix, tensors: map[string]*saved{}, shards: map[int32]*shard{}}
	idx, err := readIndex(files, prefix)
	if errors.Is(err, fs.ErrNotExist) {
		err = r.openV1(files)
	} else if err == nil {
		err = r.openV2(files, idx)
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// Close closes the shards.
func (r *Reader) Close() error {
	var errs []error
	for _, s := range r.shards {
		errs = append(errs, s.file.Close())
	}
	return errors.Join(errs...)
}

// Names returns the names of the tensors, sorted.
func (r *Reader) Names() []string { return slices.Sorted(maps.Keys(r.tensors)) }

// Selection is a tensor, or a slice of one, that has been found but not read.
type Selection struct {
	DType tensor.DType
	Shape tensor.Shape

	reader *Reader // so that whoever can still read keeps the files open
	slice  *Slice
	parts  []part
}

// Select finds a tensor or, if slice is not nil, that slice of it, however it was cut when it was saved.
func (r *Reader) Select(name string, slice *Slice) (*Selection, error) {
	t := r.tensors[name]
	switch {
	case t == nil:
		return nil, status.Errorf(status.NotFound, "checkpoint %s has no tensor named %q", r.prefix, name)
	case slice == nil:
		slice = wholeSlice(t.shape)
	case !slice.full.Equal(t.shape):
		return nil, status.Invalidf("%q has shape %v in checkpoint %s, not %v", name, t.shape, r.prefix, slice.full)
	}
	s := &Selection{DType: t.dtype, Shape: slice.Shape(), reader: r, slice: slice}
	covered := 0
	for _, p := range t.parts {
		if count := slice.overlap(p.slice).Shape().Len(); count > 0 {
			s.parts, covered = append(s.parts, p), tensor.AddDims(covered, count)
		}
	}
	if covered != s.Shape.Len() {
		return nil, status.Invalidf("the slices of %q in checkpoint %s hold %d of the %d elements wanted",
			name, r.prefix, covered, s.Shape.Len())
	}
	return s, nil
}

// Read reads the tensor and verifies its checksum.
func (s *Selection) Read() (*tensor.Tensor, error) { return s.ReadInto(nil) }

// ReadInto is Read that may borrow the memory of scratch, unless that is nil.
func (s *Selection) ReadInto(scratch *tensor.Buffer) (*tensor.Tensor, error) {
	if len(s.parts) == 1 && s.parts[0].slice.Shape().Equal(s.Shape) {
		return s.parts[0].read(scratch)
	}
	result, err := tensor.New(s.DType, s.Shape)
	if err != nil {
		return nil, err
	}
	for _, p := range s.parts {
		values, err := p.read(scratch)
		if err != nil {
			return nil, err
		}
		copyOverlap(result, s.slice, values, p.slice)
	}
	return result, nil
}

// Read reads a whole tensor.
func (r *Reader) Read(name string) (*tensor.Tensor, error) {
	selection, err := r.Select(name, nil)
	if err != nil {
		return nil, err
	}
	return selection.Read()
}

var errDamaged = errors.New("damaged")

func damaged(file, format string, args ...any) error {
	return status.Errorf(status.DataLoss, "%s is %w: "+format, append([]any{file, errDamaged}, args...)...)
}
