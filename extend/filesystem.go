package extend

import (
	"io"
	"io/fs"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// FileSystem serves the names of one URI scheme. Each name is a whole URI, such as
// "store://host/a/b", with no dots, doubled slashes or final slash in its path.
// Methods may be called concurrently.
//
// Errors wrap [fs.ErrNotExist], [fs.ErrExist] and [fs.ErrPermission] where those apply.
// A method that the file system does not have returns [errors.ErrUnsupported].
//
// Everything else is built from these methods. A file system that can do better may add
//
//	Rename(from, to string) error                // replaces any file at to; by default, copy and remove
//	Copy(from, to string) error                  // replaces any file at to; by default, read and write
//	Append(name string) (io.WriteCloser, error)  // makes the file if need be; by default, write it again
//
// An interrupted save leaves the previous checkpoint whole if Rename or Copy takes effect all at once.
type FileSystem interface {
	// Open returns a file's content, which is read concurrently, and closed if it is an [io.Closer].
	Open(name string) (content io.ReaderAt, size int64, err error)
	// Create makes an empty file, replacing any by that name. If the writer has a method
	// Flush() error or Sync() error, that is called to make its bytes visible or durable.
	Create(name string) (io.WriteCloser, error)
	// Stat describes a file or folder. Only Size, ModTime and IsDir are used.
	Stat(name string) (fs.FileInfo, error)
	// List returns the last element of each name in a folder, in any order.
	List(dir string) ([]string, error)
	// Mkdir makes a folder whose parent exists.
	Mkdir(dir string) error
	// Remove deletes a file or an empty folder. For any other folder its error wraps [fs.ErrExist].
	Remove(name string) error
}

// RegisterFileSystem makes files serve every name that starts with scheme://, in every load, save,
// checkpoint, asset, summary and file op of the process. A scheme can be registered only once;
// "file" and "ram" are built in.
func RegisterFileSystem(scheme string, files FileSystem) error {
	return binding.Error(vfs.Register(scheme, files))
}
