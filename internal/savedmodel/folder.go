package savedmodel

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const fingerprintName = "fingerprint.pb"

// companions are what belongs to a model besides its main file and its variables, and does not depend on their values.
var companions = [...]string{"assets", "assets.extra", "keras_metadata.pb"}

// Content is a SavedModel that is ready to be written.
type Content struct {
	mainName  string
	main      []byte
	others    map[string][]byte // by their paths in the folder
	variables []bundle.Item
}

// Write saves the model in a folder, whose name must not be a link or end in a separator.
// A model that is there already stays whole until the new one is, and for good if Write fails.
func (c *Content) Write(files vfs.FS, dir string) error {
	names, err := files.List(dir)
	_, isLocal := vfs.LocalPath(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !isLocal: // an object store renames a folder file by file
		return c.writeInto(files, dir)
	case errors.Is(err, fs.ErrNotExist):
		return c.writeBeside(files, dir, func(draft string) error { return files.Rename(draft, dir) })
	case err != nil:
		return err
	case !slices.Contains(names, binaryName) && !slices.Contains(names, textName):
		return c.writeInto(files, dir)
	case c.differsOnlyInValues(files, dir):
		if err := files.Remove(vfs.Join(dir, fingerprintName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return bundle.Write(files, variablesPrefix(dir), c.variables)
	}
	return c.writeBeside(files, dir, func(draft string) error {
		for _, name := range names {
			if isGuest(name) { // so that the folder never lacks it, wherever this is interrupted
				mirror(files, vfs.Join(dir, name), vfs.Join(draft, name))
			}
		}
		vfs.Barrier(files, draft)
		old, err := vfs.ReplaceFolder(files, draft, dir)
		if err == nil {
			retire(files, old, dir, names)
		}
		return err
	})
}

func variablesPrefix(dir string) string { return vfs.Join(dir, "variables", "variables") }

// writeInto writes the main file last, since that is what makes a folder a model.
func (c *Content) writeInto(files vfs.FS, dir string) error {
	if err := bundle.Write(files, variablesPrefix(dir), c.variables); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(c.others)) {
		folder, _ := vfs.Split(vfs.Join(dir, path))
		if err := files.MkdirAll(folder); err != nil {
			return err
		}
		if err := vfs.WriteFile(files, vfs.Join(dir, path), c.others[path]); err != nil {
			return err
		}
		vfs.Barrier(files, folder)
	}
	defer vfs.Barrier(files, dir)
	return vfs.WriteFile(files, vfs.Join(dir, c.mainName), c.main)
}

// writeBeside writes the model under a temporary name, from which install must move it.
func (c *Content) writeBeside(files vfs.FS, dir string, install func(draft string) error) error {
	draft := vfs.TemporaryName(dir)
	err := c.writeInto(files, draft)
	if err == nil {
		err = install(draft)
	}
	if err != nil {
		vfs.RemoveAll(files, draft)
	}
	parent, _ := vfs.Split(dir)
	vfs.Barrier(files, parent)
	return err
}

func (c *Content) differsOnlyInValues(files vfs.FS, dir string) bool {
	holds := func(path string, want []byte) bool {
		got, err := vfs.ReadFile(files, vfs.Join(dir, path), len(want))
		return err == nil && bytes.Equal(got, want)
	}
	for path, want := range c.others {
		if !holds(path, want) {
			return false
		}
	}
	return holds(c.mainName, c.main) && (c.mainName == binaryName || !exists(files, vfs.Join(dir, binaryName)))
}

// retire deletes a replaced model, and moves whatever else its folder held to the new one.
func retire(files vfs.FS, old, dir string, names []string) {
	for _, name := range names {
		if isGuest(name) {
			moveGuest(files, vfs.Join(old, name), vfs.Join(dir, name)) // or else it keeps the old folder from going
		} else {
			vfs.RemoveAll(files, vfs.Join(old, name))
		}
	}
	_ = files.Remove(old)
}
