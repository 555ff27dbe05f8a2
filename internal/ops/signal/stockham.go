package signal

import (
	"math"
	"math/cmplx"
)

// stockham is the self-sorting mixed-radix transform of a length with small factors.
type stockham struct {
	radixes []int
	roots   []complex128 // of unity, clockwise
	spare   []complex128
}

// factorize returns the radixes of n, and whether none is above maxRadix.
func factorize(n int) (radixes []int, smooth bool) {
	for ; n%4 == 0; n /= 4 {
		radixes = append(radixes, 4)
	}
	for radix := 2; radix <= maxRadix; radix++ {
		for ; n%radix == 0; n /= radix {
			radixes = append(radixes, radix)
		}
	}
	return radixes, n == 1
}

// unityRoots returns the first count powers of exp(-2πi/n).
func unityRoots(n, count int) []complex128 {
	roots := make([]complex128, count)
	for i := range roots {
		roots[i] = cmplx.Rect(1, -2*math.Pi*float64(i)/float64(n))
	}
	return roots
}

func newStockham(n int) *stockham {
	radixes, _ := factorize(n)
	return &stockham{radixes, unityRoots(n, n), make([]complex128, n)}
}

// forward replaces x by its spectrum. Each stage splits every one of
// stride interleaved sequences into radix shorter ones, in the other buffer.
func (s *stockham) forward(x []complex128) {
	src, dst, stride := x, s.spare, 1
	for _, radix := range s.radixes {
		switch radix {
		case 2:
			s.splitInTwo(dst, src, stride)
		case 4:
			s.splitInFour(dst, src, stride)
		default:
			s.splitOdd(dst, src, stride, radix)
		}
		src, dst, stride = dst, src, stride*radix
	}
	if len(s.radixes)%2 == 1 {
		copy(x, src)
	}
}

// quarterTurn multiplies by -i.
func quarterTurn(z complex128) complex128 { return complex(imag(z), -real(z)) }

func times(z complex128, x float64) complex128 { return complex(real(z)*x, imag(z)*x) }

func (s *stockham) splitInTwo(dst, src []complex128, stride int) {
	part := len(src) / 2
	for at := 0; at < part; at += stride {
		twiddle := s.roots[at]
		for i := at; i < at+stride; i++ {
			a, b := src[i], src[i+part]
			dst[at+i], dst[at+i+stride] = a+b, (a-b)*twiddle
		}
	}
}

func (s *stockham) splitInFour(dst, src []complex128, stride int) {
	part := len(src) / 4
	for at := 0; at < part; at += stride {
		w1, w2, w3 := s.roots[at], s.roots[2*at], s.roots[3*at]
		for i := at; i < at+stride; i++ {
			a, b, c, d, to := src[i], src[i+part], src[i+2*part], src[i+3*part], 3*at+i
			evenSum, evenGap, oddSum, oddGap := a+c, a-c, b+d, quarterTurn(b-d)
			dst[to] = evenSum + oddSum
			dst[to+stride] = (evenGap + oddGap) * w1
			dst[to+2*stride] = (evenSum - oddSum) * w2
			dst[to+3*stride] = (evenGap - oddGap) * w3
		}
	}
}

// splitOdd pairs each term with its mirror image, whose root is the conjugate.
func (s *stockham) splitOdd(dst, src []complex128, stride, radix int) {
	var sums, gaps [maxRadix/2 + 1]complex128
	part, pairs := len(src)/radix, radix/2
	for at := 0; at < part; at += stride {
		for i := at; i < at+stride; i++ {
			total, to := src[i], (radix-1)*at+i
			for j := 1; j <= pairs; j++ {
				a, b := src[i+j*part], src[i+(radix-j)*part]
				sums[j], gaps[j] = a+b, quarterTurn(a-b)
				total += a + b
			}
			dst[to] = total
			for k := 1; k <= pairs; k++ {
				even, odd, angle := src[i], complex128(0), 0
				for j := 1; j <= pairs; j++ {
					if angle += k * part; angle >= len(src) {
						angle -= len(src)
					}
					even, odd = even+times(sums[j], real(s.roots[angle])), odd-times(gaps[j], imag(s.roots[angle]))
				}
				dst[to+k*stride], dst[to+(radix-k)*stride] = (even+odd)*s.roots[k*at], (even-odd)*s.roots[(radix-k)*at]
			}
		}
	}
}
