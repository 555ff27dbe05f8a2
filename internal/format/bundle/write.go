package bundle

import (
	"errors"
	"io"
	"io/fs"

	"github.com/runnel-ml/runnel/internal/format/crc"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Item is a tensor to save.
type Item struct {
	Name  string
	Value *tensor.Tensor
	// Slice, if not nil, says which part of a larger tensor Value is.
	Slice *Slice
}

// Write saves a checkpoint of one shard, making its folder if need be.
// An older one with the same prefix stays whole until the new one is, and for good if Write fails.
func Write(files vfs.FS, prefix string, items []Item) error {
	if err := makeFolderOf(files, prefix); err != nil {
		return err
	}
	w := writer{index: index{1, map[string]*pb.BundleEntryProto{}}}
	dataDraft, err := vfs.WriteDraft(files, shardName(prefix, 0, 1), func(data io.Writer) (err error) {
		for i := 0; err == nil && i < len(items); i++ {
			err = w.write(data, items[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	if err = w.install(files, prefix, []string{dataDraft.Temporary()}); err != nil {
		dataDraft.Discard()
	}
	return err
}

func makeFolderOf(files vfs.FS, prefix string) error {
	dir, _ := vfs.Split(prefix)
	return files.MkdirAll(dir)
}

type writer struct {
	index
	offset int64
}

func (w *writer) write(data io.Writer, item Item) error {
	key, value := item.Name, item.Value
	entry := &pb.BundleEntryProto{Dtype: pb.DataType(value.DType()), Shape: tensor.Ranked(value.Shape()...).Proto()}
	switch slice := item.Slice; {
	case key == "" || key[0] == 0:
		return status.Invalidf("a tensor cannot be saved under the name %q", key)
	case value.DType().Storage() == tensor.Variant:
		return status.Errorf(status.Unimplemented, "%q has type %v, which cannot be saved", key, value.DType())
	case slice != nil && !slice.Shape().Equal(value.Shape()):
		return status.Invalidf("%q has shape %v, but its slice has shape %v", key, value.Shape(), slice.Shape())
	case slice != nil && !slice.full.Equal(value.Shape()):
		err := w.add(key, &pb.BundleEntryProto{
			Dtype: entry.Dtype, Shape: tensor.Ranked(slice.full...).Proto(), Slices: []*pb.TensorSliceProto{slice.proto()},
		})
		if err != nil {
			return err
		}
		key = slice.key(key)
	}
	content := value.Bytes()
	sum := crc.Of(content)
	if value.DType() == tensor.String {
		content, sum = encodeStrings(tensor.Data[string](value))
	}
	entry.Offset, entry.Size, entry.Crc32C = w.offset, int64(len(content)), sum.Masked()
	w.offset += entry.Size
	if err := w.add(key, entry); err != nil {
		return err
	}
	_, err := data.Write(content)
	return err
}

// add records an entry. Only the lists of one tensor's slices may share a key.
func (idx *index) add(key string, entry *pb.BundleEntryProto) error {
	switch earlier := idx.entries[key]; {
	case earlier == nil:
		idx.entries[key] = entry
	case len(earlier.Slices) == 0 || len(entry.Slices) == 0:
		return status.Invalidf("%q is saved twice", key)
	case earlier.Dtype != entry.Dtype || !shapeOf(earlier).Equal(shapeOf(entry)):
		return status.Invalidf("the slices of %q disagree about its type or shape", key)
	default:
		earlier.Slices = append(earlier.Slices, entry.Slices...)
	}
	return nil
}

// Merge turns several checkpoints into one by moving their shards. With skipMissing,
// those that do not exist are left out, so long as one does.
func Merge(files vfs.FS, prefixes []string, target string, skipMissing bool) error {
	merged := index{entries: map[string]*pb.BundleEntryProto{}}
	var shards, spent []string
	for _, prefix := range prefixes {
		idx, err := readIndex(files, prefix)
		if skipMissing && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if shards, err = merged.absorb(idx, prefix, shards); err != nil {
			return err
		}
		if prefix != target {
			spent = append(spent, IndexName(prefix))
		}
		merged.shards = int32(max(len(shards), 1))
	}
	if merged.shards == 0 {
		return status.Invalidf("none of the checkpoints %q exists", prefixes)
	}
	if err := makeFolderOf(files, target); err != nil {
		return err
	}
	if err := merged.install(files, target, shards); err != nil {
		return err
	}
	for _, name := range spent {
		_ = files.Remove(name) // the new checkpoint is whole either way
	}
	return nil
}

// absorb adds another index's entries, and appends the files that they use to shards.
func (idx *index) absorb(other *index, prefix string, shards []string) ([]string, error) {
	renumbered := map[int32]int32{}
	for key, entry := range other.entries {
		if len(entry.Slices) == 0 {
			id, known := renumbered[entry.ShardId]
			if !known {
				id = int32(len(shards))
				renumbered[entry.ShardId] = id
				shards = append(shards, shardName(prefix, entry.ShardId, other.shards))
			}
			entry.ShardId = id
		}
		if err := idx.add(key, entry); err != nil {
			return nil, err
		}
	}
	return shards, nil
}
