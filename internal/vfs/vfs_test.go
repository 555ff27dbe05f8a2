package vfs_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// tree makes files that hold their own names, and links for entries of the form "name -> target".
func tree(t *testing.T, entries ...string) (root string) {
	t.Helper()
	root = filepath.ToSlash(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if isLink {
			if err := os.Symlink(strings.Replace(target, "ROOT", root, 1), path); err != nil {
				t.Skip("no links here:", err)
			}
		} else if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestConfine(t *testing.T) {
	const refused, missing = "refused", "missing"
	root := tree(t, "private", "plain-sibling/file",
		"plain/main", "plain/assets/a", "plain/inner -> assets/a", "plain/absolute -> ROOT/plain/assets/a",
		"plain/out -> ../private", "plain/up -> ..", "alias -> plain",
		"blobs/1", "blobs/2", "blobs/.hidden", "blobs/deep/3", "cache/main -> ../blobs/1", "cache/assets/a -> ../../blobs/2",
		"cache/hidden -> ../blobs/.hidden", "cache/deep -> ../blobs/deep/3", "cache/out -> ../private",
		"runfiles/main -> ROOT/plain/main", "runfiles/assets/a -> ROOT/plain/assets/a",
		"volume/..2024/main", "volume/..2024/assets/a", "volume/..data -> ..2024", "volume/main -> ..data/main", "volume/assets -> ..data/assets")
	for name, want := range map[string]string{
		"plain/assets/a": "plain/assets/a", "plain/inner": "plain/assets/a", "plain/absolute": "plain/assets/a", "alias/assets/a": "plain/assets/a",
		"plain/none": missing, "plain/../private": refused, "plain/../plain-sibling/file": refused, "plain/out": refused, "plain/up/private": refused,
		"cache/assets/a": "blobs/2", "cache/hidden": refused, "cache/deep": refused, "cache/out": refused, "cache/../blobs/2": refused,
		"runfiles/assets/a": "plain/assets/a", "volume/assets/a": "volume/..2024/assets/a",
	} {
		folder, _, _ := strings.Cut(name, "/")
		files, err := vfs.Confine(root + "/" + folder + "/main")
		if err != nil {
			t.Fatal(err)
		}
		content, err := vfs.ReadFile(files, root+"/"+name, 100)
		got := string(content)
		if errors.Is(err, fs.ErrPermission) {
			got = refused
		} else if errors.Is(err, fs.ErrNotExist) {
			got = missing
		}
		if got != want {
			t.Errorf("%s gave %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestReadOnlyViewsRefuseChanges(t *testing.T) {
	root := tree(t, "main")
	confined, err := vfs.Confine(root + "/main")
	if err != nil {
		t.Fatal(err)
	}
	for _, files := range []vfs.FS{confined, vfs.ReadOnly(vfs.Local{}), vfs.FromFS(os.DirFS(root), ".")} {
		name := root + "/main"
		for _, err := range []error{vfs.WriteFile(files, name, nil), files.MkdirAll(root + "/new"), files.Rename(name, name+"2"), files.Remove(name)} {
			if status.CodeOf(err) != status.PermissionDenied {
				t.Errorf("%T gave %v", files, err)
			}
		}
	}
}

func TestFromFSAndOverlay(t *testing.T) {
	root := tree(t, "local")
	own := vfs.FromFS(fstest.MapFS{"m/a": {Data: []byte("inside")}, "mm/b": {}}, "m")
	for _, name := range []string{"mm/b", "m/../mm/b", "../m/a", root + "/local"} {
		if _, err := own.Open(name); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	for name, want := range map[string]string{"m/./a": "inside", root + "/local": "local"} {
		if got, err := vfs.ReadFile(vfs.Overlay(own, vfs.Local{}), name, 100); string(got) != want {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

func TestGlob(t *testing.T) {
	files := vfs.FromFS(fstest.MapFS{"a/1.txt": {}, "a/2.csv": {}, "b/3.txt": {}, "c.txt": {}}, ".")
	for pattern, want := range map[string][]string{
		"*/*.txt": {"a/1.txt", "b/3.txt"}, "?.txt": {"c.txt"}, "a/[2-9].*": {"a/2.csv"}, "a/1.txt": {"a/1.txt"}, "none/*": nil,
	} {
		if got, err := vfs.Glob(files, pattern); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q, %v", pattern, got, err)
		}
	}
	if _, err := vfs.Glob(files, "a/["); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("a broken pattern gave %v", err)
	}
}
