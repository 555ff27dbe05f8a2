package cpu

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/cpu"
)

var active = chooseISA(os.Getenv("RUNNEL_ISA"))

func chooseISA(limit string) string {
	all := ISAs()
	if slices.Contains(all, limit) {
		return limit
	}
	return all[len(all)-1]
}

// ISA names the instruction set in use: "portable", "avx2", "avx512" or "neon". It
// is the best that the processor has, unless the environment variable RUNNEL_ISA
// names a lower one.
func ISA() string { return active }

// ISAs lists the instruction sets that this processor can run, from "portable" up.
func ISAs() []string {
	all := []string{"portable"}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		all = append(all, "avx2")
	}
	if runtime.GOARCH == "arm64" {
		all = append(all, "neon")
	}
	return all
}

// SetISA selects one of [ISAs]. It is for tests, and no kernel may be running.
// Weights packed earlier stay valid, and keep the set that they were packed for.
func SetISA(name string) error {
	if !slices.Contains(ISAs(), name) {
		return fmt.Errorf("instruction set %q is not one of this processor's: %v", name, ISAs())
	}
	active = name
	return nil
}
