package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/tftest"
)

const pluginExamples = "../../examples/plugin/"

// linkTo compiles a source against the library in a folder.
func linkTo(t *testing.T, lib, output, source string, flags ...string) string {
	t.Helper()
	command(t, "cc", append([]string{
		"-std=c11", "-D_GNU_SOURCE", "-pthread", "-I" + includeDir, "-o", output, source,
		"-L" + lib, "-ltensorflow", "-ltensorflow_framework", "-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath," + lib,
	}, flags...)...)
	return output
}

func buildPlugin(t *testing.T, output, source string, macros ...string) string {
	t.Helper()
	return linkTo(t, libDir(t), output, source, append(macros, "-shared", "-fPIC")...)
}

// opPlugin builds dir/name.so, which defines the op of that name unless a macro says otherwise.
func opPlugin(t *testing.T, dir, name string, macros ...string) string {
	t.Helper()
	return buildPlugin(t, filepath.Join(dir, name+".so"), "testdata/plugins/ops.c", append([]string{`-DOP="` + name + `"`}, macros...)...)
}

// realLibrary returns the folder of TensorFlow's own library, which is installed beside its Python.
func realLibrary(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(os.Getenv("RUNNEL_TF_PYTHON"), "../../lib")
	if _, err := os.Stat(filepath.Join(dir, "libtensorflow.so")); err != nil {
		t.Skip("RUNNEL_TF_PYTHON does not lead to TensorFlow's library")
	}
	return dir
}

// Running the programs on TensorFlow's library too shows that they expect the right things.
func TestKernelsAndDevices(t *testing.T) {
	libDir(t)
	sources, _ := filepath.Glob("testdata/extending/*.c")
	if len(sources) == 0 {
		t.Fatal("there are no C tests")
	}
	for _, source := range sources {
		name := filepath.Base(source)
		t.Run(name, func(t *testing.T) { runC(t, source) })
		if !strings.HasPrefix(name, "ours_") {
			t.Run(name+" on TensorFlow", func(t *testing.T) {
				command(t, linkTo(t, realLibrary(t), filepath.Join(t.TempDir(), "program"), source, "-DREAL_TENSORFLOW"))
			})
		}
	}
}

// step is a verb and a name for testdata/plugins/load.c, and what its line must hold.
type step struct {
	verb, name string
	want       []string
}

// follow runs steps in one process, and returns what it logs.
func follow(t *testing.T, program *exec.Cmd, steps ...step) string {
	t.Helper()
	for _, s := range steps {
		program.Args = append(program.Args, s.verb, s.name)
	}
	var log strings.Builder
	program.Stderr = &log
	output, err := program.Output()
	lines := strings.Split(string(output), "\n")
	if err != nil || len(lines) != len(steps)+1 {
		t.Fatalf("%v\n%s%s", err, output, &log)
	}
	for i, s := range steps {
		if slices.ContainsFunc(s.want, func(words string) bool { return !strings.Contains(lines[i], words) }) {
			t.Errorf("%s %s printed %q, want %q", s.verb, s.name, lines[i], s.want)
		}
	}
	return log.String()
}

func runs(op string) step    { return step{"run", op, []string{"3 code 0"}} }
func lacksOp(op string) step { return step{"run", op, []string{"code 5"}} }

func TestLoadLibrary(t *testing.T) {
	dir := t.TempDir()
	loader := linkTo(t, libDir(t), filepath.Join(dir, "load"), "testdata/plugins/load.c")
	good, misspelt, entry := opPlugin(t, dir, "Good"), opPlugin(t, dir, "Misspelt", `-DINPUT="x: flaot"`), opPlugin(t, dir, "Entry", "-DENTRY")
	outer := opPlugin(t, dir, "Outer", `-DLOADS="`+opPlugin(t, dir, "Inner")+`"`)

	program := exec.CommandContext(t.Context(), loader)
	program.Env = []string{"LD_LIBRARY_PATH=" + dir}
	follow(t, program,
		step{"load", dir + "/Absent.so", []string{"code 5", "Absent.so"}},
		step{"load", "", []string{"code 5", "empty"}},
		step{"load", "testdata/plugins/ops.c", []string{"code 5", "ops.c", "ELF"}},
		step{"load", opPlugin(t, dir, "Cxx", `-DNEEDS="_ZN10tensorflow8OpKernelD2Ev"`), []string{"code 5", "Cxx.so", "C++ ABI"}},
		step{"load", "Cxx.so", []string{"code 5", "C++ ABI"}},
		step{"load", opPlugin(t, dir, "Sharer", `-DNEEDS="_ZN10tensorflow30TFE_CallDLManagedTensorDeleterEPv"`), []string{"[Sharer] code 0"}},
		step{"load", opPlugin(t, dir, "Newer", `-DNEEDS="TF_FromTheFuture"`), []string{"code 5", "TF_FromTheFuture"}},
		step{"load", misspelt, []string{"code 3", "Misspelt.so", "flaot"}},
		step{"load", misspelt, []string{"code 3", "flaot"}},
		lacksOp("Misspelt"),
		step{"load", good, []string{"[Good] code 0"}},
		step{"load", dir + "/./Good.so", []string{"[Good] code 0"}},
		step{"load", opPlugin(t, t.TempDir(), "Good"), []string{" code 0"}},
		step{"load", opPlugin(t, t.TempDir(), "Good", `-DINPUT="x: int32"`), []string{"code 6", "already an op named Good"}},
		runs("Good"),
		step{"load", outer, []string{"[Outer] code 0"}}, runs("Outer"), runs("Inner"),
		step{"load", entry, []string{" code 0"}}, lacksOp("Entry"),
		step{"init", entry, []string{"[Entry] code 0"}}, step{"init", entry, []string{"[Entry] code 0"}}, runs("Entry"),
		step{"init", opPlugin(t, dir, "Fast", "-DENTRY", "-DACCELERATOR"), []string{"code 12", "only on CPUs"}},
	)
}

