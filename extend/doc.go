// Package extend adds ops, file systems and devices to Runnel.
//
// Ops and file systems belong to the process, and devices to an eager context. All may be
// registered at any time, from any goroutine. docs/extending.md has an example of each.
package extend
