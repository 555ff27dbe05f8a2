package savedmodel

import (
	"os"
	"slices"

	"github.com/runnel-ml/runnel/internal/vfs"
)

// isGuest reports whether a name in a model's folder is no part of the model, as a checkpoint or a log is not.
func isGuest(name string) bool {
	return !slices.Contains([]string{binaryName, textName, fingerprintName, "variables", "debug"}, name) &&
		!slices.Contains(companions[:], name)
}

// mirror gives a local file, or each file in a folder, a second name, as far as the file system can.
func mirror(files vfs.FS, from, to string) {
	native, isNative := files.(vfs.Native)
	path, isLocal := vfs.LocalPath(from)
	if !isNative || !isLocal {
		return
	}
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		_ = native.Link(from, to) // or else it is missing for a moment
	} else if names, err := files.List(from); err == nil && files.MkdirAll(to) == nil {
		for _, name := range names {
			mirror(files, vfs.Join(from, name), vfs.Join(to, name))
		}
		vfs.Barrier(files, to)
	}
}

// moveGuest puts a file or folder in the place of its mirror. If that fails, it stays where it was.
func moveGuest(files vfs.FS, from, to string) {
	if native, ok := files.(vfs.Native); ok && native.Exchange(from, to) == nil {
		vfs.RemoveAll(files, from)
		return
	}
	vfs.RemoveAll(files, to)
	_ = files.Rename(from, to)
}
