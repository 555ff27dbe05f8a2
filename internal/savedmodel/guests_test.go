package savedmodel

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/runnel-ml/runnel/internal/vfs"
	"github.com/runnel-ml/runnel/internal/vfs/vfstest"
)

func TestCheckpointsInAModelsFolderSurviveAnyFault(t *testing.T) {
	if !exchanges(t, vfs.Local{}) {
		t.Skip("this file system cannot exchange folders")
	}
	guests := []string{"checkpoint", filepath.Join("checkpoints", "ckpt-1.index")}
	vfstest.EachFault(t, func(t *testing.T, files vfs.FS) {
		dir := t.TempDir()
		err := errors.Join(edition{"1", "1", "1"}.content().Write(vfstest.Quick(), dir), os.Mkdir(filepath.Join(dir, "checkpoints"), 0o700))
		for _, guest := range guests {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, guest), []byte(guest), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
		_ = edition{"2", "2", "2"}.content().Write(files, dir)
		if _, native := files.(vfs.Native); !native {
			return // it has no way to replace a folder in one step
		}
		for _, guest := range guests {
			if content, err := os.ReadFile(filepath.Join(dir, guest)); string(content) != guest {
				t.Errorf("%s holds %q: %v", guest, content, err)
			}
		}
	})
}
