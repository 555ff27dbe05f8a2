// Package fscheck is the test suite that every file system must pass.
package fscheck

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

var files vfs.System

// Run checks the file system that holds root, a folder that it may fill. Model is the local path of testdata/grader.
func Run(t *testing.T, root, model string) {
	for name, test := range map[string]func(folder){
		"content": content, "large": large, "append": appending, "missing": missing, "folders": folders, "names": oddNames,
		"rename": rename, "glob": glob, "tree": tree, "checkpoint": checkpoints, "ops": fileOps, "summary": summary,
		"model": func(f folder) { savedModel(f, model) }, "confinement": confinement,
	} {
		t.Run(name, func(t *testing.T) {
			f := folder{t, vfs.Join(root, name)}
			f.ok(files.MkdirAll(f.dir))
			test(f)
		})
	}
}

// folder is one test and its place.
type folder struct {
	*testing.T
	dir string
}

func (f folder) at(name string) string { return vfs.Join(f.dir, name) }

func (f folder) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) fails(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got the error %v, want %v", err, want)
	}
}

func (f folder) write(name, text string) {
	f.Helper()
	dir, _ := vfs.Split(f.at(name))
	f.ok(files.MkdirAll(dir))
	file, err := files.Create(f.at(name))
	f.ok(err)
	f.ok(vfs.Finish(file, []byte(text)))
}

func (f folder) holds(name, want string) {
	f.Helper()
	if got, err := vfs.ReadFile(files, f.at(name), 1<<30); err != nil || string(got) != want {
		f.Errorf("%s holds %.40q (%v), want %.40q", name, got, err, want)
	}
}

func (f folder) lists(dir string, want ...string) {
	f.Helper()
	if got, err := files.List(f.at(dir)); err != nil || !slices.Equal(got, want) {
		f.Errorf("%s lists %q (%v), want %q", dir, got, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func content(f folder) {
	f.write("a", "a longer text")
	f.write("a", "0123456789")
	f.write("empty", "")
	f.holds("empty", "")
	if info, err := files.Stat(f.at("a")); err != nil || info.Size() != 10 || info.IsDir() {
		f.Errorf("Stat gave %v, %v", info, err)
	}
	file, err := files.Open(f.at("a"))
	f.ok(err)
	for _, c := range []struct {
		offset int64
		want   string
		err    error
	}{{2, "2345", nil}, {8, "89", io.EOF}, {10, "", io.EOF}, {99, "", io.EOF}} {
		buffer := make([]byte, 4)
		if n, err := file.ReadAt(buffer, c.offset); string(buffer[:n]) != c.want || err != c.err { //nolint:errorlint // io.EOF is never wrapped
			f.Errorf("at %d: read %q, %v", c.offset, buffer[:n], err)
		}
	}
	f.ok(file.Close())

	writer, err := files.Create(f.at("growing"))
	f.ok(err)
	f.ok(errors.Join(errorOf(io.WriteString(writer, "one ")), vfs.Flush(writer)))
	f.holds("growing", "one ")
	f.ok(errors.Join(errorOf(io.WriteString(writer, "two ")), writer.Sync()))
	f.holds("growing", "one two ")
	f.ok(vfs.Finish(writer, []byte("three")))
	f.holds("growing", "one two three")
	if _, err := writer.Write([]byte("four")); err == nil {
		f.Error("a closed file took more")
	}
}

func large(f folder) {
	want := make([]byte, 11<<20+123)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	f.ok(vfs.WriteFile(files, f.at("a"), want))
	f.holds("a", string(want))
	file, err := files.Open(f.at("a"))
	f.ok(err)
	defer file.Close()
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				got := make([]byte, random.IntN(3<<20))
				offset := random.IntN(len(want) - len(got))
				if _, err := file.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, want[offset:][:len(got)]) {
					f.Errorf("%d bytes at %d are wrong: %v", len(got), offset, err)
				}
			}
		})
	}
	group.Wait()
}

func appending(f folder) {
	for _, line := range []string{"one\n", "two\n"} {
		file, err := files.Append(f.at("log"))
		f.ok(err)
		f.ok(vfs.Finish(file, []byte(line)))
	}
	f.holds("log", "one\ntwo\n")
}

