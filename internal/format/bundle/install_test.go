package bundle

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
	"github.com/runnel-ml/runnel/internal/vfs/vfstest"
)

func version(n int32) []Item {
	return []Item{{Name: "a", Value: tensor.Vector(slices.Repeat([]int32{n}, int(n))...)}, {Name: "b", Value: tensor.Scalar(n)}}
}

func expectVersion(t *testing.T, prefix string, n int32) {
	t.Helper()
	r, err := Open(vfs.Local{}, prefix)
	if err != nil {
		t.Fatalf("version %d does not open: %v", n, err)
	}
	defer r.Close()
	for _, item := range version(n) {
		expect(t, r, item.Name, "", item.Value)
	}
}

func TestOverwritingSurvivesAnyFault(t *testing.T) {
	overwrites := map[string]func(files vfs.FS, prefix string) error{
		"Write": func(files vfs.FS, prefix string) error { return Write(files, prefix, version(2)) },
		"Merge": func(files vfs.FS, prefix string) error {
			if err := Write(vfstest.Quick(), prefix+"_part", version(2)); err != nil {
				return err
			}
			return Merge(files, []string{prefix + "_part"}, prefix, false)
		},
	}
	for name, overwrite := range overwrites {
		t.Run(name, func(t *testing.T) {
			vfstest.EachFault(t, func(t *testing.T, files vfs.FS) {
				prefix := filepath.Join(t.TempDir(), "c")
				if err := Write(vfstest.Quick(), prefix, version(1)); err != nil {
					t.Fatal(err)
				}
				if overwrite(files, prefix) == nil {
					expectVersion(t, prefix, 2)
				} else {
					expectVersion(t, prefix, 1)
				}
				if err := Write(vfstest.Quick(), prefix, version(3)); err != nil {
					t.Fatal(err)
				}
				expectVersion(t, prefix, 3)
			})
		})
	}
}

func TestOverwritingLeavesTheUsualTwoFiles(t *testing.T) {
	prefix := write(t, version(1)...)
	if err := Write(vfs.Local{}, prefix, version(2)); err != nil {
		t.Fatal(err)
	}
	if names := must(vfs.Local{}.List(filepath.Dir(prefix))); !slices.Equal(names, []string{"c" + dataSuffix, "c.index"}) {
		t.Errorf("the folder holds %q", names)
	}
	Remove(vfs.Local{}, prefix)
	if names := must(vfs.Local{}.List(filepath.Dir(prefix))); len(names) > 0 {
		t.Errorf("Remove left %q", names)
	}
}
