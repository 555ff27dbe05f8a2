package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/status"
)

func TestURINames(t *testing.T) {
	for _, c := range []struct{ name, dir, base string }{
		{"s3://bucket/a/b", "s3://bucket/a", "b"}, {"ram://a", "ram://", "a"}, {"file:///a", "file:///", "a"}, {"a/b://c", "a/b:/", "c"},
	} {
		if dir, base := Split(c.name); dir != c.dir || base != c.base {
			t.Errorf("%s splits into %q and %q", c.name, dir, base)
		} else if _, isLocal := LocalPath(c.name); !isLocal && Join(dir, base) != c.name {
			t.Errorf("%s joins into %s", c.name, Join(dir, base))
		}
	}
	if got := cleanURI("s3://bucket/../a//./b/"); got != "s3://bucket/a/b" {
		t.Errorf("cleaned to %s", got)
	}
}

func TestSchemeErrors(t *testing.T) {
	for i, c := range []struct {
		err  error
		code status.Code
		text string
	}{
		{Register("ram", new(memory)), status.AlreadyExists, "ram"},
		{Register("file", new(memory)), status.AlreadyExists, "file"},
		{Register("my://", new(memory)), status.InvalidArgument, "not a URI scheme"},
		{Register("mine", nil), status.InvalidArgument, "nil"},
		{System{}.MkdirAll("s3://bucket/a"), status.Unimplemented, "extend/s3"},
		{System{}.Rename("ram://a", "b"), status.Unimplemented, "another file system"},
	} {
		if !errors.Is(c.err, c.code) || !strings.Contains(c.err.Error(), c.text) {
			t.Errorf("case %d: got %v, want %v with %q", i, c.err, c.code, c.text)
		}
	}
}

func TestConfinedURIs(t *testing.T) {
	own, _ := Confine("ram://top/model/graph.pb")
	for _, name := range []string{"ram://top/model/../a", `ram://top/model/..\a`, "ram://top/model/%2E%2E/a", "ram://top/models", "top/model/a"} {
		if _, err := own.Stat(name); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRemoveTreeFollowsNoLink(t *testing.T) {
	tree, kept := t.TempDir(), filepath.Join(t.TempDir(), "kept")
	if err := errors.Join(os.WriteFile(kept, nil, 0o600), os.Symlink(filepath.Dir(kept), filepath.Join(tree, "link"))); err != nil {
		t.Skip(err)
	}
	_, _, err := System{}.RemoveTree(tree)
	if _, lost := os.Stat(kept); err != nil || lost != nil {
		t.Error(err, lost)
	}
}
