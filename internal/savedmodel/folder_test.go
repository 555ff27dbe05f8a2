package savedmodel

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
	"github.com/runnel-ml/runnel/internal/vfs/vfstest"
)

// edition is the three parts of a model that must always belong together.
type edition struct{ graph, asset, value string }

func (e edition) content() *Content {
	return &Content{
		mainName: binaryName, main: []byte(e.graph), others: map[string][]byte{"assets/words": []byte(e.asset)},
		variables: []bundle.Item{{Name: "v", Value: tensor.Scalar(e.value)}},
	}
}

// readEdition returns the zero edition for a folder that is not a model.
func readEdition(t *testing.T, dir string) edition {
	t.Helper()
	graph, err := os.ReadFile(filepath.Join(dir, binaryName))
	if errors.Is(err, fs.ErrNotExist) {
		return edition{}
	}
	asset, assetErr := os.ReadFile(filepath.Join(dir, "assets", "words"))
	reader, openErr := bundle.Open(vfs.Local{}, variablesPrefix(dir))
	if err := errors.Join(err, assetErr, openErr); err != nil {
		t.Fatal(err)
	}
	value, err := reader.Read("v")
	if err != nil {
		t.Fatal(err)
	}
	return edition{string(graph), string(asset), tensor.Data[string](value)[0]}
}

func TestWritingSurvivesAnyFault(t *testing.T) {
	newer := edition{"graph 2", "asset 2", "value 2"}
	for name, older := range map[string]edition{
		"into an empty folder": {},
		"over other values":    {newer.graph, newer.asset, "value 1"},
		"over another model":   {"graph 1", "asset 1", "value 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			vfstest.EachFault(t, func(t *testing.T, files vfs.FS) {
				dir := t.TempDir()
				if older != (edition{}) {
					if err := older.content().Write(vfstest.Quick(), dir); err != nil {
						t.Fatal(err)
					}
				}
				want := older
				if newer.content().Write(files, dir) == nil {
					want = newer
				}
				if _, err := os.Stat(dir); err != nil && !exchanges(t, files) {
					dir = vfs.SetAside(dir)
				}
				if got := readEdition(t, dir); got != want {
					t.Errorf("the folder holds %q, want %q", got, want)
				}
			})
		})
	}
}

func exchanges(t *testing.T, files vfs.FS) bool {
	_, native := files.(vfs.Native)
	return native && vfs.Local{}.Exchange(t.TempDir(), t.TempDir()) == nil
}

func TestReplacingAModelKeepsOtherFilesAndLeavesNoDraft(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "model")
	err := errors.Join(edition{"1", "1", "1"}.content().Write(vfs.Local{}, dir),
		os.WriteFile(filepath.Join(dir, "README"), nil, 0o600), os.WriteFile(filepath.Join(dir, fingerprintName), nil, 0o600),
		edition{"2", "2", "2"}.content().Write(vfs.Local{}, dir))
	if err != nil {
		t.Fatal(err)
	}
	inside, _ := vfs.Local{}.List(dir)
	beside, _ := vfs.Local{}.List(parent)
	if !slices.Equal(inside, []string{"README", "assets", binaryName, "variables"}) || len(beside) != 1 {
		t.Errorf("the folder holds %q, and its parent %q", inside, beside)
	}
}
