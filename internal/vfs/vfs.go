// Package vfs is the file system interface behind every load, save, asset and summary.
//
// [System] routes each name by its URI scheme to the local files or to a registered [Driver].
// [Confine], [ReadOnly] and [Overlay] narrow what a model may touch.
package vfs

import (
	"io"
	"io/fs"
)

// FS is a file system. Names are slash-separated, or native paths on the local one.
// Errors wrap fs.ErrNotExist, fs.ErrExist and fs.ErrPermission where those apply.
type FS interface {
	// Open opens a file for reading.
	Open(name string) (File, error)
	// Create makes an empty file, replacing any by that name.
	Create(name string) (Writer, error)
	// Append opens a file for writing at its end, and makes it if need be.
	Append(name string) (Writer, error)
	// Stat describes a file or folder.
	Stat(name string) (fs.FileInfo, error)
	// List returns the names in a folder, sorted.
	List(dir string) ([]string, error)
	// MkdirAll makes a folder and its missing parents.
	MkdirAll(dir string) error
	// Rename moves a file or folder, replacing any file at the target.
	Rename(from, to string) error
	// Remove deletes a file or an empty folder.
	Remove(name string) error
}

// File is an open file. ReadAt is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.Closer
	// Size returns the file's length when it was opened.
	Size() int64
}

// Writer is a file being written.
type Writer interface {
	io.WriteCloser
	// Sync returns once what was written is on stable storage.
	Sync() error
}
