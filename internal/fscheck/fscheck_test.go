package fscheck

import (
	"crypto/rand"
	"path/filepath"
	"testing"
)

const grader = "../../testdata/grader"

func TestLocal(t *testing.T)   { Run(t, t.TempDir(), grader) }
func TestFileURI(t *testing.T) { Run(t, "file://"+filepath.ToSlash(t.TempDir()), grader) }
func TestRAM(t *testing.T)     { Run(t, "ram://"+rand.Text(), grader) }
