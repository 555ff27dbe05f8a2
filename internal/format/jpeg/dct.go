package jpeg

import (
	"math"
)

// The accurate transforms are Loeffler, Ligtenberg and Moschytz's, with factors of 13 fractional bits.
// Every transform keeps 2 more bits between its two passes.
const (
	factorBits = 13
	passBits   = 2
)

// line is a row or column on its way through a transform.
type line = [blockSide]int32

// descale divides by a power of two, rounding to nearest.
func descale(x int32, bits uint) int32 { return (x + 1<<(bits-1)) >> bits }

// rotateEven is the rotation by 3π/8, scaled by √2, that relates coefficients 2 and 6 to samples.
func rotateEven(a, b int32) (int32, int32) {
	shared := (a + b) * 4433
	return shared + a*6270, shared - b*15137
}

// mixOdd relates coefficients 1, 3, 5 and 7 to the differences of mirrored samples. It is its own transpose.
func mixOdd(a, b, c, d int32) (int32, int32, int32, int32) {
	shared := (a + b + c + d) * 9633
	ad, bc, bd, ac := (a+d)*-7373, (b+c)*-20995, shared-(b+d)*16069, shared-(a+c)*3196
	return a*12299 + ad + ac, b*25172 + bc + bd, c*16819 + bc + ac, d*2446 + ad + bd
}

func forward8(v *line) {
	s0, s1, s2, s3 := v[0]+v[7], v[1]+v[6], v[2]+v[5], v[3]+v[4]
	v[1], v[3], v[5], v[7] = mixOdd(v[0]-v[7], v[1]-v[6], v[2]-v[5], v[3]-v[4])
	v[0], v[4] = (s0+s3+s1+s2)<<factorBits, (s0+s3-s1-s2)<<factorBits
	v[2], v[6] = rotateEven(s0-s3, s1-s2)
}

func inverse8(v *line) {
	sum, difference := (v[0]+v[4])<<factorBits, (v[0]-v[4])<<factorBits
	outer, inner := rotateEven(v[2], v[6])
	e0, e1, e2, e3 := sum+outer, difference+inner, difference-inner, sum-outer
	o0, o1, o2, o3 := mixOdd(v[1], v[3], v[5], v[7])
	*v = line{e0 + o0, e1 + o1, e2 + o2, e3 + o3, e3 - o3, e2 - o2, e1 - o1, e0 - o0}
}

// inverse4 gives the sums of pairs of samples.
func inverse4(v *line) {
	mean, even := v[0]<<(factorBits+1), v[2]*15137-v[6]*6270
	outer := v[1]*20995 + v[3]*7373 - v[5]*4926 - v[7]*4176
	inner := v[1]*8697 - v[3]*17799 + v[5]*11893 - v[7]*1730
	v[0], v[1], v[2], v[3] = mean+even+outer, mean-even+inner, mean-even-inner, mean+even-outer
}

// inverse2 gives the sums of fours of samples.
func inverse2(v *line) {
	mean, odd := v[0]<<(factorBits+2), v[1]*29692-v[3]*10426+v[5]*6967-v[7]*5906
	v[0], v[1] = mean+odd, mean-odd
}

// inverseTransform writes a block's samples to rows that lie a stride apart.
type inverseTransform func(dst []byte, stride int, b *block)

// newInverse returns the transform that makes side by side samples of a block.
func newInverse(quantizer *[blockSize]uint16, side int, accurate bool) inverseTransform {
	switch {
	case side == 1:
		return func(dst []byte, _ int, b *block) {
			dst[0] = clampByte(descale(int32(b[0])*int32(quantizer[0]), 3) + 128)
		}
	case side == 2:
		return accurateInverse(quantizer, side, inverse2, 2)
	case side == 4:
		return accurateInverse(quantizer, side, inverse4, 1)
	case accurate:
		return accurateInverse(quantizer, side, inverse8, 0)
	}
	return fastInverse(quantizer)
}

// accurateInverse applies pass, whose results have some extra bits, to the columns and then the rows.
// The result serves one goroutine.
func accurateInverse(quantizer *[blockSize]uint16, side int, pass func(*line), extraBits uint) inverseTransform {
	var rows [blockSide]line
	var column line
	return func(dst []byte, stride int, b *block) {
		for x := range blockSide {
			for y := range column {
				column[y] = int32(b[y*blockSide+x]) * int32(quantizer[y*blockSide+x])
			}
			pass(&column)
			for y, value := range column[:side] {
				rows[y][x] = descale(value, factorBits+extraBits-passBits)
			}
		}
		for y := range side {
			pass(&rows[y])
			for x, value := range rows[y][:side] {
				dst[y*stride+x] = clampByte(descale(value, factorBits+extraBits+passBits+3) + 128)
			}
		}
	}
}

// times multiplies by a factor of 8 fractional bits as 16-bit vector code does, which first shifts x up.
func times(x int16, factor int32) int16 { return int16(int32(x<<2) * factor >> 10) }

// fastPass is Arai, Agui and Nakajima's transform of every column of src, written as a row of dst.
func fastPass(dst, src *block) {
	for i := range blockSide {
		v0, v1, v2, v3, v4, v5, v6, v7 := src[i], src[i+8], src[i+16], src[i+24], src[i+32], src[i+40], src[i+48], src[i+56]
		out := (*[blockSide]int16)(dst[i*blockSide:])
		if v1|v2|v3|v4|v5|v6|v7 == 0 {
			*out = [blockSide]int16{v0, v0, v0, v0, v0, v0, v0, v0}
			continue
		}
		outer := v2 + v6
		inner := times(v2-v6, 362) - outer
		e0, e1, e2, e3 := v0+v4+outer, v0-v4+inner, v0-v4-inner, v0+v4-outer
		near, far := v5-v3, v1-v7
		shared := times(near+far, 473)
		o0 := v1 + v7 + v5 + v3
		o1 := shared + times(near, -413) - near - o0
		o2 := times(v1+v7-v5-v3, 362) - o1
		o3 := shared - times(far, 277) - o2
		*out = [blockSide]int16{e0 + o0, e1 + o1, e2 + o2, e3 + o3, e3 - o3, e2 - o2, e1 - o1, e0 - o0}
	}
}

// fastInverse folds the transform's scale factors, of 14 fractional bits, into the quantizer.
func fastInverse(quantizer *[blockSize]uint16) inverseTransform {
	scales := [blockSide]float64{1}
	for k := 1; k < blockSide; k++ {
		scales[k] = math.Sqrt2 * math.Cos(float64(k)*math.Pi/16)
	}
	var multipliers block
	for i, step := range quantizer {
		scale := int32(math.Round(scales[i/blockSide] * scales[i%blockSide] * (1 << 14)))
		multipliers[i] = int16(descale(int32(step)*scale, 14-passBits))
	}
	return func(dst []byte, stride int, b *block) {
		var samples, transposed block
		for i := range samples {
			samples[i] = b[i] * multipliers[i]
		}
		fastPass(&transposed, &samples)
		fastPass(&samples, &transposed)
		for y := range blockSide {
			out := (*[blockSide]byte)(dst[y*stride:])
			for x, value := range (*[blockSide]int16)(samples[y*blockSide:]) {
				out[x] = clampByte(int32(value)>>(passBits+3) + 128)
			}
		}
	}
}
