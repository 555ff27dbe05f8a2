package product_test

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/ops/internal/product"
)

func check[T float32 | int64](t *testing.T, batch, m, n, k int) {
	filled := func(count int) []T {
		values := make([]T, count)
		for i := range values {
			values[i] = T(i*7%11 - 5)
		}
		return values
	}
	at := func(o product.Operand[T], matrix, row, col int) T {
		if o.Transposed {
			row, col = col, row
		}
		return o.Data[matrix*o.BatchStride+row*o.Stride+col]
	}
	for flags := range 4 {
		a, b := product.Dense(filled(batch*m*k), m, k, flags&1 != 0), product.Dense(filled(batch*k*n), k, n, flags&2 != 0)
		c := filled(batch * m * n)
		product.Multiply(cpu.NewTeam(2), batch, m, n, k, a, b, c)
		for i, got := range c {
			var want T
			for p := range k {
				want += at(a, i/(m*n), i/n%m, p) * at(b, i/(m*n), p, i%n)
			}
			if got != want {
				t.Fatalf("%T, %d×%d×%d, flags %d: element %d is %v, want %v", got, m, n, k, flags, i, got, want)
			}
		}
	}
}

func TestMultiply(t *testing.T) {
	for _, s := range [][4]int{{1, 1, 1, 1}, {2, 3, 4, 0}, {3, 5, 2, 7}, {2, 3, 600, 70}} {
		check[float32](t, s[0], s[1], s[2], s[3])
		check[int64](t, s[0], s[1], s[2], s[3])
	}
}
