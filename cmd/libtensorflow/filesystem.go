package main

// #include "filesystem.h"
import "C"

import (
	"errors"
	"io/fs"
	"path"
	"time"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// pluginFileSystem is one scheme of a C plugin, as an extend.FileSystem with every optional method.
// Where the plugin lacks an operation the error is errors.ErrUnsupported, which selects the default.
type pluginFileSystem struct {
	state   *C.TF_Filesystem
	ops     C.TF_FilesystemOps
	readers C.TF_RandomAccessFileOps
	writers C.TF_WritableFileOps
	free    pluginFunction
}

var _ interface {
	vfs.Appender
	vfs.Renamer
	vfs.Copier
	vfs.Globber
	vfs.TreeMaker
	vfs.TreeRemover
	vfs.KindRemover
	vfs.Verbatim
} = (*pluginFileSystem)(nil)

// Verbatim leaves the cleaning of names to translate_name.
func (*pluginFileSystem) Verbatim() {}

// supplied runs call, if the plugin has the function for an operation.
func supplied(operation string, f pluginFunction, call func(*C.TF_Status)) error {
	if f == nil {
		return vfs.Failure(status.Unimplemented, "the plugin does not supply "+operation)
	}
	return withStatus(call)
}

// take returns a string that the plugin allocated, and frees it.
func (p *pluginFileSystem) take(text *C.char) string {
	defer C.rn_call_with(p.free, unsafe.Pointer(text))
	return goString(text)
}

func (p *pluginFileSystem) translate(uri string) (*C.char, error) {
	if p.ops.translate_name == nil {
		_, _, rest := vfs.ParseURI(uri)
		return temporary(path.Clean("/" + rest)), nil
	}
	name := C.rn_fs_translate(p.ops.translate_name, p.state, temporary(uri))
	if name == nil {
		return nil, status.Errorf(status.Internal, "the plugin's translate_name returned NULL")
	}
	return temporary(p.take(name)), nil
}

// onPath is supplied for an operation that takes a translated name.
func (p *pluginFileSystem) onPath(operation string, f pluginFunction, uri string, call func(name *C.char, s *C.TF_Status)) error {
	return supplied(operation, f, func(s *C.TF_Status) {
		if name, err := p.translate(uri); err != nil {
			setStatus(s, err)
		} else {
			call(name, s)
		}
	})
}

func (p *pluginFileSystem) act(operation string, f pluginFunction, uri string) error {
	return p.onPath(operation, f, uri, func(name *C.char, s *C.TF_Status) { C.rn_fs_act(f, p.state, name, s) })
}

func (p *pluginFileSystem) actOnPair(operation string, f pluginFunction, from, to string) error {
	return p.onPath(operation, f, from, func(source *C.char, s *C.TF_Status) {
		if target, err := p.translate(to); err != nil {
			setStatus(s, err)
		} else {
			C.rn_fs_pair(f, p.state, source, target, s)
		}
	})
}

func (p *pluginFileSystem) Stat(uri string) (fs.FileInfo, error) {
	var stats C.TF_FileStatistics
	var err error
	if p.ops.stat == nil && p.ops.is_directory != nil && p.ops.get_file_size != nil {
		stats, err = p.statByParts(uri)
	} else {
		err = p.onPath("stat", p.ops.stat, uri, func(name *C.char, s *C.TF_Status) { C.rn_fs_stat(p.ops.stat, p.state, name, &stats, s) })
	}
	if err != nil {
		return nil, err
	}
	return vfs.Describe(uri, int64(stats.length), time.Unix(0, int64(stats.mtime_nsec)), bool(stats.is_directory)), nil
}

func (p *pluginFileSystem) statByParts(uri string) (stats C.TF_FileStatistics, err error) {
	err = p.onPath("is_directory", p.ops.is_directory, uri, func(name *C.char, s *C.TF_Status) {
		stats.is_directory = C.rn_fs_test(p.ops.is_directory, p.state, name, s)
	})
	// Plugins differ on whether a file makes is_directory fail.
	if err == nil && !bool(stats.is_directory) || errors.Is(err, status.FailedPrecondition) {
		size, err := p.size(uri)
		return C.TF_FileStatistics{length: C.int64_t(size)}, err
	}
	return stats, err
}

func (p *pluginFileSystem) size(uri string) (size int64, err error) {
	if f := p.ops.get_file_size; f != nil {
		err = p.onPath("get_file_size", f, uri, func(name *C.char, s *C.TF_Status) { size = int64(C.rn_fs_size(f, p.state, name, s)) })
		return size, err
	}
	info, err := p.Stat(uri)
	if err != nil {
		return 0, err
	} else if info.IsDir() {
		return 0, vfs.ErrIsFolder
	}
	return info.Size(), nil
}

// entries calls a function that lists names, and frees what it allocated.
func (p *pluginFileSystem) entries(f pluginFunction, argument *C.char, s *C.TF_Status) []string {
	var first **C.char
	count := C.rn_fs_list(f, p.state, argument, &first, s)
	if count < 0 || first == nil {
		return nil
	}
	defer C.rn_call_with(p.free, unsafe.Pointer(first))
	return mapped(unsafe.Slice(first, count), p.take)
}

func (p *pluginFileSystem) List(dir string) (names []string, err error) {
	f := p.ops.get_children
	err = p.onPath("get_children", f, dir, func(name *C.char, s *C.TF_Status) { names = p.entries(f, name, s) })
	return names, err
}

func (p *pluginFileSystem) Glob(pattern string) (names []string, err error) {
	f := p.ops.get_matching_paths
	err = supplied("get_matching_paths", f, func(s *C.TF_Status) { names = p.entries(f, temporary(pattern), s) })
	return names, err
}

func (p *pluginFileSystem) Mkdir(dir string) error { return p.act("create_dir", p.ops.create_dir, dir) }

func (p *pluginFileSystem) MkdirAll(dir string) error {
	if p.ops.recursively_create_dir != nil && p.isFolder(dir) {
		return nil // like TensorFlow's ops, ask only for a folder that is missing
	}
	return p.act("recursively_create_dir", p.ops.recursively_create_dir, dir)
}

func (p *pluginFileSystem) RemoveOne(uri string, folder bool) error {
	if folder {
		return p.act("delete_dir", p.ops.delete_dir, uri)
	}
	return p.act("delete_file", p.ops.delete_file, uri)
}

func (p *pluginFileSystem) isFolder(uri string) bool {
	info, err := p.Stat(uri)
	return err == nil && info.IsDir()
}

func (p *pluginFileSystem) Remove(uri string) error {
	folder := p.isFolder(uri)
	err := p.RemoveOne(uri, folder)
	if folder && errors.Is(err, status.FailedPrecondition) {
		return vfs.ErrNotEmpty
	}
	return err
}

func (p *pluginFileSystem) RemoveTree(uri string) (int64, int64, error) {
	var files, folders C.uint64_t
	f := p.ops.delete_recursively
	err := p.onPath("delete_recursively", f, uri, func(name *C.char, s *C.TF_Status) { C.rn_fs_clear(f, p.state, name, &files, &folders, s) })
	return int64(files), int64(folders), err
}

func (p *pluginFileSystem) Rename(from, to string) error {
	if p.ops.rename_file != nil && p.isFolder(from) {
		return errors.ErrUnsupported // rename_file is for files alone
	}
	return p.actOnPair("rename_file", p.ops.rename_file, from, to)
}

func (p *pluginFileSystem) Copy(from, to string) error {
	return p.actOnPair("copy_file", p.ops.copy_file, from, to)
}
