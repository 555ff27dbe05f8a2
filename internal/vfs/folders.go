package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Folders returns the files inside some folders, to read and to write. A folder may be a URI, and a
// local one must exist. No link leads out. With no folders, every name is refused.
func Folders(names ...string) (FS, error) {
	var f folders
	for _, name := range names {
		if _, isLocal := LocalPath(name); !isLocal {
			f.uris = append(f.uris, confinedURIs{dir: cleanURI(name)})
			continue
		}
		dir, err := Abs(name)
		if err != nil {
			return nil, err
		}
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return nil, err
		}
		f.local = append(f.local, dir, resolved)
	}
	f.refusal = fmt.Errorf("%w: files may be used only inside the allowed folders, which are [%s]", fs.ErrPermission, strings.Join(names, ", "))
	return f, nil
}

type folders struct {
	local   []string
	uris    []confinedURIs
	refusal error
}

// enter returns the file system of the folder that holds all the names, and what they are called in it.
func (f folders) enter(names ...string) (FS, []string, error) {
	for _, dir := range f.local {
		if inner, ok := mapAll(names, func(name string) (string, bool) {
			_, isLocal := LocalPath(name)
			absolute, err := Abs(name)
			relative, inside := within(dir, absolute)
			return relative, isLocal && err == nil && inside
		}); ok {
			return rooted(dir), inner, nil
		}
	}
	for _, dir := range f.uris {
		if inner, ok := mapAll(names, func(name string) (string, bool) {
			clean, err := inFolder(dir, name, func(_ System, clean string) (string, error) { return clean, nil })
			return clean, err == nil
		}); ok {
			return System{}, inner, nil
		}
	}
	return nil, nil, &fs.PathError{Op: "use", Path: strings.Join(names, " and "), Err: f.refusal}
}

func mapAll(names []string, convert func(string) (string, bool)) ([]string, bool) {
	converted := make([]string, len(names))
	for i, name := range names {
		var ok bool
		if converted[i], ok = convert(name); !ok {
			return nil, false
		}
	}
	return converted, true
}

func askFolders[T any](f folders, name string, question func(FS, string) (T, error)) (none T, err error) {
	files, inner, err := f.enter(name)
	if err != nil {
		return none, err
	}
	return question(files, inner[0])
}

func (f folders) change(name string, action func(FS, string) error) error {
	files, inner, err := f.enter(name)
	if err != nil {
		return err
	}
	return action(files, inner[0])
}

func (f folders) Open(name string) (File, error)        { return askFolders(f, name, FS.Open) }
func (f folders) Create(name string) (Writer, error)    { return askFolders(f, name, FS.Create) }
func (f folders) Append(name string) (Writer, error)    { return askFolders(f, name, FS.Append) }
func (f folders) Stat(name string) (fs.FileInfo, error) { return askFolders(f, name, FS.Stat) }
func (f folders) List(dir string) ([]string, error)     { return askFolders(f, dir, FS.List) }
func (f folders) MkdirAll(dir string) error             { return f.change(dir, FS.MkdirAll) }
func (f folders) Remove(name string) error              { return f.change(name, FS.Remove) }

func (f folders) Rename(from, to string) error {
	files, inner, err := f.enter(from, to)
	if err != nil {
		return err
	}
	return files.Rename(inner[0], inner[1])
}

// rooted is a local folder, with names relative to it. It acts through an os.Root, which follows no link out.
type rooted string

func underRoot[T any](r rooted, act func(*os.Root) (T, error)) (none T, err error) {
	root, err := os.OpenRoot(string(r))
	if err != nil {
		return none, err
	}
	defer root.Close()
	result, err := act(root)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = &fs.PathError{Op: failure.Op, Path: filepath.Join(string(r), failure.Path), Err: failure.Err}
	}
	return result, err
}

func (r rooted) change(action func(*os.Root) error) error {
	_, err := underRoot(r, func(root *os.Root) (none struct{}, _ error) { return none, action(root) })
	return err
}

func (r rooted) write(name string, mode int) (Writer, error) {
	return underRoot(r, func(root *os.Root) (Writer, error) {
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
		if err != nil {
			return nil, err
		}
		return file, nil
	})
}

func (r rooted) Create(name string) (Writer, error) { return r.write(name, os.O_TRUNC) }
func (r rooted) Append(name string) (Writer, error) { return r.write(name, os.O_APPEND) }

func (r rooted) Open(name string) (File, error) {
	return underRoot(r, func(root *os.Root) (File, error) { return openRegular(name, root.Stat, root.Open) })
}

func (r rooted) Stat(name string) (fs.FileInfo, error) {
	return underRoot(r, func(root *os.Root) (fs.FileInfo, error) { return root.Stat(name) })
}

func (r rooted) List(dir string) ([]string, error) {
	return underRoot(r, func(root *os.Root) ([]string, error) { return entryNames(fs.ReadDir(root.FS(), filepath.ToSlash(dir))) })
}

func (r rooted) MkdirAll(dir string) error {
	return r.change(func(root *os.Root) error { return root.MkdirAll(dir, 0o777) })
}

func (r rooted) Rename(from, to string) error {
	return r.change(func(root *os.Root) error { return root.Rename(from, to) })
}

func (r rooted) Remove(name string) error {
	return r.change(func(root *os.Root) error { return root.Remove(name) })
}
