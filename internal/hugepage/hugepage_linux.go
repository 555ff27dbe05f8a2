package hugepage

import (
	"syscall"
	"unsafe"
)

const (
	pageSize = 2 << 20
	// minBytes is small beside a huge page because weights lie side by side, and share pages.
	minBytes = 256 << 10
)

func advise(start unsafe.Pointer, size int) {
	if size < minBytes {
		return
	}
	// Go maps its heap in aligned multiples of the huge page, so the whole range is the heap's.
	first := uintptr(start) &^ (pageSize - 1)
	end := (uintptr(start) + uintptr(size) + pageSize - 1) &^ (pageSize - 1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, first, end-first, syscall.MADV_HUGEPAGE) // only a hint
}
