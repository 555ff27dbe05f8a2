package tensor

import "math"

// Half is the bits of an IEEE 754 binary16 number, the element of a Float16 tensor.
type Half uint16

// BHalf is the upper half of a float32's bits, the element of a BFloat16 tensor.
type BHalf uint16

const (
	halfExponentShift = (127 - 15) << 23 // the difference of the two biases, in float32's place
	halfInfinity      = 0x7c00
	halfQuietNaN      = 0x7e00
	float32Infinity   = 0x7f800000
)

// Float32 converts h exactly.
func (h Half) Float32() float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case magnitude >= halfInfinity:
		return math.Float32frombits(sign | float32Infinity | magnitude<<13)
	case magnitude < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<13 + halfExponentShift))
}

// ToHalf rounds f to the nearest Half, ties to even.
func ToHalf(f float32) Half {
	bits := math.Float32bits(f)
	sign, magnitude := Half(bits>>16&0x8000), bits&0x7fffffff
	switch size := math.Float32frombits(magnitude); {
	case magnitude > float32Infinity:
		return sign | halfQuietNaN
	case size >= 0x1p16:
		return sign | halfInfinity
	case size < 0x1p-14:
		return sign | Half(math.RoundToEven(float64(size)*0x1p24))
	}
	return sign | Half(shiftRoundingToEven(magnitude-halfExponentShift, 13))
}

// Float32 converts h exactly.
func (h BHalf) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

// ToBHalf rounds f to the nearest BHalf, ties to even.
func ToBHalf(f float32) BHalf {
	bits := math.Float32bits(f)
	if bits&0x7fffffff > float32Infinity {
		return BHalf(bits>>16&0x8000 | 0x7fc0)
	}
	return BHalf(shiftRoundingToEven(bits, 16))
}

func shiftRoundingToEven(bits uint32, by uint) uint32 {
	return (bits + 1<<(by-1) - 1 + bits>>by&1) >> by
}

// Widen returns a Float16 or BFloat16 tensor as Float32, and any other as it is.
func Widen(t *Tensor) *Tensor {
	if !t.dtype.IsHalf() {
		return t
	}
	wide := allocate(Float32, t.shape, t.count)
	values := Data[float32](wide)
	if t.dtype == Float16 {
		for i, h := range Data[Half](t) {
			values[i] = h.Float32()
		}
	} else {
		for i, h := range Data[BHalf](t) {
			values[i] = h.Float32()
		}
	}
	return wide
}

// Narrow rounds values into the Float16 or BFloat16 tensor dst.
func Narrow(dst *Tensor, values []float32) {
	halves := Raw[uint16](dst)
	if dst.dtype == Float16 {
		for i, f := range values {
			halves[i] = uint16(ToHalf(f))
		}
		return
	}
	for i, f := range values {
		halves[i] = uint16(ToBHalf(f))
	}
}
