package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// FromFS returns the files of fsys that lie in dir, read-only, under their names in fsys.
// A file that cannot be read at an offset, such as one in a zip, is read into memory when it is opened.
func FromFS(fsys fs.FS, dir string) FS { return adapter{fsys: fsys, dir: path.Clean(dir)} }

type adapter struct {
	noWrites
	fsys fs.FS
	dir  string
}

func (a adapter) resolve(name string) (string, error) {
	clean := path.Clean(name)
	if !fs.ValidPath(clean) || a.dir != "." && !strings.HasPrefix(clean+"/", a.dir+"/") {
		return "", refuse("open", name, reasonOutside)
	}
	return clean, nil
}

func (a adapter) Open(name string) (File, error) {
	name, err := a.resolve(name)
	if err != nil {
		return nil, err
	}
	file, err := a.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: name, Err: errNotRegular}
	}
	if at, ok := file.(io.ReaderAt); ok && err == nil {
		return randomFile{at, file, info.Size()}, nil
	}
	defer file.Close()
	if err != nil {
		return nil, err
	}
	content, err := readWhole(name, file, info.Size(), tensor.MaxBytes())
	if err != nil {
		return nil, err
	}
	return InMemory(content), nil
}

func (a adapter) Stat(name string) (fs.FileInfo, error) {
	name, err := a.resolve(name)
	if err != nil {
		return nil, err
	}
	return fs.Stat(a.fsys, name)
}

func (a adapter) List(dir string) ([]string, error) {
	dir, err := a.resolve(dir)
	if err != nil {
		return nil, err
	}
	return entryNames(fs.ReadDir(a.fsys, dir))
}

type randomFile struct {
	io.ReaderAt
	io.Closer
	size int64
}

func (f randomFile) Size() int64 { return f.size }

// InMemory returns a file with the given content, which it does not copy.
func InMemory(content []byte) File { return memoryFile{bytes.NewReader(content)} }

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// ReadOnly returns a view of files that refuses every change.
func ReadOnly(files FS) FS { return readOnly{files: files} }

type readOnly struct {
	noWrites
	files FS
}

func (r readOnly) Open(name string) (File, error)        { return r.files.Open(name) }
func (r readOnly) Stat(name string) (fs.FileInfo, error) { return r.files.Stat(name) }
func (r readOnly) List(dir string) ([]string, error)     { return r.files.List(dir) }

// Overlay returns base with the files of top in front of it. Changes go to base.
func Overlay(top, base FS) FS { return overlay{base, top} }

type overlay struct {
	FS
	top FS
}

func (o overlay) holder(name string) FS {
	if _, err := o.top.Stat(name); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return o.FS
	}
	return o.top
}

func (o overlay) Open(name string) (File, error)        { return o.holder(name).Open(name) }
func (o overlay) Stat(name string) (fs.FileInfo, error) { return o.holder(name).Stat(name) }
func (o overlay) List(dir string) ([]string, error)     { return o.holder(dir).List(dir) }
