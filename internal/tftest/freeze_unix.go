//go:build unix

package tftest

import "syscall"

// Freeze stops the process where it is, with its connections open.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
}
