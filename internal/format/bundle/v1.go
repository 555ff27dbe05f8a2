package bundle

import (
	"io/fs"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

func (r *Reader) openV1(files vfs.FS) error {
	names, err := vfs.Glob(files, r.prefix)
	if len(names) == 0 {
		names, _ = vfs.Glob(files, r.prefix+"-?????-of-?????")
	}
	if len(names) == 0 && status.CodeOf(err) != status.PermissionDenied {
		err = status.Errorf(status.NotFound, "there is no checkpoint: %s: %w", IndexName(r.prefix), fs.ErrNotExist)
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = r.addV1File(files, names[i])
	}
	return err
}

func (r *Reader) addV1File(files vfs.FS, file string) error {
	header := new(pb.SavedTensorSlices)
	rows, err := readTable(files, file, header)
	if err != nil {
		return err
	}
	values := make(map[string][]byte, len(rows))
	for _, row := range rows {
		values[row.Key] = row.Value
	}
	for _, meta := range header.GetMeta().GetTensor() {
		dtype, shape := tensor.DType(meta.Type), tensor.PartialFromProto(meta.Shape).Dims
		t := r.tensors[meta.Name]
		if t == nil {
			t = &saved{dtype: dtype, shape: shape}
			r.tensors[meta.Name] = t
		}
		if !validShape(meta.Shape) || t.dtype != dtype || !t.shape.Equal(shape) {
			return damaged(file, "the type or shape of %q is invalid, or differs between shards", meta.Name)
		}
		for _, stored := range meta.Slice {
			slice := sliceFromProto(shape, stored)
			value, found := values[slice.key(meta.Name)]
			if !found || !slice.fits() || slice.Shape().Len() > len(value) {
				return damaged(file, "a slice of %q is missing or does not fit", meta.Name)
			}
			t.parts = append(t.parts, part{slice, func(*tensor.Buffer) (*tensor.Tensor, error) {
				return decodeV1(file, meta, slice.Shape(), value)
			}})
		}
	}
	return nil
}

// decodeV1 reads a slice's elements, which are stored as a list with no type or shape.
func decodeV1(file string, meta *pb.SavedSliceMeta, shape tensor.Shape, value []byte) (*tensor.Tensor, error) {
	stored := new(pb.SavedTensorSlices)
	err := proto.Unmarshal(value, stored)
	data := stored.GetData().GetData()
	if err != nil || data == nil || listedElements(data) != shape.Len() {
		return nil, damaged(file, "the values of %q do not fill shape %v", meta.Name, shape)
	}
	data.Dtype, data.TensorShape = meta.Type, tensor.Ranked(shape...).Proto()
	return tensor.FromProto(data)
}

func listedElements(t *pb.TensorProto) int {
	return len(t.FloatVal) + len(t.DoubleVal) + len(t.IntVal) + len(t.Int64Val) + len(t.BoolVal) + len(t.HalfVal) +
		len(t.StringVal) + len(t.Uint32Val) + len(t.Uint64Val) + len(t.ScomplexVal)/2 + len(t.DcomplexVal)/2
}
