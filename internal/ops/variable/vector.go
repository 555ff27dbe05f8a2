package variable

import (
	"math"
	"math/cmplx"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// vectors is the arithmetic of which the common optimisers are made, so that
// one formula runs on vector instructions for float32 and in plain Go for the rest.
type vectors[T tensor.Inexact] struct {
	binary func(op cpu.BinaryOp, dst, a, b []T)
	scalar func(op cpu.BinaryOp, dst, a []T, b T)
	axpy   func(dst []T, alpha T, x []T)
	sqrt   func(dst, src []T)
}

func float32Vectors() vectors[float32] {
	return vectors[float32]{cpu.Binary, cpu.BinaryScalar, cpu.Axpy, cpu.Sqrt}
}

func float64Vectors() vectors[float64] { return plainVectors(math.Sqrt) }

func complexVectors[T tensor.Complex]() vectors[T] {
	return plainVectors(func(z T) T { return T(cmplx.Sqrt(complex128(z))) })
}

func plainVectors[T tensor.Inexact](sqrt func(T) T) vectors[T] {
	return vectors[T]{
		binary: func(op cpu.BinaryOp, dst, a, b []T) {
			for i := range dst {
				dst[i] = arithmetic(op, a[i], b[i])
			}
		},
		scalar: func(op cpu.BinaryOp, dst, a []T, b T) {
			for i := range dst {
				dst[i] = arithmetic(op, a[i], b)
			}
		},
		axpy: func(dst []T, alpha T, x []T) {
			for i := range dst {
				dst[i] += alpha * x[i]
			}
		},
		sqrt: func(dst, src []T) {
			for i := range dst {
				dst[i] = sqrt(src[i])
			}
		},
	}
}

func arithmetic[T tensor.Inexact](op cpu.BinaryOp, a, b T) T {
	switch op {
	case cpu.OpAdd:
		return a + b
	case cpu.OpSub:
		return a - b
	case cpu.OpMul:
		return a * b
	}
	return a / b
}
