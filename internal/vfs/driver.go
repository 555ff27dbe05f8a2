package vfs

import (
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/runnel-ml/runnel/internal/status"
)

// Driver is the least that a file system must supply. It is extend.FileSystem, which documents it.
// Names are whole URIs.
type Driver interface {
	Open(name string) (content io.ReaderAt, size int64, err error)
	Create(name string) (io.WriteCloser, error)
	Stat(name string) (fs.FileInfo, error)
	List(dir string) ([]string, error)
	Mkdir(dir string) error
	Remove(name string) error
}

// What a Driver may supply besides. Each has a default, which a method
// may still ask for by failing with errors.ErrUnsupported.
type (
	// Appender opens a file at its end, and makes it if need be.
	Appender interface {
		Append(name string) (io.WriteCloser, error)
	}
	// Renamer moves a file or folder, replacing any file at the target.
	Renamer interface{ Rename(from, to string) error }
	// Copier copies a file, replacing any at the target.
	Copier interface{ Copy(from, to string) error }
	// Globber finds the names that match a pattern.
	Globber interface {
		Glob(pattern string) ([]string, error)
	}
	// TreeMaker makes a folder and its missing parents.
	TreeMaker interface{ MkdirAll(dir string) error }
	// TreeRemover does the work of System.RemoveTree.
	TreeRemover interface {
		RemoveTree(name string) (files, folders int64, err error)
	}
	// KindRemover does the work of System.RemoveOne.
	KindRemover interface {
		RemoveOne(name string, folder bool) error
	}
	// Verbatim marks a Driver that takes names as the caller wrote them, not cleaned.
	Verbatim interface{ Verbatim() }
)

// Errors for a name of the wrong kind. ErrNotEmpty is an fs.ErrExist, like the operating system's.
var (
	ErrIsFolder        = Failure(status.FailedPrecondition, "it is a folder")
	ErrNotFolder       = Failure(status.FailedPrecondition, "not a folder")
	ErrNotEmpty  error = &status.Error{Code: status.FailedPrecondition, Err: cause{"the folder is not empty", fs.ErrExist}}
)

// Failure returns an error with a code, which is also the error of package fs that means the same.
func Failure(code status.Code, message string) error {
	var kind error
	switch code {
	case status.NotFound:
		kind = fs.ErrNotExist
	case status.AlreadyExists:
		kind = fs.ErrExist
	case status.PermissionDenied:
		kind = fs.ErrPermission
	case status.Unimplemented:
		kind = errors.ErrUnsupported
	}
	return &status.Error{Code: code, Err: cause{message, kind}}
}

type cause struct {
	message string
	kind    error
}

func (c cause) Error() string { return c.message }
func (c cause) Unwrap() error { return c.kind }

// Describe returns what Stat says of a file or folder that has no owner or permissions.
func Describe(name string, size int64, modified time.Time, folder bool) fs.FileInfo {
	_, base := Split(name)
	return description{base, size, modified, folder}
}

type description struct {
	name     string
	size     int64
	modified time.Time
	folder   bool
}

func (d description) Name() string       { return d.name }
func (d description) Size() int64        { return d.size }
func (d description) ModTime() time.Time { return d.modified }
func (d description) IsDir() bool        { return d.folder }
func (description) Sys() any             { return nil }

func (d description) Mode() fs.FileMode {
	if d.folder {
		return fs.ModeDir | 0o777
	}
	return 0o666
}
