package vfs_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/runnel-ml/runnel/internal/vfs"
)

// uses returns the outcome of everything that can be done to a file in a folder. It leaves nothing there.
func uses(files vfs.FS, dir string) map[string]error {
	name, outcomes := dir+"/sub/file", map[string]error{"mkdir": files.MkdirAll(dir + "/sub")}
	for use, open := range map[string]func(string) (vfs.Writer, error){"create": files.Create, "append": files.Append} {
		w, err := open(name)
		if outcomes[use] = err; err == nil {
			outcomes[use] = w.Close()
		}
	}
	file, err := files.Open(name)
	if outcomes["open"] = err; err == nil {
		outcomes["open"] = file.Close()
	}
	_, outcomes["stat"] = files.Stat(name)
	_, outcomes["list"] = files.List(dir)
	outcomes["rename"] = files.Rename(name, name+"2")
	outcomes["remove"] = errors.Join(files.Remove(name+"2"), files.Remove(dir+"/sub"))
	return outcomes
}

func TestFolders(t *testing.T) {
	top := t.TempDir()
	allowed, other := filepath.Join(top, "data"), filepath.Join(top, "data2")
	err := errors.Join(os.Mkdir(allowed, 0o777), os.MkdirAll(other+"/sub", 0o777), os.WriteFile(other+"/sub/file", []byte("kept"), 0o666))
	if err := errors.Join(err, os.Symlink(other, allowed+"/link")); err != nil {
		t.Fatal(err)
	}
	files, err := vfs.Folders(allowed)
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{allowed, "file://" + filepath.ToSlash(allowed), other + "/../data"} {
		for use, err := range uses(files, dir) {
			if err != nil {
				t.Errorf("%s in %s: %v", use, dir, err)
			}
		}
	}
	for _, dir := range []string{other, allowed + "/../data2", allowed + "/link", "unknown://host" + allowed} {
		for use, err := range uses(files, dir) {
			if err == nil {
				t.Errorf("%s in %s was allowed", use, dir)
			}
		}
	}
	if err := files.Rename(other+"/sub/file", allowed+"/file"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("moving a file in gives %v", err)
	}
	if content, err := os.ReadFile(other + "/sub/file"); string(content) != "kept" {
		t.Errorf("the file outside holds %q: %v", content, err)
	}

	none, _ := vfs.Folders()
	for use, err := range uses(none, allowed) {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s with no folders gives %v", use, err)
		}
	}
}
