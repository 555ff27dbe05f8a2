package runnel_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const maxProgramBytes = 25_000_000

func TestProgramInAnotherModule(t *testing.T) {
	if os.Getenv("RUNNEL_SLOW_TESTS") == "" {
		t.Skip("RUNNEL_SLOW_TESTS is not set")
	}
	dir := t.TempDir()
	manifest := "module example.com/consumer\ngo 1.26.0\nrequire github.com/runnel-ml/runnel v0.0.0\n" +
		`replace github.com/runnel-ml/runnel => "` + filepath.ToSlash(must(os.Getwd())) + `"` + "\n"
	if err := errors.Join(
		os.CopyFS(dir, os.DirFS("testdata/consumer")),
		os.CopyFS(filepath.Join(dir, "model"), os.DirFS(grader)),
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte(manifest), 0o600),
		os.WriteFile(filepath.Join(dir, "go.sum"), must(os.ReadFile("go.sum")), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	build := func(t *testing.T, goos, goarch string) (program string) {
		program = filepath.Join(t.TempDir(), "consumer.exe")
		command := exec.CommandContext(t.Context(), "go", "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", program)
		command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+goos, "GOARCH="+goarch)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return program
	}
	t.Run("native", func(t *testing.T) {
		program := build(t, runtime.GOOS, runtime.GOARCH)
		if output, err := exec.CommandContext(t.Context(), program).CombinedOutput(); string(output) != "float32[1]{16.5}" {
			t.Errorf("the program printed %q: %v", output, err)
		}
		size := must(os.Stat(program)).Size()
		if t.Logf("%d bytes", size); size > maxProgramBytes {
			t.Errorf("the program is above %d bytes", maxProgramBytes)
		}
	})
	for platform := range strings.FieldsSeq(os.Getenv("RUNNEL_PLATFORMS")) { // each is a whole build
		goos, goarch, _ := strings.Cut(platform, "/")
		t.Run(goos+"_"+goarch, func(t *testing.T) { build(t, goos, goarch) })
	}
}
