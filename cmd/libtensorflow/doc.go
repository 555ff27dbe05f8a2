// Libtensorflow is TensorFlow's C API on Runnel's engine. "make lib" builds it as a shared library.
//
// The package only converts between C and Go: behaviour belongs in the packages below it.
//
// # Functions
//
// A function that needs no Go is written in C, since a crossing costs about 90 ns. The others are
// exported from Go and do their work on the caller's thread. Their files include internal.h, and
// so the public headers, which makes the C compiler check each signature; internal.h names the
// const types that Go cannot spell. A function that is not built yet has a line in unbuilt.c.
//
// # Errors
//
// Each exported function starts with "defer guard(s)", where s is its status, or nil if it has
// none. After that, check, must and failf end the call with an error. The guard stores that error,
// or any other panic, or success; without a status it logs the error. The function then returns
// its named results as they stand. Misuse is an error like any other.
//
// # Objects
//
// C holds a Go object through a [table], one for each opaque type. The pointer is a real C
// address, since some callers are Go programs or tag their pointers. Looking one up takes no lock,
// and fails on NULL and on most deleted objects. Strings that C may keep live in a [cStrings] that
// their owner frees.
//
// # Tensors
//
// Statuses, buffers and tensors are C structs. Tensors share counted memory, and whichever thread
// deletes the last of them runs its deallocator. To hold a caller's tensor, take a reference with
// [share] and end it with C.TF_DeleteTensor, never from a finalizer. [view] lends its memory to the
// engine, [keep] copies it, and [export] goes the other way.
package main

//go:generate sh ../../scripts/list_unbuilt.sh

func main() {}
