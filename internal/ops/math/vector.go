package math

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
)

// shortestVector is the length below which a plain loop beats the call of a vector routine.
const shortestVector = 8

// vectorOps lists the float32 ops that have vector routines.
func vectorOps() []kernel.Op {
	const polynomial = 2 // the cost of a vectorised transcendental function
	sum, quotient := vectorLoop(cpu.OpAdd, add), vectorLoop(cpu.OpDiv, divide)
	return []kernel.Op{
		binary("Add", sum),
		binary("AddV2", sum),
		binary("Sub", vectorLoop(cpu.OpSub, subtract)),
		binary("Mul", vectorLoop(cpu.OpMul, multiply)),
		binary("Div", quotient),
		binary("RealDiv", quotient),
		binary("Maximum", vectorLoop(cpu.OpMax, maximum)),
		binary("Minimum", vectorLoop(cpu.OpMin, minimum)),
		binary("SquaredDifference", vectorLoop(cpu.OpSquaredDiff, squaredDifference)),
		{Name: "Pow", Shape: broadcastShape, Run: binaryKernel(costly, powFloat32())},
		unary("Abs", cpu.Abs),
		unary("Neg", cpu.Neg),
		unary("Sqrt", cpu.Sqrt),
		unary("Rsqrt", cpu.Rsqrt),
		unary("Square", func(dst, src []float32) { cpu.Mul(dst, src, src) }),
		unary("Reciprocal", func(dst, src []float32) { cpu.ScalarBinary(cpu.OpDiv, dst, 1, src) }),
		unaryOfCost("Exp", polynomial, cpu.Exp),
		unaryOfCost("Log", polynomial, cpu.Log),
		unaryOfCost("Erf", polynomial, cpu.Erf),
		unaryOfCost("Tanh", polynomial, cpu.Tanh),
		unaryOfCost("Sigmoid", polynomial, cpu.Sigmoid),
	}
}

func vectorLoop(op cpu.BinaryOp, short binaryLoop[float32, float32]) binaryLoop[float32, float32] {
	return func(dst, a, b []float32) {
		switch {
		case len(dst) < shortestVector:
			short(dst, a, b)
		case len(b) == 1:
			cpu.BinaryScalar(op, dst, a, b[0])
		case len(a) == 1:
			cpu.ScalarBinary(op, dst, a[0], b)
		default:
			cpu.Binary(op, dst, a, b)
		}
	}
}

// vectorized returns the vector form of a loop if T is float32, and otherwise the loop.
func vectorized[T any](op cpu.BinaryOp, loop binaryLoop[T, T]) binaryLoop[T, T] {
	if floats, ok := any(loop).(binaryLoop[float32, float32]); ok {
		return any(vectorLoop(op, floats)).(binaryLoop[T, T])
	}
	return loop
}

// ifFloat32 returns the float32 routine if it has the type of the general one, and otherwise that.
func ifFloat32[F, G any](routine G, general F) F {
	if f, ok := any(routine).(F); ok {
		return f
	}
	return general
}

// powFloat32 multiplies out the squares and cubes of norms and of GELU.
func powFloat32() binaryLoop[float32, float32] {
	general := pairwise(func(x, y float32) float32 { return float32(math.Pow(float64(x), float64(y))) })
	return func(dst, a, b []float32) {
		if len(b) > 1 || b[0] != 2 && b[0] != 3 {
			general(dst, a, b)
			return
		}
		cpu.Mul(dst, a, a)
		if b[0] == 3 {
			cpu.Mul(dst, dst, a)
		}
	}
}
