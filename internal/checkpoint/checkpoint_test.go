package checkpoint

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
	"github.com/runnel-ml/runnel/internal/vfs/vfstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestFind(t *testing.T) {
	variable := func(name string) *Variable { return &Variable{Name: name, Value: tensor.Scalar(name)} }
	tied := variable("embedding")
	tree := must(NewTree(map[string]*Variable{
		"in/table": tied, "out/table": tied, "a.b": variable("twin"), "w": variable("twin"), "w/slot": variable("slot"),
	}))
	prefix := filepath.Join(t.TempDir(), "c")
	items := append(must(tree.Items()), bundle.Item{Name: "by/name", Value: tensor.Scalar("")})
	if err := bundle.Write(vfs.Local{}, prefix, items); err != nil {
		t.Fatal(err)
	}
	reader := must(bundle.Open(vfs.Local{}, prefix))
	graph := must(ReadGraph(reader))
	for path, want := range map[string]string{
		"in/table": "in/table" + ValueSuffix, "out/table": "in/table" + ValueSuffix, "embedding": "in/table" + ValueSuffix,
		"a.b": "a..b" + ValueSuffix, "w": "w" + ValueSuffix, "w/slot": "w/slot" + ValueSuffix, "by/name": "by/name",
		"twin": "", "in": "", "in/other": "", "": "",
	} {
		if got := graph.Find(reader, path); got != want {
			t.Errorf("Find(%q) = %q, want %q", path, got, want)
		}
	}
	for _, path := range []string{"", "/a", "a/", "a//b"} {
		if _, err := NewTree(map[string]*Variable{path: tied}); err == nil {
			t.Errorf("the path %q was accepted", path)
		}
	}
}

func numbered(number int64) ([]bundle.Item, error) {
	return []bundle.Item{{Name: "n", Value: tensor.Scalar(number)}}, nil
}

func latestNumber(dir string) int64 {
	reader := must(bundle.Open(vfs.Local{}, must(Series{Files: vfs.Local{}, Dir: dir}.Latest())))
	return tensor.Data[int64](must(reader.Read("n")))[0]
}

func TestSeriesSurvivesAnyFault(t *testing.T) {
	vfstest.EachFault(t, func(t *testing.T, files vfs.FS) {
		dir := t.TempDir()
		sound := Series{vfstest.Quick(), dir, 1}
		must(sound.Append(numbered))
		want := int64(1)
		if _, err := (Series{files, dir, 1}).Append(numbered); err == nil {
			want++
		}
		if got := latestNumber(dir); got != want {
			t.Errorf("the latest is %d, want %d", got, want)
		}
		must(sound.Append(numbered))
		if names := must(vfs.Local{}.List(dir)); latestNumber(dir) != want+1 || slices.ContainsFunc(names, vfs.IsTemporary) {
			t.Errorf("after the next save the folder holds %q", names)
		}
	})
}

func TestSeriesDeletesOnlyItsOwnOldest(t *testing.T) {
	dir, foreign := t.TempDir(), filepath.Join(t.TempDir(), "model-8")
	if err := bundle.Write(vfs.Local{}, foreign, must(numbered(8))); err != nil {
		t.Fatal(err)
	}
	state := "model_checkpoint_path: " + strconv.Quote(foreign) + "\nall_model_checkpoint_paths: " + strconv.Quote(foreign)
	if err := os.WriteFile(filepath.Join(dir, stateName), []byte(state), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := latestNumber(dir); got != 8 {
		t.Errorf("the latest is %d", got)
	}
	for range 3 {
		must(Series{vfstest.Quick(), dir, 2}.Append(numbered))
	}
	want := []string{"checkpoint", "ckpt-10.data-00000-of-00001", "ckpt-10.index", "ckpt-11.data-00000-of-00001", "ckpt-11.index"}
	if names := must(vfs.Local{}.List(dir)); !slices.Equal(names, want) {
		t.Errorf("the folder holds %q", names)
	}
	if _, err := bundle.Open(vfs.Local{}, foreign); err != nil {
		t.Error(err)
	}
}

func TestSeriesRefusesAStateThatItCannotContinue(t *testing.T) {
	for words, state := range map[string]string{
		"nesting": strings.Repeat("x{", 8<<20),
		"used up": `model_checkpoint_path: "ckpt-9223372036854775807"`,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, stateName), []byte(state), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := (Series{vfstest.Quick(), dir, 1}).Append(numbered); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}