func TestOpLibrariesOfTensorFlowAreRefused(t *testing.T) {
	loader := linkTo(t, libDir(t), filepath.Join(t.TempDir(), "load"), "testdata/plugins/load.c")
	found, _ := filepath.Glob(realLibrary(t) + "/python*/site-packages/tensorflow/core/kernels/libtfkernel_*.so")
	if len(found) == 0 {
		t.Fatal("TensorFlow has no library of kernels")
	}
	follow(t, exec.CommandContext(t.Context(), loader), step{"load", found[0], []string{"code 5", "C++ ABI"}})
}

func TestPluginFolder(t *testing.T) {
	// An installation of its own, since the folder lies beside the library's real file.
	lib, elsewhere := t.TempDir(), t.TempDir()
	installed, working := filepath.Join(lib, "tensorflow-plugins"), filepath.Join(elsewhere, "tensorflow-plugins")
	command(t, "sh", "-c", `cp -P "$0"/libtensorflow* "$1" && mkdir "$2" "$3"`, libDir(t), lib, installed, working)
	loader := linkTo(t, lib, filepath.Join(elsewhere, "load"), "testdata/plugins/load.c")
	opPlugin(t, installed, "Broken", `-DNEEDS="_ZN10tensorflow8OpKernelD2Ev"`)
	opPlugin(t, installed, "Constructed")
	opPlugin(t, installed, "Entry", "-DENTRY")
	buildPlugin(t, filepath.Join(installed, "files.so"), "testdata/plugins/filesystem.c", `-DSCHEME="installed"`)
	opPlugin(t, working, "Stray")
	with := func(variables ...string) *exec.Cmd {
		program := exec.CommandContext(t.Context(), loader)
		program.Dir, program.Env = elsewhere, append([]string{}, variables...)
		return program
	}

	log := follow(t, with(), step{"stat", "installed:///", []string{"code 0"}}, runs("Constructed"), runs("Entry"), lacksOp("Stray"))
	if !strings.Contains(log, "Broken.so") || !strings.Contains(log, "C++ ABI") {
		t.Errorf("the log is %q", log)
	}
	follow(t, with("RUNNEL_PLUGINS="+working), runs("Stray"), lacksOp("Entry"))
	follow(t, with("RUNNEL_PLUGINS="), lacksOp("Stray"), lacksOp("Entry"))
	if log := follow(t, with("RUNNEL_PLUGINS=tensorflow-plugins"), lacksOp("Stray")); !strings.Contains(log, "absolute") {
		t.Errorf("the log is %q", log)
	}
}

func TestCheckpointOnAPluginFileSystem(t *testing.T) {
	model, err := filepath.Abs("../../testdata/grader")
	if err != nil {
		t.Fatal(err)
	}
	plugin := buildPlugin(t, filepath.Join(t.TempDir(), "files.so"), "testdata/plugins/filesystem.c", `-DSCHEME="test"`)
	runC(t, "testdata/plugins/checkpoint.c", plugin, "test://host"+t.TempDir(), "test://host"+model)
}

func TestNumPySharesMemory(t *testing.T) {
	library := filepath.Join(libDir(t), "libtensorflow.so")
	if got := string(tftest.Run(t, "testdata/extending/numpy_test.py", library, pluginExamples)); got != "4 passed\n" {
		t.Errorf("the test printed %q", got)
	}
	if got := string(tftest.Run(t, pluginExamples+"dlpack.py", library)); got != "[7. 1. 2.]\n" {
		t.Errorf("the example printed %q", got)
	}
}

func TestPluginExamples(t *testing.T) {
	plugin := buildPlugin(t, filepath.Join(t.TempDir(), "scale.so"), pluginExamples+"scale.c", "-Wall", "-Wextra", "-Werror")
	if got := runC(t, pluginExamples+"use_scale.c", plugin) + runC(t, pluginExamples+"device.c"); got != "42\nNoOp\n" {
		t.Errorf("the examples printed %q", got)
	}
}
