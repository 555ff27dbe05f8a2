package limits

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func machineMemory() int {
	var memory struct { // MEMORYSTATUSEX
		length, load uint32
		physical     uint64
		_            [6]uint64
	}
	memory.length = uint32(unsafe.Sizeof(memory))
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := query.Call(uintptr(unsafe.Pointer(&memory))); ok == 0 {
		return unlimited
	}
	return clamp(memory.physical)
}

func addressRoom() int { return unlimited }
