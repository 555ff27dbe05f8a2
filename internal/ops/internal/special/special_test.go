package special_test

import (
	"math"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/internal/special"
)

func slope(f func(float64) float64, x float64) float64 {
	const h = 1e-3
	return (8*(f(x+h)-f(x-h)) - f(x+2*h) + f(x-2*h)) / (12 * h)
}

// The points lie on both sides of each change of method.
func TestIdentities(t *testing.T) {
	for _, x := range []float64{0.3, 1.9, 2.1, 6.5, 7, 24, 26, 44, 46} {
		for name, sides := range map[string][2]float64{
			"Dawson":      {slope(special.Dawson, x), 1 - 2*x*special.Dawson(x)},
			"Expint":      {slope(special.Expint, x), math.Exp(x) / x},
			"Spence":      {slope(special.Spence, x), math.Log(x) / (1 - x)},
			"Fresnel":     {math.Hypot(slope(special.FresnelCos, x/3), slope(special.FresnelSin, x/3)), 1},
			"Digamma":     {slope(special.Lgamma, 0.25-x), special.Digamma(0.25 - x)},
			"Polygamma":   {slope(special.Digamma, x), special.Polygamma(1, x)},
			"Zeta":        {special.Zeta(3, -100.25) - special.Zeta(3, -99.25), math.Pow(-100.25, -3)},
			"Wronskian":   {special.BesselIe(0, x)*special.BesselKe(1, x) + special.BesselIe(1, x)*special.BesselKe(0, x), 1 / x},
			"IgammaGradA": {slope(func(a float64) float64 { return special.Igamma(a, x) }, 5), special.IgammaGradA(5, x)},
		} {
			if got, want := sides[0], sides[1]; !(math.Abs(got-want) <= 1e-6*math.Abs(want)+1e-11) {
				t.Errorf("%s at %v: %v is not %v", name, x, got, want)
			}
		}
	}
}

func TestExtremeArgumentsDoNotPanic(t *testing.T) {
	values := []float64{math.NaN(), math.Inf(-1), -1e300, -1e15 - 0.5, -2, 0, 5e-324, 1e-300, 0.5, 1, 2, 1e15, 1e300, math.Inf(1)}
	for _, x := range values {
		for _, f := range []func(float64) float64{special.Digamma, special.Dawson, special.Expint, special.FresnelCos, special.Spence, special.Ndtri} {
			if y := f(x); math.IsNaN(x) && !math.IsNaN(y) {
				t.Errorf("NaN gave %v", y)
			}
		}
		for _, y := range values {
			for i, f := range []func(x, y float64) float64{
				special.Zeta, special.Polygamma, special.Igamma, special.Igammac, special.IgammaGradA,
				func(_, y float64) float64 { return special.BesselIe(1, y) + special.BesselKe(1, y) },
				func(x, y float64) float64 { return special.Betainc(x, y, 0.5) },
			} {
				if z := f(x, y); math.IsNaN(y) && x != 1 && !math.IsNaN(z) {
					t.Errorf("function %d of %v and NaN gave %v", i, x, z)
				}
			}
		}
	}
}
