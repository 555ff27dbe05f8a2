package hugepage

import (
	"strings"
	"unsafe"
)

// Dirty is Make for bytes that will all be written, and that need not be cleared first. n must be positive.
func Dirty(n int) []byte {
	var b strings.Builder // the standard library's way to memory that is not cleared
	b.Grow(n)
	b.WriteByte(0) // an empty string has no address
	start := unsafe.StringData(b.String())
	advise(unsafe.Pointer(start), n)
	return unsafe.Slice(start, n)
}
