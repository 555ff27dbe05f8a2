package vfs

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
)

// volume is all that System needs of the file system behind one scheme.
type volume interface {
	FS
	Native
	// children is List in the file system's own order.
	children(dir string) ([]string, error)
	// isFolder does not follow a link.
	isFolder(name string) (bool, error)
	mkdir(dir string) error
	removeOne(name string, folder bool) error
}

var schemes = struct {
	sync.RWMutex
	mounts map[string]mount
}{mounts: map[string]mount{"ram": {new(memory)}}}

// Register makes driver serve the names that start with scheme://, for the rest of the process.
func Register(scheme string, driver Driver) error {
	schemes.Lock()
	defer schemes.Unlock()
	switch _, taken := schemes.mounts[scheme]; {
	case taken || scheme == localScheme || scheme == "":
		return status.Errorf(status.AlreadyExists, "the scheme %q already has a file system", scheme)
	case !validScheme(scheme):
		return status.Invalidf(`%q is not a URI scheme, which is a letter and then letters, digits, ".", "+" or "-"`, scheme)
	case driver == nil:
		return status.Invalidf("the file system for the scheme %q is nil", scheme)
	}
	schemes.mounts[scheme] = mount{driver}
	return nil
}

// route returns the file system that serves a name, and the name that it goes by there.
func route(name string) (volume, string, error) {
	if local, isLocal := LocalPath(name); isLocal {
		return Local{}, local, nil
	}
	scheme, _, _ := ParseURI(name)
	schemes.RLock()
	defer schemes.RUnlock()
	m, found := schemes.mounts[scheme]
	if !found {
		known := append([]string{localScheme}, slices.Sorted(maps.Keys(schemes.mounts))...)
		advice := ""
		if scheme == "s3" {
			advice = "; a Go program gains it by importing github.com/runnel-ml/runnel/extend/s3"
		}
		return nil, "", status.Errorf(status.Unimplemented, "%s: no file system serves the scheme %q, only %s%s",
			name, scheme, strings.Join(known, ", "), advice)
	}
	if _, verbatim := m.driver.(Verbatim); !verbatim {
		name = cleanURI(name)
	}
	return m, name, nil
}

func ask[T any](name string, question func(volume, string) (T, error)) (none T, err error) {
	v, name, err := route(name)
	if err != nil {
		return none, err
	}
	return question(v, name)
}

func act(name string, action func(volume, string) error) error {
	v, name, err := route(name)
	if err != nil {
		return err
	}
	return action(v, name)
}

func actOnPair(from, to string, action func(v volume, from, to string) error) error {
	_, fromLocal := LocalPath(from)
	_, toLocal := LocalPath(to)
	fromScheme, _ := cutScheme(from)
	if toScheme, _ := cutScheme(to); fromScheme != toScheme && (!fromLocal || !toLocal) {
		return status.Errorf(status.Unimplemented, "moving %s to %s, on another file system: %w", from, to, errors.ErrUnsupported)
	}
	return act(from, func(v volume, from string) error {
		return act(to, func(_ volume, to string) error { return action(v, from, to) })
	})
}

// System is every file that the process can name: local ones, and those of each registered scheme.
type System struct{}

// Open implements FS.
func (System) Open(name string) (File, error) { return ask(name, volume.Open) }

// Create implements FS.
func (System) Create(name string) (Writer, error) { return ask(name, volume.Create) }

// Append implements FS.
func (System) Append(name string) (Writer, error) { return ask(name, volume.Append) }

// Stat implements FS.
func (System) Stat(name string) (fs.FileInfo, error) { return ask(name, volume.Stat) }

// List implements FS.
func (System) List(dir string) ([]string, error) { return ask(dir, volume.List) }

// MkdirAll implements FS.
func (System) MkdirAll(dir string) error { return act(dir, volume.MkdirAll) }

// Rename implements FS.
func (System) Rename(from, to string) error { return actOnPair(from, to, volume.Rename) }

// Remove implements FS.
func (System) Remove(name string) error { return act(name, volume.Remove) }

// Link implements Native.
func (System) Link(from, to string) error { return actOnPair(from, to, volume.Link) }

// Exchange implements Native.
func (System) Exchange(a, b string) error { return actOnPair(a, b, volume.Exchange) }

// SyncFolder implements Native.
func (System) SyncFolder(dir string) error { return act(dir, volume.SyncFolder) }

// Children is List in the file system's own order.
func (System) Children(dir string) ([]string, error) { return ask(dir, volume.children) }

// Mkdir makes one folder, which must not exist.
func (System) Mkdir(dir string) error { return act(dir, volume.mkdir) }

// RemoveOne is Remove for a caller who knows whether name is a folder. It fails on the other kind.
func (System) RemoveOne(name string, folder bool) error {
	return act(name, func(v volume, name string) error { return v.removeOne(name, folder) })
}

// RemoveTree removes a file, or a folder with all in it, as far as it can. It follows no links.
// It returns how many files and folders are left, and the first error.
func (System) RemoveTree(name string) (files, folders int64, err error) {
	v, name, err := route(name)
	if err != nil {
		return 0, 0, err
	}
	if native, ok := offers[TreeRemover](v); ok {
		if files, folders, err = native.RemoveTree(name); !errors.Is(err, errors.ErrUnsupported) {
			return files, folders, err
		}
	}
	return removeTree(v, name)
}

// glob asks the pattern's file system for its matches.
func (System) glob(pattern string) ([]string, error) {
	return ask(pattern, func(v volume, _ string) ([]string, error) {
		if native, ok := offers[Globber](v); ok {
			return native.Glob(pattern)
		}
		return nil, errors.ErrUnsupported
	})
}

// offers returns the driver behind v, if it has the methods of T.
func offers[T any](v volume) (T, bool) {
	m, _ := v.(mount)
	native, ok := m.driver.(T)
	return native, ok
}

// removeTree takes TensorFlow's order, which plugins can see: files level by level, then folders from the last.
func removeTree(v volume, root string) (files, folders int64, first error) {
	failed := func(err error, count *int64) bool {
		if err != nil {
			*count++
			if first == nil {
				first = err
			}
		}
		return err != nil
	}
	var queue, emptied []string
	visit := func(name string) {
		if folder, err := v.isFolder(name); folder {
			queue = append(queue, name)
		} else if name != root || !failed(err, &folders) {
			failed(v.removeOne(name, false), &files)
		}
	}
	visit(root)
	for i := 0; i < len(queue); i++ { //nolint:intrange // visit adds to the queue
		names, err := v.children(queue[i])
		if !failed(err, &folders) {
			emptied = append(emptied, queue[i])
		}
		for _, name := range names {
			visit(Join(queue[i], name))
		}
	}
	for _, dir := range slices.Backward(emptied) {
		// In an object store a folder may vanish with its last file.
		if err := v.removeOne(dir, true); !errors.Is(err, fs.ErrNotExist) {
			failed(err, &folders)
		}
	}
	return files, folders, first
}

// removeKind is removeOne for a file system that has only Remove.
func removeKind(v volume, name string, folder bool) error {
	switch isFolder, err := v.isFolder(name); {
	case err != nil:
		return err
	case isFolder && !folder:
		return &fs.PathError{Op: "remove", Path: name, Err: ErrIsFolder}
	case folder && !isFolder:
		return &fs.PathError{Op: "remove", Path: name, Err: ErrNotFolder}
	}
	return v.Remove(name)
}
