//go:build !linux && !darwin

package cpu

import "testing"

// fenced returns n floats that are followed by guard values.
func fenced(t testing.TB, n int) []float32 {
	s := make([]float32, n+guardFloats)
	guard(t, s[n:])
	return s[:n:n]
}
