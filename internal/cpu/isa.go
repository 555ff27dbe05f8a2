package cpu

import (
	"fmt"
	"os"
	"slices"
)

// An isa is a set of kernels. The tables hold addresses of assembly routines, and
// are nil in the portable set, which runs their Go twins.
type isa struct {
	name  string
	lanes int // floats in a vector
	panel int // columns in a panel of packed weights: the width of a product's tile

	gemmCode     *[gemmKernels]uintptr
	windowCode   *[windowKernels]uintptr
	winogradCode *[winogradKernels]uintptr
	mapCode      *[mapKernels]uintptr
	rowCode      *[rowKernels]uintptr
}

// maxLanes is the longest vector of any set, and a cache line.
const maxLanes = 16

var (
	portable  = &isa{name: "portable", lanes: 4, panel: 4}
	available = append([]*isa{portable}, nativeISAs()...)
	active    = bestISA(os.Getenv("RUNNEL_ISA"))
)

func bestISA(limit string) *isa {
	if i := slices.Index(ISAs(), limit); i >= 0 {
		return available[i]
	}
	return available[len(available)-1]
}

// ISA names the instruction set in use: "portable", "avx2", "avx512" or "neon". It
// is the best that the processor has, unless the environment variable RUNNEL_ISA
// names a lower one.
func ISA() string { return active.name }

// ISAs lists the instruction sets that this processor can run, from "portable" up.
func ISAs() []string {
	names := make([]string, len(available))
	for i, k := range available {
		names[i] = k.name
	}
	return names
}

// SetISA selects one of [ISAs]. It is for tests, and no kernel may be running.
// Weights packed earlier stay valid, and keep the set that they were packed for.
func SetISA(name string) error {
	if !slices.Contains(ISAs(), name) {
		return fmt.Errorf("instruction set %q is not one of this processor's: %v", name, ISAs())
	}
	active = bestISA(name)
	return nil
}

// cycles estimates how long a number of multiply-adds takes in a product.
func (k *isa) cycles(factors ...int) int { return work(factors...) / (2 * k.lanes) }
