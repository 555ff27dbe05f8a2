package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/table"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	formatVersion = 1
	// smallData is the size below which a checkpoint is read when it is opened.
	smallData = 4 << 20
)

// IndexName returns the name of a checkpoint's index file.
func IndexName(prefix string) string { return prefix + ".index" }

func shardName(prefix string, id, count int32) string {
	return fmt.Sprintf("%s.data-%05d-of-%05d", prefix, id, count)
}

// index is the content of an index file.
type index struct {
	shards  int32
	entries map[string]*pb.BundleEntryProto
}

// readTable returns a table's first value, which describes the rest, and the rest.
func readTable(files vfs.FS, name string, header proto.Message) ([]table.Entry, error) {
	content, err := vfs.ReadFile(files, name, tensor.MaxBytes())
	if err != nil {
		return nil, err
	}
	if err := vfs.CheckDownloaded(bytes.NewReader(content), name); err != nil {
		return nil, err
	}
	rows, err := table.Decode(content)
	if err != nil {
		return nil, damaged(name, "%w", err)
	}
	if len(rows) == 0 || rows[0].Key != "" || proto.Unmarshal(rows[0].Value, header) != nil {
		return nil, damaged(name, "it has no checkpoint header")
	}
	return rows[1:], nil
}

func readIndex(files vfs.FS, prefix string) (*index, error) {
	name, header := IndexName(prefix), new(pb.BundleHeaderProto)
	rows, err := readTable(files, name, header)
	switch {
	case err != nil:
		return nil, err
	case header.Endianness != pb.BundleHeaderProto_LITTLE:
		return nil, status.Errorf(status.Unimplemented, "%s was written on a big-endian machine: save it again on a little-endian one", name)
	case header.GetVersion().GetMinConsumer() > formatVersion:
		return nil, status.Errorf(status.Unimplemented, "%s needs version %d of the checkpoint format", name, header.Version.MinConsumer)
	}
	idx := &index{header.NumShards, make(map[string]*pb.BundleEntryProto, len(rows))}
	for _, row := range rows {
		entry := new(pb.BundleEntryProto)
		if proto.Unmarshal(row.Value, entry) != nil || entry.Offset < 0 || entry.Size < 0 || !validShape(entry.Shape) ||
			len(entry.Slices) == 0 && (entry.ShardId < 0 || entry.ShardId >= idx.shards) {
			return nil, damaged(name, "the entry for %q is malformed", row.Key)
		}
		idx.entries[row.Key] = entry
	}
	return idx, nil
}

func validShape(shape *pb.TensorShapeProto) bool {
	partial := tensor.PartialFromProto(shape)
	return partial.Ranked && len(partial.Dims) <= tensor.MaxRank && partial.Dims.Len() >= 0
}

func shapeOf(entry *pb.BundleEntryProto) tensor.Shape {
	return tensor.PartialFromProto(entry.Shape).Dims
}

func (idx *index) draft(files vfs.FS, prefix string) (*vfs.Draft, error) {
	header, err := proto.Marshal(&pb.BundleHeaderProto{NumShards: idx.shards, Version: &pb.VersionDef{Producer: formatVersion}})
	if err != nil {
		return nil, err
	}
	rows := []table.Entry{{Value: header}}
	for _, key := range slices.Sorted(maps.Keys(idx.entries)) {
		value, err := proto.Marshal(idx.entries[key])
		if err != nil {
			return nil, err
		}
		rows = append(rows, table.Entry{Key: key, Value: value})
	}
	return vfs.WriteDraft(files, IndexName(prefix), func(w io.Writer) error {
		_, err := w.Write(table.Encode(rows))
		return err
	})
}

func (r *Reader) openV2(files vfs.FS, idx *index) error {
	if err := r.openShards(files, idx); err != nil {
		return err
	}
	for name, entry := range idx.entries {
		if strings.HasPrefix(name, "\x00") { // the key of a slice
			continue
		}
		t := &saved{dtype: tensor.DType(entry.Dtype), shape: shapeOf(entry)}
		r.tensors[name] = t
		if len(entry.Slices) == 0 {
			t.parts = []part{r.part(name, wholeSlice(t.shape), entry)}
		}
		for _, stored := range entry.Slices {
			slice := sliceFromProto(t.shape, stored)
			piece := idx.entries[slice.key(name)]
			if !slice.fits() || piece == nil || len(piece.Slices) > 0 || piece.Dtype != entry.Dtype || !shapeOf(piece).Equal(slice.Shape()) {
				return damaged(IndexName(r.prefix), "a slice of %q is missing or does not fit", name)
			}
			t.parts = append(t.parts, r.part(name, slice, piece))
		}
	}
	return nil
}

func (r *Reader) part(name string, slice *Slice, entry *pb.BundleEntryProto) part {
	s := r.shards[entry.ShardId]
	return part{slice, func(scratch *tensor.Buffer) (*tensor.Tensor, error) { return s.read(name, entry, scratch) }}
}

func (r *Reader) openShards(files vfs.FS, idx *index) error {
	var total int64
	for name, entry := range idx.entries {
		if len(entry.Slices) > 0 {
			continue
		}
		if !sizeFits(entry) {
			return damaged(IndexName(r.prefix), "%q cannot have both shape %v and %d bytes", name, shapeOf(entry), entry.Size)
		}
		s := r.shards[entry.ShardId]
		if s == nil {
			s = &shard{name: shardName(r.prefix, entry.ShardId, idx.shards), entries: map[string]*pb.BundleEntryProto{}}
			var err error
			if s.file, err = files.Open(s.name); errors.Is(err, fs.ErrNotExist) {
				return status.Errorf(status.NotFound, "a shard of the checkpoint is missing: %w", err)
			} else if err != nil {
				return err
			}
			r.shards[entry.ShardId], total = s, total+s.file.Size()
		}
		s.entries[name] = entry
	}
	for _, s := range r.shards {
		err := s.checkSize()
		if err == nil && total < smallData {
			err = s.preload()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sizeFits ties an entry's shape to its bytes, so that the files' sizes bound what reading allocates.
func sizeFits(entry *pb.BundleEntryProto) bool {
	dtype, count := tensor.DType(entry.Dtype), shapeOf(entry).Len()
	if dtype.Size() > 0 {
		return int64(tensor.MulDims(count, dtype.Size())) == entry.Size
	}
	return dtype != tensor.String || int64(count) <= entry.Size
}
