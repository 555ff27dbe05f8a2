package limits

import "golang.org/x/sys/unix"

func machineMemory() int {
	size, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return unlimited
	}
	return clamp(size)
}

func addressRoom() int { return unlimited }
