package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	includeDir = "../../include"
	digits     = "../../testdata/digits"
)

// libDir returns the folder of the built library, which "make test-lib" names. Without one it skips the test.
func libDir(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("RUNNEL_LIB")
	if dir == "" {
		t.Skip("RUNNEL_LIB is not set")
	}
	return dir
}

func command(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// runC compiles a program against the library, and returns what it prints.
func runC(t *testing.T, source string, args ...string) string {
	t.Helper()
	dir, program := libDir(t), filepath.Join(t.TempDir(), "program")
	command(t, "cc", "-std=c11", "-D_GNU_SOURCE", "-pthread", "-Wall", "-Wextra", "-Werror", "-I"+includeDir, "-o", program, source,
		"-L"+dir, "-ltensorflow", "-ltensorflow_framework", "-Wl,--disable-new-dtags,-rpath,"+dir)
	return command(t, program, args...)
}

func TestPrograms(t *testing.T) {
	sources, _ := filepath.Glob("testdata/*.c")
	if len(sources) == 0 {
		t.Fatal("there are no C tests")
	}
	for _, source := range sources {
		t.Run(filepath.Base(source), func(t *testing.T) { t.Log(runC(t, source, digits)) })
	}
}

func TestExample(t *testing.T) {
	if got, want := runC(t, "../../examples/c/digits.c", digits), "That is a 7.\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachHeaderStandsAlone(t *testing.T) {
	libDir(t)
	var headers []string
	err := filepath.WalkDir(includeDir, func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".h" {
			headers = append(headers, name)
		}
		return err
	})
	if err != nil || len(headers) == 0 {
		t.Fatalf("found %d headers: %v", len(headers), err)
	}
	for language, standard := range map[string]string{"c": "c11", "c++": "c++11"} {
		flags := []string{"-x", language, "-std=" + standard, "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I" + includeDir}
		command(t, "cc", append(flags, headers...)...)
	}
}
