package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	reasonOutside  = "a model may read only inside its own folder"
	reasonReadOnly = "a model may not change files"
)

func refuse(op, name, reason string) error {
	return &fs.PathError{Op: op, Path: name, Err: fmt.Errorf("%w: %s, unless the caller allows it", fs.ErrPermission, reason)}
}

// noWrites is the writing half of a file system that has none.
type noWrites struct{}

func (noWrites) Create(name string) (Writer, error) {
	return nil, refuse("create", name, reasonReadOnly)
}
func (noWrites) Append(name string) (Writer, error) {
	return nil, refuse("append to", name, reasonReadOnly)
}
func (noWrites) MkdirAll(dir string) error   { return refuse("mkdir", dir, reasonReadOnly) }
func (noWrites) Rename(from, _ string) error { return refuse("rename", from, reasonReadOnly) }
func (noWrites) Remove(name string) error    { return refuse("remove", name, reasonReadOnly) }

// Confine returns the files in the folder of a model's main file, read-only.
//
// Local links must stay in the folder. The exception is a folder made of links, as
// caches and build tools leave them: when the main file is itself a link, another
// may lead to the same place relative to its target, or to a visible file beside it.
func Confine(mainFile string) (FS, error) {
	if _, isLocal := LocalPath(mainFile); !isLocal {
		dir, _ := Split(cleanURI(mainFile))
		return confinedURIs{dir: dir}, nil
	}
	mainFile, err := Abs(mainFile)
	if err != nil {
		return nil, err
	}
	c := &confined{dir: filepath.Dir(mainFile)}
	if c.realDir, err = filepath.EvalSymlinks(c.dir); err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(mainFile)
	c.store = filepath.Dir(target)
	return c, err
}

type confined struct {
	noWrites
	dir, realDir string // the folder as it was named, and with links followed
	store        string // the folder in which the main file really is
}

func within(dir, name string) (relative string, inside bool) {
	relative, err := filepath.Rel(dir, name)
	return relative, err == nil && filepath.IsLocal(relative)
}

// locate returns a folder that may be read, and the path in it to which name leads.
func (c *confined) locate(name string) (dir, relative string, err error) {
	if err := CheckName(name); err != nil {
		return "", "", err
	}
	if _, isLocal := LocalPath(name); !isLocal {
		return "", "", refuse("open", name, reasonOutside)
	}
	absolute, err := Abs(name)
	if err != nil {
		return "", "", err
	}
	given, inside := within(c.dir, absolute)
	if !inside {
		given, inside = within(c.realDir, absolute)
	}
	if !inside {
		return "", "", refuse("open", name, reasonOutside)
	}
	target, err := filepath.EvalSymlinks(filepath.Join(c.realDir, given))
	if errors.Is(err, fs.ErrNotExist) {
		return c.realDir, given, nil // the root will say whether it is missing or out of bounds
	} else if err != nil {
		return "", "", err
	}
	if relative, inside = within(c.realDir, target); inside {
		return c.realDir, relative, nil
	}
	if relative, inside = within(c.store, target); inside && (relative == given || isVisibleFileIn(c.store, target)) {
		return c.store, relative, nil
	}
	return "", "", refuse("open", name, "it is a link that leaves the folder, and "+reasonOutside)
}

func isVisibleFileIn(dir, name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && filepath.Dir(name) == dir && !strings.HasPrefix(info.Name(), ".")
}

// inRoot acts through an os.Root, so that a link made since locate looked cannot lead out either.
func inRoot[T any](c *confined, name string, act func(root *os.Root, relative string) (T, error)) (none T, err error) {
	dir, relative, err := c.locate(name)
	if err != nil {
		return none, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return none, err
	}
	defer root.Close()
	result, err := act(root, relative)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = &fs.PathError{Op: "open", Path: name, Err: failure.Err}
	}
	return result, err
}

func (c *confined) Open(name string) (File, error) {
	return inRoot(c, name, func(root *os.Root, relative string) (File, error) {
		return openRegular(relative, root.Stat, root.Open)
	})
}

func (c *confined) Stat(name string) (fs.FileInfo, error) { return inRoot(c, name, (*os.Root).Stat) }

func (c *confined) List(dir string) ([]string, error) {
	return inRoot(c, dir, func(root *os.Root, relative string) ([]string, error) {
		return entryNames(fs.ReadDir(root.FS(), filepath.ToSlash(relative)))
	})
}

// confinedURIs is a folder of a registered scheme. Whether that has links is the business of its driver.
type confinedURIs struct {
	noWrites
	dir string
}

// inFolder passes on only the name that it checked, so that no driver can read the dots in another way.
func inFolder[T any](c confinedURIs, name string, act func(System, string) (T, error)) (none T, err error) {
	clean := cleanURI(name)
	inner, inside := strings.CutPrefix(Join(clean, ""), Join(c.dir, ""))
	// Some drivers end up at Windows paths, or at URLs.
	unescaped := strings.NewReplacer(`\`, "/", "%2f", "/", "%5c", "/", "%2e", ".").Replace(strings.ToLower(inner))
	if !inside || strings.Contains("/"+unescaped, "/../") {
		return none, refuse("open", name, reasonOutside)
	}
	return act(System{}, clean)
}

func (c confinedURIs) Open(name string) (File, error)        { return inFolder(c, name, System.Open) }
func (c confinedURIs) Stat(name string) (fs.FileInfo, error) { return inFolder(c, name, System.Stat) }
func (c confinedURIs) List(dir string) ([]string, error)     { return inFolder(c, dir, System.List) }
