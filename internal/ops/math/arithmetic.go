package math

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func arithmeticOps[T tensor.Number](sum *reducer[T]) []kernel.Op {
	addN := addNKernel(sum.fold)
	return []kernel.Op{
		binary("Add", add[T]),
		binary("AddV2", add[T]),
		binary("Sub", subtract[T]),
		binary("Mul", multiply[T]),
		unary("Neg", func(dst, src []T) {
			for i, x := range src {
				dst[i] = -x
			}
		}),
		unary("Square", func(dst, src []T) { multiply(dst, src, src) }),
		{Name: "AddN", Shape: sameShapes, Run: addN},
		{Name: "AccumulateNV2", Shape: sameShapes, Run: addN},
	}
}

func add[T tensor.Number](dst, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] + b[i&q]
	}
}

func subtract[T tensor.Number](dst, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] - b[i&q]
	}
}

func multiply[T tensor.Number](dst, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] * b[i&q]
	}
}

func divide[T tensor.Number](dst, a, b []T) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] / b[i&q]
	}
}

func squaredDifference[T tensor.Real](dst, a, b []T) {
	subtract(dst, a, b)
	multiply(dst, dst, dst)
}

// joinStrings is Add for strings. Broadcasting repeats each input evenly, which gives the size beforehand.
func joinStrings(c *kernel.Context) error {
	size := 0
	for _, input := range c.Inputs {
		size = tensor.AddDims(size, tensor.MulDims(input.TextBytes(), c.OutShape(0).Len()/max(input.Len(), 1)))
	}
	if err := c.Admit(size); err != nil {
		return err
	}
	return binaryKernel(cheap, concatenate)(c)
}

func concatenate(dst, a, b []string) {
	p, q := masks(len(a), len(b))
	for i := range dst {
		dst[i] = a[i&p] + b[i&q]
	}
}

//go:noinline
func addNKernel[T any](add binaryLoop[T, T]) kernel.Kernel {
	const block = 4096 // stays in the first-level cache while the inputs are added to it
	addRange := func(c *kernel.Context, dst []T, lo, hi int) {
		for ; lo < hi; lo += block {
			end := min(lo+block, hi)
			partial := kernel.In[T](c, 0)[lo:end]
			for i := 1; i < len(c.Inputs); i++ {
				add(dst[lo:end], partial, kernel.In[T](c, i)[lo:end])
				partial = dst[lo:end]
			}
		}
	}
	return func(c *kernel.Context) error {
		if len(c.Inputs) == 1 {
			c.Set(0, c.In(0))
		} else if dst := kernel.Out[T](c, 0); staysSerial(len(dst), len(c.Inputs)) {
			addRange(c, dst, 0, len(dst))
		} else {
			c.Team.For(len(dst), len(c.Inputs), func(lo, hi int) { addRange(c, dst, lo, hi) })
		}
		return nil
	}
}

func addVariants(c *kernel.Context) error {
	sums := kernel.Out[tensor.Object](c, 0)
	copy(sums, kernel.In[tensor.Object](c, 0))
	for _, input := range c.Inputs[1:] {
		for i, term := range tensor.Data[tensor.Object](input) {
			sum, ok := sums[i].(kernel.Summand)
			if !ok || term == nil {
				return status.Invalidf("the variants at index %d are empty, or of a type that has no sum", i)
			}
			var err error
			if sums[i], err = sum.Add(c.Walk(), term); err != nil {
				return err
			}
		}
	}
	return nil
}

// divisionOps lists the integer ops that refuse some second operands.
func divisionOps[T tensor.Integer]() []kernel.Op {
	nonzero := func(op kernel.Op) kernel.Op {
		return guarded(op, "integer division by zero", func(y T) bool { return y == 0 })
	}
	remainder := func(x, y T) T { return x % y }
	return []kernel.Op{
		nonzero(binary("Div", divide[T])),
		nonzero(binary("RealDiv", divide[T])),
		nonzero(binary("TruncateDiv", divide[T])),
		nonzero(binaryFunc("Mod", remainder)),
		nonzero(binaryFunc("TruncateMod", remainder)),
		nonzero(binaryFunc("FloorMod", func(x, y T) T { return towardDivisor(x%y, y) })),
		nonzero(binaryFunc("FloorDiv", func(x, y T) T {
			if x%y != 0 && (x < 0) != (y < 0) {
				return x/y - 1
			}
			return x / y
		})),
		guarded(binaryFunc("Pow", integerPower[T]), "an integer cannot be raised to a negative power", func(y T) bool { return y < 0 }),
	}
}

// guarded makes a binary op fail if it would meet a bad second operand.
//
//go:noinline
func guarded[T any](op kernel.Op, message string, bad func(T) bool) kernel.Op {
	run := op.Run
	op.Run = func(c *kernel.Context) error {
		if c.In(0).Len() > 0 && slices.ContainsFunc(kernel.In[T](c, 1), bad) {
			return status.Invalidf("%s", message)
		}
		return run(c)
	}
	return op
}

// towardDivisor turns the remainder of truncated division into that of floored division.
func towardDivisor[T tensor.Real](remainder, divisor T) T {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}

func integerPower[T tensor.Integer](base, exponent T) T {
	result := T(1)
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 != 0 {
			result *= base
		}
		base *= base
	}
	return result
}

func bitOps[T tensor.Integer]() []kernel.Op {
	width := 8 * T(unsafe.Sizeof(T(0)))
	return []kernel.Op{
		binaryFunc("BitwiseAnd", func(x, y T) T { return x & y }),
		binaryFunc("BitwiseOr", func(x, y T) T { return x | y }),
		binaryFunc("BitwiseXor", func(x, y T) T { return x ^ y }),
		binaryFunc("LeftShift", func(x, y T) T { return x << min(max(y, 0), width-1) }),
		binaryFunc("RightShift", func(x, y T) T { return x >> min(max(y, 0), width-1) }),
		unaryFunc("Invert", func(x T) T { return ^x }),
		unaryFunc("PopulationCount", func(x T) uint8 { return uint8(bits.OnesCount64(uint64(x) << (64 - width))) }),
		unaryFunc("Abs", func(x T) T { return x * sign(x) }),
		unary("Round", func(dst, src []T) { copy(dst, src) }),
	}
}
