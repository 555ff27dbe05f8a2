//go:build !linux && !darwin && !windows

package limits

import "runtime"

// machineMemory assumes a size where the system is not asked.
func machineMemory() int {
	if runtime.GOARCH == "wasm" {
		return clamp(2 << 30)
	}
	return clamp(16 << 30)
}

func addressRoom() int { return unlimited }
