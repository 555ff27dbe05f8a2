package random

import (
	"math"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	blockBytes = 16
	// The rough cycles of one group of outputs.
	uniformCost, normalCost = 60, 300
	// truncation is how many standard deviations a truncated normal keeps.
	truncation = 2
)

// filler fills out from a stream, and reports whether it knows out's type.
type filler func(team *cpu.Team, g philox.Generator, out *tensor.Tensor) bool

// plain makes the kernel of a distribution that has no parameters.
func plain(fill filler) func(*kernel.Context, source) error {
	return func(c *kernel.Context, from source) error {
		out := c.Out(0)
		if out.DType().IsHalf() { // drawn as float32
			if err := c.AdmitScratch(out.Len()); err != nil {
				return err
			}
		}
		g, err := from.reserveFor(c, out)
		if err == nil && !fill(c.Team, g, out) {
			return status.Invalidf("this distribution cannot give values of type %v", out.DType())
		}
		return err
	}
}

// groups fills out a block's worth of elements at a time. Each group starts stride blocks after
// the last, whatever it consumes, so that the result does not depend on the number of threads.
func groups[T any](team *cpu.Team, g philox.Generator, out []T, stride uint64, cost int, draw func(philox.Generator) [4]T) {
	size := blockBytes / int(unsafe.Sizeof(out[0]))
	team.For((len(out)+size-1)/size, cost, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			group := draw(g.Skipped(uint64(i) * stride))
			if dst := out[i*size:]; size == len(group) && len(dst) >= len(group) {
				*(*[4]T)(dst) = group
			} else {
				copy(dst, group[:size])
			}
		}
	})
}

// fillFloats fills a tensor of any floating type. The 16-bit ones are rounded from float32.
func fillFloats(team *cpu.Team, g philox.Generator, out *tensor.Tensor, variable bool, cost int,
	single func(philox.Generator) [4]float32, double func(philox.Generator) [4]float64,
) bool {
	stride32, stride64 := uint64(1), uint64(1)
	if variable {
		stride32, stride64 = blocksPerOutput, blocksPerOutput/2
	}
	switch dtype := out.DType(); {
	case dtype == tensor.Float64:
		groups(team, g, tensor.Data[float64](out), stride64, cost, double)
	case dtype == tensor.Float32:
		groups(team, g, tensor.Data[float32](out), stride32, cost, single)
	case dtype.IsHalf():
		wide := make([]float32, out.Len())
		groups(team, g, wide, stride32, cost, single)
		tensor.Narrow(out, wide)
	default:
		return false
	}
	return true
}

func fillUniform(team *cpu.Team, g philox.Generator, out *tensor.Tensor) bool {
	return fillFloats(team, g, out, false, uniformCost, singleUniforms(out.DType()), func(g philox.Generator) [4]float64 {
		first, second := uniformPair(g.Next())
		return [4]float64{first, second}
	})
}

// singleUniforms draws numbers with as many random bits as dtype has in its mantissa.
func singleUniforms(dtype tensor.DType) func(philox.Generator) [4]float32 {
	shift := 0
	switch dtype {
	case tensor.Float16:
		shift = 23 - 10
	case tensor.BFloat16:
		shift = 23 - 7
	}
	return func(g philox.Generator) [4]float32 {
		b := g.Next()
		return [4]float32{philox.Float32(b[0] << shift), philox.Float32(b[1] << shift), philox.Float32(b[2] << shift), philox.Float32(b[3] << shift)}
	}
}

func uniformPair(b philox.Block) (first, second float64) {
	return philox.Float64(b[0], b[1]), philox.Float64(b[2], b[3])
}

// boxMuller turns a uniform number and an angle into two normal numbers.
func boxMuller(u, angle float64) (first, second float64) {
	const smallest = 1e-7
	radius := math.Sqrt(-2 * math.Log(max(u, smallest)))
	sin, cos := math.Sincos(angle)
	return sin * radius, cos * radius
}

func normalPair(b philox.Block) (first, second float64) {
	u, turn := uniformPair(b)
	return boxMuller(u, 2*math.Pi*turn)
}

func singleNormals(g philox.Generator) (normals [4]float32) {
	b := g.Next()
	for i := 0; i < len(b); i += 2 {
		angle := float32(2 * math.Pi * float64(philox.Float32(b[i+1])))
		first, second := boxMuller(float64(philox.Float32(b[i])), float64(angle))
		normals[i], normals[i+1] = float32(first), float32(second)
	}
	return normals
}

func doubleNormals(g philox.Generator) [4]float64 {
	first, second := normalPair(g.Next())
	return [4]float64{first, second}
}

func fillNormal(team *cpu.Team, g philox.Generator, out *tensor.Tensor) bool {
	return fillFloats(team, g, out, false, normalCost, singleNormals, doubleNormals)
}

func fillTruncated(team *cpu.Team, g philox.Generator, out *tensor.Tensor) bool {
	return fillFloats(team, g, out, true, normalCost, truncate(singleNormals, 4), truncate(doubleNormals, 2))
}

// truncate keeps drawing groups of a size until that many numbers are in range.
func truncate[T tensor.Float](normals func(philox.Generator) [4]T, size int) func(philox.Generator) [4]T {
	return func(g philox.Generator) (kept [4]T) {
		for count := 0; count < size; g.Skip(1) {
			group := normals(g)
			for _, x := range group[:size] {
				if -truncation < x && x < truncation && count < size {
					kept[count] = x
					count++
				}
			}
		}
		return kept
	}
}

func fillBits(team *cpu.Team, g philox.Generator, out *tensor.Tensor) bool {
	switch dtype := out.DType(); {
	case dtype.IsInteger() && dtype.Size() == 4:
		groups(team, g, tensor.Raw[uint32](out), 1, uniformCost, func(g philox.Generator) [4]uint32 { return g.Next() })
	case dtype.IsInteger() && dtype.Size() == 8:
		groups(team, g, tensor.Raw[uint64](out), 1, uniformCost, func(g philox.Generator) [4]uint64 {
			b := g.Next()
			return [4]uint64{philox.Join(b[0], b[1]), philox.Join(b[2], b[3])}
		})
	default:
		return false
	}
	return true
}

func boundedShape(s *kernel.Shapes, from source) {
	s.Scalars(from.params, from.params+1)
	requestedShape(s, from)
}

func drawUniformInt(c *kernel.Context, from source) error {
	switch c.OutTypes[0] {
	case tensor.Int32:
		return drawBetween[int32, uint32](c, from)
	case tensor.Int64:
		return drawBetween[int64, uint64](c, from)
	case tensor.Uint32:
		return drawBetween[uint32, uint32](c, from)
	case tensor.Uint64:
		return drawBetween[uint64, uint64](c, from)
	}
	return status.Invalidf("uniform integers cannot have type %v", c.OutTypes[0])
}

func drawBetween[T tensor.Integer, Bits uint32 | uint64](c *kernel.Context, from source) error {
	low, high := kernel.In[T](c, from.params)[0], kernel.In[T](c, from.params+1)[0]
	if low >= high && c.OutShape(0).Len() > 0 {
		return status.Invalidf("minval %d must be below maxval %d", low, high)
	}
	err := plain(fillBits)(c, from)
	values := tensor.Raw[Bits](c.Outputs[0])
	for i, bits := range values {
		values[i] = Bits(low) + bits%Bits(high-low)
	}
	return err
}
