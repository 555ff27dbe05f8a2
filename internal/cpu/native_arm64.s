//go:build !purego

#include "textflag.h"

// func call(code uintptr, args unsafe.Pointer, flush bool)
TEXT ·call(SB), NOSPLIT, $0-17
	MOVD code+0(FP), R1
	MOVD args+8(FP), R0
	CALL (R1)
	RET

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	YIELD
	RET
