//go:build linux || darwin

package cpu

import (
	"os"
	"syscall"
	"testing"
	"unsafe"
)

// fenced returns n floats that are followed by a page that faults when touched.
func fenced(t testing.TB, n int) []float32 {
	page := os.Getpagesize()
	size := roundUp(4*n, page)
	memory, err := syscall.Mmap(-1, 0, size+page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err == nil {
		err = syscall.Mprotect(memory[size:], syscall.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := syscall.Munmap(memory); err != nil {
			t.Error(err)
		}
	})
	return unsafe.Slice((*float32)(unsafe.Pointer(&memory[size-4*n])), n)
}
