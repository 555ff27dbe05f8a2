// Package hugepage allocates slices that the system may back with huge pages.
//
// Many Linux systems use them only on request. They save most of the page faults
// of loading a model, and most of the address translations of running it.
package hugepage

import "unsafe"

// Make returns n zeros.
func Make[T byte | float32](n int) []T {
	memory := make([]T, n)
	advise(unsafe.Pointer(unsafe.SliceData(memory)), n*int(unsafe.Sizeof(T(0))))
	return memory
}
