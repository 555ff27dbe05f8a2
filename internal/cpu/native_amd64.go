//go:build !purego

package cpu

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// The generated assembly fills these tables.
var (
	avx2Gemm, avx512Gemm         [gemmKernels]uintptr
	avx2Window, avx512Window     [windowKernels]uintptr
	avx2Winograd, avx512Winograd [winogradKernels]uintptr
	avx2Map, avx512Map           [mapKernels]uintptr
	avx2Row, avx512Row           [rowKernels]uintptr
)

func nativeISAs() []*isa {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA {
		return nil
	}
	sets := []*isa{{"avx2", 8, 16, &avx2Gemm, &avx2Window, &avx2Winograd, &avx2Map, &avx2Row}}
	if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasBMI2 {
		sets = append(sets, &isa{"avx512", 16, 64, &avx512Gemm, &avx512Window, &avx512Winograd, &avx512Map, &avx512Row})
	}
	return sets
}

// call runs a generated routine. With flush, denormals count as zero meanwhile.
//
//go:noescape
func call(code uintptr, args unsafe.Pointer, flush bool)

// pause tells the processor that this thread is polling.
func pause()
