//go:build purego || !(amd64 || arm64)

package cpu

import "unsafe"

func nativeISAs() []*isa { return nil }

func call(uintptr, unsafe.Pointer, bool) { panic("cpu: this build has no assembly") }

func pause() {}
