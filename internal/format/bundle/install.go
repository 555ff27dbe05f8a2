package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// install makes idx, with the files that are its shards, the checkpoint at prefix.
// Whenever it stops, the prefix opens whole: as it was, or, once install will return nil, as idx.
//
// Only the index can be replaced in one step, so no file that the present index names may be touched.
// A shard's name includes the number of shards. If the old checkpoint has as many as the new one, the
// new one first goes in as a bridge that claims one more, which frees the usual names.
func (idx *index) install(files vfs.FS, prefix string, shards []string) error {
	old, err := shardCount(files, prefix)
	if err != nil {
		return err
	}
	if old != idx.shards {
		return idx.supersede(files, prefix, shards, vfs.FS.Rename, old)
	}
	bridge := index{idx.shards + 1, idx.entries}
	if err := bridge.supersede(files, prefix, shards, vfs.Duplicate, 0); err != nil {
		return err
	}
	if idx.supersede(files, prefix, shards, vfs.FS.Rename, bridge.shards) != nil {
		for _, name := range shards { // the bridge stays, and serves as well
			_ = files.Remove(name)
		}
	}
	return nil
}

// shardCount returns how many shards the checkpoint at prefix has, or zero if there is none to keep whole.
func shardCount(files vfs.FS, prefix string) (int32, error) {
	switch idx, err := readIndex(files, prefix); {
	case err == nil:
		return idx.shards, nil
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, status.Unimplemented) || errors.Is(err, errDamaged):
		return 0, nil
	default:
		return 0, err
	}
}

// supersede puts the shards and then the index in place, and removes the shards of a checkpoint that had old of them.
func (idx *index) supersede(files vfs.FS, prefix string, shards []string, put func(files vfs.FS, from, to string) error, old int32) error {
	draft, err := idx.draft(files, prefix)
	if err != nil {
		return err
	}
	for id, name := range shards {
		if err := put(files, name, shardName(prefix, int32(id), idx.shards)); err != nil {
			draft.Discard()
			return err
		}
	}
	dir, _ := vfs.Split(prefix)
	vfs.Barrier(files, dir)
	if err := draft.Commit(); err != nil {
		return err
	}
	vfs.Barrier(files, dir)
	if old > 0 {
		removeShards(files, prefix, fmt.Sprintf("-of-%05d", old))
	}
	return nil
}

// Remove deletes a checkpoint as far as it can, index first, so that what may remain does not pass for one.
func Remove(files vfs.FS, prefix string) {
	if err := files.Remove(IndexName(prefix)); err == nil || errors.Is(err, fs.ErrNotExist) {
		removeShards(files, prefix, "")
	}
}

// removeShards deletes a checkpoint's shards, and drafts of them, whose names have the given ending.
func removeShards(files vfs.FS, prefix, ending string) {
	dir, base := vfs.Split(prefix)
	names, _ := files.List(dir)
	for _, name := range names {
		if strings.HasPrefix(name, base+".data-") && strings.HasSuffix(name, ending) {
			_ = files.Remove(vfs.Join(dir, name))
		}
	}
}
