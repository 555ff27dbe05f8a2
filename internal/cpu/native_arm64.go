//go:build !purego

package cpu

import "unsafe"

// The generated assembly fills these tables.
var (
	neonGemm     [gemmKernels]uintptr
	neonWindow   [windowKernels]uintptr
	neonWinograd [winogradKernels]uintptr
	neonMap      [mapKernels]uintptr
	neonRow      [rowKernels]uintptr
)

func nativeISAs() []*isa {
	return []*isa{{"neon", 4, 16, &neonGemm, &neonWindow, &neonWinograd, &neonMap, &neonRow}}
}

// call runs a generated routine. Denormals are not slow here, so flush is ignored.
//
//go:noescape
func call(code uintptr, args unsafe.Pointer, flush bool)

// pause tells the processor that this thread is polling.
func pause()