func missing(f folder) {
	name := f.at("absent")
	for _, err := range []error{
		errorOf(files.Open(name)), errorOf(files.Stat(name)), errorOf(files.List(name)), files.Remove(name),
		files.RemoveOne(name, false), files.RemoveOne(name, true), files.Rename(name, f.at("other")),
	} {
		if f.fails(err, fs.ErrNotExist); status.CodeOf(err) != status.NotFound || !strings.Contains(err.Error(), "absent") {
			f.Errorf("%v lacks the code or the name", err)
		}
	}
}

func folders(f folder) {
	f.ok(files.Mkdir(f.at("a")))
	f.fails(files.Mkdir(f.at("a")), fs.ErrExist)
	f.lists("a")
	f.ok(files.MkdirAll(f.at("a/b/c/")))
	f.ok(files.MkdirAll(f.at("a/b")))
	f.write("a/file", "x")
	f.write("ab", "a name that starts like the folder's")
	f.lists("a", "b", "file")
	f.lists("a/./b/../b/", "c")
	if info, err := files.Stat(f.at("a/b")); err != nil || !info.IsDir() {
		f.Errorf("Stat gave %v, %v", info, err)
	}
	f.fails(files.Remove(f.at("a")), fs.ErrExist)
	f.fails(errorOf(files.Open(f.at("a"))), status.FailedPrecondition)
	f.fails(files.RemoveOne(f.at("a/b/c"), false), status.FailedPrecondition)
	f.fails(files.RemoveOne(f.at("a/file"), true), status.FailedPrecondition)
	if files.MkdirAll(f.at("a/file/d")) == nil {
		f.Error("made a folder in a file")
	}
	f.ok(files.Remove(f.at("a/b/c")))
	f.ok(files.Remove(f.at("a/file")))
	f.lists("a", "b")
}

func oddNames(f folder) {
	const name = "a b+c%20d&é=#"
	f.ok(vfs.WriteFile(files, f.at(name), []byte("x")))
	f.ok(files.Rename(f.at(name), f.at(name+"2")))
	f.holds(name+"2", "x")
	f.lists(".", name+"2")
}

func rename(f folder) {
	f.write("a", "new")
	f.write("b", "the old one")
	f.ok(files.Rename(f.at("a"), f.at("b")))
	f.ok(files.Rename(f.at("b"), f.at("./b")))
	f.ok(vfs.Duplicate(files, f.at("b"), f.at("c")))
	f.holds("b", "new")
	f.holds("c", "new")

	f.write("model/variables/w", "old")
	f.write("draft/variables/w", "new")
	old, err := vfs.ReplaceFolder(files, f.at("draft"), f.at("model"))
	f.ok(err)
	vfs.RemoveAll(files, old)
	f.holds("model/variables/w", "new")
	if files.Rename(f.at("model"), f.at("model/inner")) == nil {
		f.Error("moved a folder into itself")
	}
	f.lists(".", "b", "c", "model")
}

func glob(f folder) {
	for _, name := range []string{"a/1.txt", "a/2.bin", "b/3.txt", "b/deep/4.txt", "5.txt"} {
		f.write(name, "")
	}
	for pattern, want := range map[string][]string{
		"*.txt": {"5.txt"}, "*/?.txt": {"a/1.txt", "b/3.txt"}, "a/[2-9].*": {"a/2.bin"}, "b/deep": {"b/deep"}, "c/*": nil,
	} {
		for i, name := range want {
			want[i] = f.at(name)
		}
		if got, err := vfs.Glob(files, f.at(pattern)); err != nil || !slices.Equal(got, want) {
			f.Errorf("%s matches %q (%v), want %q", pattern, got, err, want)
		}
	}
}

func tree(f folder) {
	f.write("a/b/c/file", "x")
	f.write("a/file", "x")
	f.write("kept", "x")
	f.ok(files.MkdirAll(f.at("a/empty")))
	if left, foldersLeft, err := files.RemoveTree(f.at("a")); left != 0 || foldersLeft != 0 || err != nil {
		f.Errorf("%d files and %d folders are left: %v", left, foldersLeft, err)
	}
	f.lists(".", "kept")
	_, _, err := files.RemoveTree(f.at("a"))
	f.fails(err, fs.ErrNotExist)
}
