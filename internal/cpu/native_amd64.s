//go:build !purego

#include "textflag.h"

#define FLUSH_DENORMALS 0x8040

// func call(code uintptr, args unsafe.Pointer, flush bool)
TEXT ·call(SB), NOSPLIT, $8-17
	MOVQ code+0(FP), AX
	MOVQ args+8(FP), DI
	CMPB flush+16(FP), $0
	JNE  flush
	CALL AX
	VZEROUPPER
	RET

flush:
	VSTMXCSR 0(SP)
	MOVL     0(SP), BX
	ORL      $FLUSH_DENORMALS, BX
	MOVL     BX, 4(SP)
	VLDMXCSR 4(SP)
	CALL     AX
	VZEROUPPER
	VLDMXCSR 0(SP)
	RET

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	PAUSE
	RET
