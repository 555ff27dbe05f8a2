package vfs

import (
	"errors"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// copyChunk is large, since each read or write may be a round trip.
const copyChunk = 1 << 20

// mount makes a whole file system of a Driver, by building what it lacks from what it has.
type mount struct{ driver Driver }

// about makes a driver's error name the URI, in place of whatever path the driver turned that into.
func about(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one has more to say
		err = inner.Err
	}
	if errors.Is(err, errors.ErrUnsupported) && status.CodeOf(err) == status.Unknown {
		err = &status.Error{Code: status.Unimplemented, Err: err}
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// natively runs an optional method, and reports whether that settled the matter.
func natively[T any](m mount, call func(T) error) (settled bool, err error) {
	native, ok := m.driver.(T)
	if !ok {
		return false, errors.ErrUnsupported
	}
	err = call(native)
	return !errors.Is(err, errors.ErrUnsupported), err
}

func (m mount) Open(name string) (File, error) {
	content, size, err := m.driver.Open(name)
	if err != nil {
		return nil, about("open", name, err)
	}
	file := &mountedFile{content, size, func() error { return nil }}
	if closer, ok := content.(io.Closer); ok {
		// Like a local file, one that is dropped is closed in the end.
		file.close = sync.OnceValue(closer.Close)
		runtime.AddCleanup(file, func(release func() error) { _ = release() }, file.close)
	}
	if content == nil || size < 0 {
		return nil, errors.Join(status.Errorf(status.Internal, "open %s: its file system gave no content, or a negative size", name), file.Close())
	}
	return file, nil
}

type mountedFile struct {
	content io.ReaderAt
	size    int64
	close   func() error
}

func (f *mountedFile) ReadAt(p []byte, offset int64) (int, error) {
	defer runtime.KeepAlive(f)
	return f.content.ReadAt(p, offset)
}

func (f *mountedFile) Size() int64  { return f.size }
func (f *mountedFile) Close() error { return f.close() }

func (m mount) Create(name string) (Writer, error) {
	file, err := m.driver.Create(name)
	if err != nil {
		return nil, about("create", name, err)
	}
	return mountedWriter{file, name}, nil
}

// Append by default writes the old content again.
func (m mount) Append(name string) (Writer, error) {
	var opened io.WriteCloser
	switch settled, err := natively(m, func(a Appender) (err error) { opened, err = a.Append(name); return err }); {
	case err == nil:
		return mountedWriter{opened, name}, nil
	case settled:
		return nil, about("append to", name, err)
	}
	earlier, err := ReadFile(m, name, tensor.MaxBytes())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := m.Create(name)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(earlier); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

type mountedWriter struct {
	file io.WriteCloser
	name string
}

func (w mountedWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, about("write", w.name, err)
}

func (w mountedWriter) Flush() error { return about("flush", w.name, Flush(w.file)) }
func (w mountedWriter) Close() error { return about("close", w.name, w.file.Close()) }

func (w mountedWriter) Sync() error {
	if file, ok := w.file.(Writer); ok {
		return about("sync", w.name, file.Sync())
	}
	return w.Flush()
}

// Flush hands what a writer holds back, if anything, to its file system.
func Flush(w io.Writer) error {
	if buffered, ok := w.(interface{ Flush() error }); ok {
		return buffered.Flush()
	}
	return nil
}

func (m mount) Stat(name string) (fs.FileInfo, error) {
	info, err := m.driver.Stat(name)
	return info, about("stat", name, err)
}

func (m mount) isFolder(name string) (bool, error) {
	info, err := m.Stat(name)
	return err == nil && info.IsDir(), err
}

func (m mount) children(dir string) ([]string, error) {
	names, err := m.driver.List(dir)
	// A walk would never end on these.
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		name = strings.Trim(name, "/")
		return name == "" || name == "." || name == ".."
	}), about("list", dir, err)
}

func (m mount) List(dir string) ([]string, error) {
	names, err := m.children(dir)
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, "/") // how object stores mark a folder
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (m mount) mkdir(dir string) error { return about("mkdir", dir, m.driver.Mkdir(dir)) }

func (m mount) MkdirAll(dir string) error {
	if settled, err := natively(m, func(t TreeMaker) error { return t.MkdirAll(dir) }); settled {
		return about("mkdir", dir, err)
	}
	return m.makeMissing(cleanURI(dir))
}

func (m mount) makeMissing(dir string) error {
	parent, base := Split(dir)
	if base == "" {
		return nil
	}
	switch folder, err := m.isFolder(dir); {
	case folder:
		return nil
	case err == nil:
		return about("mkdir", dir, ErrNotFolder)
	}
	if err := m.makeMissing(parent); err != nil {
		return err
	}
	if err := m.mkdir(dir); !errors.Is(err, fs.ErrExist) { // someone else may just have made it
		return err
	}
	return nil
}

func (m mount) Remove(name string) error { return about("remove", name, m.driver.Remove(name)) }

func (m mount) removeOne(name string, folder bool) error {
	if native, ok := m.driver.(KindRemover); ok {
		return about("remove", name, native.RemoveOne(name, folder))
	}
	return removeKind(m, name, folder)
}

// Rename by default copies and then removes, so others may see the target half written.
func (m mount) Rename(from, to string) error {
	if settled, err := natively(m, func(r Renamer) error { return r.Rename(from, to) }); settled {
		return about("rename", from, err)
	}
	folder, err := m.isFolder(from)
	switch {
	case err != nil || cleanURI(from) == cleanURI(to):
		return err
	case folder:
		err = m.moveEntries(from, to)
	default:
		err = m.copyFile(from, to)
	}
	if err != nil {
		return err
	}
	if err := m.Remove(from); !errors.Is(err, fs.ErrNotExist) { // a folder may vanish with its last file
		return err
	}
	return nil
}

func (m mount) moveEntries(from, to string) error {
	if strings.HasPrefix(cleanURI(to), Join(cleanURI(from), "")) {
		return status.Invalidf("cannot move %s into itself", from)
	}
	names, err := m.List(from)
	if err == nil {
		err = m.mkdir(to)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = m.Rename(Join(from, names[i]), Join(to, names[i]))
	}
	return err
}

func (m mount) copyFile(from, to string) error {
	if err := m.Link(from, to); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	source, err := m.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := m.Create(to)
	if err != nil {
		return err
	}
	n, err := io.CopyBuffer(target, io.NewSectionReader(source, 0, source.Size()), make([]byte, min(copyChunk, source.Size())+1))
	if err == nil && n < source.Size() {
		err = about("copy", from, io.ErrUnexpectedEOF)
	}
	if err == nil {
		err = target.Sync() // the source is about to go
	}
	return errors.Join(err, target.Close())
}

// Link makes a copy, where the driver can do that without the bytes passing through this process.
func (m mount) Link(from, to string) error {
	_, err := natively(m, func(c Copier) error { return c.Copy(from, to) })
	return about("copy", from, err)
}

func (mount) Exchange(_, _ string) error { return errors.ErrUnsupported }
func (mount) SyncFolder(string) error    { return errors.ErrUnsupported }
