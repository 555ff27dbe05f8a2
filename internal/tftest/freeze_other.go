//go:build !unix

package tftest

// Freeze skips the test, since this system cannot stop a process where it is.
func (p *Process) Freeze() { p.t.Skip("processes cannot be frozen here") }
