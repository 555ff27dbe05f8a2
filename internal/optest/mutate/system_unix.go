//go:build linux || darwin

package mutate

import (
	"os"
	"syscall"
	"time"
)

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// fenced returns memory between two pages that fault when touched. It is never freed.
func fenced(size int) []byte {
	page := os.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, size+2*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err == nil {
		err = syscall.Mprotect(memory[page:][:size], syscall.PROT_READ|syscall.PROT_WRITE)
	}
	if err != nil {
		panic(err)
	}
	return memory[page:][:size:size]
}
