// Package vfstest injects faults into the local file system, to test that writers leave whole files behind.
package vfstest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel/internal/vfs"
)

// ErrInjected is the error of a failed operation.
var ErrInjected = errors.New("injected fault")

type fault string

const (
	glitch   fault = "one failure"
	fullDisk fault = "full disk" // from then on, names can change but nothing can be written
	kill     fault = "kill"      // from then on, nothing takes effect
)

// EachFault calls try with a file system that fails at its first operation, then with one that fails at its
// second, and so on until try no longer reaches the fault. It does so for a single failure, a full disk and
// the end of the process, each with and without vfs.Native.
func EachFault(t *testing.T, try func(t *testing.T, files vfs.FS)) {
	for _, kind := range []fault{glitch, fullDisk, kill} {
		for _, native := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, native=%v", kind, native), func(t *testing.T) {
				for at := 0; ; at++ {
					f := &faulty{kind: kind, left: at}
					if native {
						try(t, f)
					} else {
						try(t, struct{ vfs.FS }{f})
					}
					switch {
					case t.Failed():
						t.Fatalf("the fault was at operation %d", at)
					case f.left >= 0 && at == 0:
						t.Fatal("the file system was not used")
					case f.left >= 0:
						return
					}
				}
			})
		}
	}
}

type faulty struct {
	vfs.Local
	kind fault
	left int // operations before the fault
}

// do runs one operation, unless it is to fail.
func (f *faulty) do(needsSpace bool, operation func() error) error {
	if f.left--; f.left == -1 || f.left < 0 && (f.kind == kill || f.kind == fullDisk && needsSpace) {
		return ErrInjected
	}
	return operation()
}

func (f *faulty) Open(name string) (file vfs.File, err error) {
	err = f.do(false, func() error { file, err = f.Local.Open(name); return err })
	return file, err
}

func (f *faulty) Create(name string) (file vfs.Writer, err error) {
	if err = f.do(true, func() error { file, err = f.Local.Create(name); return err }); err != nil {
		return nil, err
	}
	return faultyWriter{file, f}, nil
}

func (f *faulty) MkdirAll(dir string) error {
	return f.do(true, func() error { return f.Local.MkdirAll(dir) })
}

func (f *faulty) Rename(from, to string) error {
	return f.do(false, func() error { return f.Local.Rename(from, to) })
}

func (f *faulty) Remove(name string) error {
	return f.do(false, func() error { return f.Local.Remove(name) })
}

func (f *faulty) Link(from, to string) error {
	return f.do(true, func() error { return f.Local.Link(from, to) })
}

func (f *faulty) Exchange(a, b string) error {
	return f.do(false, func() error { return f.Local.Exchange(a, b) })
}

// SyncFolder does nothing, like Sync: no test loses power, and many syncs are slow.
func (f *faulty) SyncFolder(string) error { return nil }

type faultyWriter struct {
	vfs.Writer
	files *faulty
}

// Write writes in two halves, so that a fault may tear it.
func (w faultyWriter) Write(content []byte) (written int, err error) {
	for _, half := range [][]byte{content[:len(content)/2], content[len(content)/2:]} {
		if err := w.files.do(true, func() error { _, err := w.Writer.Write(half); return err }); err != nil {
			return written, err
		}
		written += len(half)
	}
	return written, nil
}

func (w faultyWriter) Sync() error { return w.files.do(true, func() error { return nil }) }

// Quick returns the local file system with no fault and no waiting for stable storage, to set a test up.
func Quick() vfs.FS { return &faulty{left: 1 << 30} }
