//go:build !linux

package tensor

import "runtime"

// physicalMemory assumes a size where asking for it needs more than a system call.
func physicalMemory() uint64 {
	if runtime.GOARCH == "wasm" {
		return 2 << 30
	}
	return 16 << 30
}
