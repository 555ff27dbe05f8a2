package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const guardFloats = 2 * maxLanes

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

// guard fills s with a NaN, which spoils any result that reads it, and checks at
// the end of the test that nothing overwrote it.
func guard(t testing.TB, s []float32) {
	const pattern = 0x7fc0beef
	for i := range s {
		s[i] = math.Float32frombits(pattern)
	}
	t.Cleanup(func() {
		if slices.ContainsFunc(s, func(x float32) bool { return math.Float32bits(x) != pattern }) {
			t.Error("a guard value was overwritten")
		}
	})
}

// A fixture makes guarded random data for one test.
type fixture struct {
	*testing.T
	*rand.Rand
	team *Team
}

// floats returns n values between -1 and 1.
func (f *fixture) floats(n int) []float32 {
	s := fenced(f.T, guardFloats+n)
	guard(f.T, s[:guardFloats])
	s = s[guardFloats:]
	for i := range s {
		s[i] = 2*f.Float32() - 1
	}
	return s
}

// maybe returns floats or nil.
func (f *fixture) maybe(n int) []float32 {
	if f.IntN(2) == 0 {
		return nil
	}
	return f.floats(n)
}

func (f *fixture) clone(s []float32) []float32 { return append(f.floats(len(s))[:0], s...) }
func (f *fixture) between(lo, hi int) int      { return lo + f.IntN(hi-lo+1) }
func (f *fixture) oneOf(values ...int) int     { return values[f.IntN(len(values))] }

func (f *fixture) activation() Activation {
	kind := ActKind(f.oneOf(0, 1, f.between(2, int(ActGeluTanh))))
	return Activation{Kind: kind, Lo: -0.5, Hi: 0.75, Alpha: 0.2}
}

// epilogue returns a random epilogue for out, whose residual may be out itself.
func (f *fixture) epilogue(channels int, out []float32) Epilogue {
	ep := Epilogue{f.maybe(channels), f.maybe(len(out)), f.activation()}
	if f.IntN(4) == 0 {
		ep.Residual = out
	}
	return ep
}

// near checks that the error is within tolerance of the larger of scale and the value.
func (f *fixture) near(what any, got []float32, want []float64, tolerance, scale float64) {
	f.Helper()
	if len(got) != len(want) {
		f.Fatalf("%+v: %d results, want %d", what, len(got), len(want))
	}
	for i, w := range want {
		if !within(got[i], w, tolerance, scale) {
			f.Fatalf("%+v: element %d of %d is %g, want %g", what, i, len(want), got[i], w)
		}
	}
}

func within(got float32, want, tolerance, scale float64) bool {
	if got == float32(want) || math.IsNaN(float64(got)) && math.IsNaN(want) {
		return true
	}
	return !math.IsInf(want, 0) && math.Abs(float64(got)-want) <= tolerance*max(scale, math.Abs(want))
}

func widen(s []float32) []float64 {
	wide := make([]float64, len(s))
	for i, x := range s {
		wide[i] = float64(x)
	}
	return wide
}

func useISA(t testing.TB, k *isa) {
	before := active
	if err := SetISA(k.name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { active = before })
}

// useCores lets teams be wider than the machine.
func useCores(t testing.TB, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// eachISA runs a test for each instruction set, or only for RUNNEL_ISA if that is set.
func eachISA(t *testing.T, test func(*fixture)) {
	only := os.Getenv("RUNNEL_ISA")
	if only != "" && only != ISA() {
		t.Fatalf("RUNNEL_ISA is %s, but this processor has %s", only, strings.Join(ISAs(), ", "))
	}
	for _, k := range available {
		if only == "" || only == k.name {
			t.Run(k.name, func(t *testing.T) {
				useISA(t, k)
				test(&fixture{T: t, Rand: rand.New(rand.NewPCG(1, 2))})
			})
		}
	}
}

// eachSetting runs a test count times for each instruction set and size of team.
func eachSetting(t *testing.T, count int, test func(*fixture)) {
	useCores(t, 3)
	if testing.Short() {
		count = ceilDiv(count, 4)
	}
	eachISA(t, func(f *fixture) {
		for threads, team := range []*Team{nil, NewTeam(2), NewTeam(3)} {
			f.Run(fmt.Sprint(threads+1, "threads"), func(t *testing.T) {
				for range count {
					test(&fixture{t, f.Rand, team})
				}
			})
		}
	})
}

// activate is the definition of the activations.
func activate(a Activation, x float64) float64 {
	switch a.Kind {
	case ActClamp:
		return min(max(x, float64(a.Lo)), float64(a.Hi))
	case ActLeakyRelu:
		return max(x, 0) + float64(a.Alpha)*min(x, 0)
	case ActSigmoid:
		return 1 / (1 + math.Exp(-x))
	case ActTanh:
		return math.Tanh(x)
	case ActSwish:
		return x / (1 + math.Exp(-x))
	case ActHardSwish:
		return x * min(max(x+3, 0), 6) / 6
	case ActGeluErf:
		return x / 2 * math.Erfc(-x/math.Sqrt2)
	case ActGeluTanh:
		return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	default:
		return x
	}
}

// finished applies a per-channel scale and an epilogue to rows of sums that are stride apart.
func finished(sums []float64, channels, stride int, scale []float32, ep Epilogue) []float64 {
	for i := range sums {
		c := i % stride
		if c >= channels {
			continue
		}
		if scale != nil {
			sums[i] *= float64(scale[c])
		}
		if ep.Bias != nil {
			sums[i] += float64(ep.Bias[c])
		}
		if ep.Residual != nil {
			sums[i] += float64(ep.Residual[i])
		}
		sums[i] = activate(ep.Act, sums[i])
	}
	return sums
}

// typical is the size of a sum of so many products of random values.
func typical(terms int) float64 { return 1 + math.Sqrt(float64(terms)) }
