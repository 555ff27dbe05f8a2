//go:build cgo && linux

package main

import (
	"crypto/rand"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/fscheck"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// buildFileSystemPlugin compiles the test plugin for a fresh scheme, with a macro defined.
func buildFileSystemPlugin(t *testing.T, macro string) (library, scheme string) {
	t.Helper()
	library, scheme = filepath.Join(t.TempDir(), "plugin.so"), "p"+rand.Text()
	if out, err := exec.Command("cc", "-std=gnu11", "-shared", "-fPIC", "-I../../include", `-DSCHEME="`+scheme+`"`, "-D"+macro,
		"-o", library, "testdata/plugins/filesystem.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return library, scheme
}

func wantFailure(t *testing.T, err error, code status.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %v with %q", err, code, text)
	}
}

func TestFileSystemPlugin(t *testing.T) {
	for _, macro := range []string{"PLAIN", "EXTRAS"} {
		t.Run(macro, func(t *testing.T) {
			library, scheme := buildFileSystemPlugin(t, macro)
			check(registerFileSystemPlugin(library))
			wantFailure(t, registerFileSystemPlugin(library), status.AlreadyExists, scheme)
			fscheck.Run(t, scheme+"://host"+t.TempDir(), "../../testdata/grader")
			if held := must(allFiles.Stat(scheme + ":///held")).Size(); held != 1 {
				t.Errorf("the plugin holds %d things, not just its one file system", held)
			}
		})
	}
}

func TestRefusedFileSystemPlugin(t *testing.T) {
	wantFailure(t, registerFileSystemPlugin("./absent.so"), status.NotFound, "absent.so")
	wantFailure(t, registerFileSystemPlugin("testdata/plugins/filesystem.c"), status.NotFound, "filesystem.c")
	for _, c := range []struct {
		macro string
		code  status.Code
		text  string
	}{
		{"NO_ENTRY", status.NotFound, "TF_InitPlugin"},
		{"FAILING_INIT", status.Unavailable, "the store is down"},
		{"CHANGE=info->plugin_memory_free = NULL", status.FailedPrecondition, "plugin_memory_free"},
		{"CHANGE=info->ops->scheme = NULL", status.InvalidArgument, "NULL"},
		{"CHANGE=info->ops->filesystem_ops_abi = 7", status.FailedPrecondition, "filesystem_ops has ABI version 7"},
		{"CHANGE=info->ops->writable_file_ops_abi = 1", status.FailedPrecondition, "writable_file_ops has ABI version 1"},
		{"CHANGE=info->ops->filesystem_ops = NULL", status.FailedPrecondition, "filesystem_ops->init"},
		{"CHANGE=info->ops->random_access_file_ops = NULL", status.FailedPrecondition, "random_access_file_ops"},
	} {
		library, scheme := buildFileSystemPlugin(t, c.macro)
		wantFailure(t, registerFileSystemPlugin(library), c.code, c.text)
		wantFailure(t, allFiles.Mkdir(scheme+"://x"), status.Unimplemented, "no file system serves")
	}
}

func TestFileSystemPluginOfAnotherAPI(t *testing.T) {
	library, scheme := buildFileSystemPlugin(t, "CHANGE=info->ops->filesystem_ops_api = 1, "+
		"info->ops->filesystem_ops_size = offsetof(TF_FilesystemOps, delete_dir)")
	check(registerFileSystemPlugin(library))
	dir := scheme + "://" + t.TempDir() + "/new"
	check(allFiles.Mkdir(dir))
	wantFailure(t, allFiles.RemoveOne(dir, true), status.Unimplemented, "delete_dir")
}

func TestFailingFileSystemPlugin(t *testing.T) {
	library, scheme := buildFileSystemPlugin(t, "FAILING_READ")
	check(registerFileSystemPlugin(library))
	_, err := vfs.ReadFile(allFiles, scheme+"://"+library, 1<<30)
	wantFailure(t, err, status.Unavailable, "the store is down")
}
