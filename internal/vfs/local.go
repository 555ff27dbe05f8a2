package vfs

import (
	"errors"
	"io/fs"
	"os"

	"github.com/runnel-ml/runnel/internal/status"
)

var errNotRegular = Failure(status.FailedPrecondition, "not a regular file")

// Local is the machine's own file system.
type Local struct{}

// Open implements FS.
func (Local) Open(name string) (File, error) { return openRegular(name, os.Stat, os.Open) }

// Create implements FS.
func (Local) Create(name string) (Writer, error) { return openWriter(name, os.O_TRUNC) }

// Append implements FS.
func (Local) Append(name string) (Writer, error) { return openWriter(name, os.O_APPEND) }

func openWriter(name string, mode int) (Writer, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat implements FS.
func (Local) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// List implements FS.
func (Local) List(dir string) ([]string, error) { return entryNames(os.ReadDir(dir)) }

// MkdirAll implements FS.
func (Local) MkdirAll(dir string) error { return os.MkdirAll(dir, 0o777) }

// Rename implements FS.
func (Local) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (Local) Remove(name string) error { return os.Remove(name) }

func (l Local) children(dir string) ([]string, error)    { return l.List(dir) }
func (Local) mkdir(dir string) error                     { return os.Mkdir(dir, 0o777) }
func (l Local) removeOne(name string, folder bool) error { return removeKind(l, name, folder) }

func (Local) isFolder(name string) (bool, error) {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir(), err
}

type localFile struct {
	*os.File
	size int64
}

func (f localFile) Size() int64 { return f.size }

// openRegular looks before it opens, because opening a named pipe waits for a writer.
func openRegular(name string, stat func(string) (fs.FileInfo, error), open func(string) (*os.File, error)) (File, error) {
	if info, err := stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errNotRegular}
	}
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return localFile{file, info.Size()}, nil
}

func entryNames(entries []fs.DirEntry, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}
