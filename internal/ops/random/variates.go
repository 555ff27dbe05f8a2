package random

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
)

const (
	// largeMean is where counting events gives way to transformed rejection.
	largeMean = 10
	// maxTries ends a rejection loop that parameters such as NaN would keep going.
	maxTries = 1000
)

func drawGamma(c *kernel.Context, from source) error {
	return drawEach(c, from, oneEach, func(g philox.Generator, n uint64, params [][]float64, set int) float64 {
		return gamma(&variates{stream: g.Skipped(n * blocksPerOutput)}, params[0][set])
	})
}

// gamma is the method of Marsaglia and Tsang (2000).
func gamma(r *variates, alpha float64) float64 {
	if alpha == 1 {
		return -math.Log1p(-r.uniform())
	}
	d := alpha - 1.0/3
	if alpha < 1 {
		d = alpha + 2.0/3
	}
	scale := 1.0 / 3 / math.Sqrt(d)
	for range maxTries {
		x := r.normal()
		root := 1 + scale*x
		if root <= 0 {
			continue
		}
		v, u, square := root*root*root, r.uniform(), x*x
		if u < 1-0.0331*square*square || math.Log(u) < square/2+d*(1-v+math.Log(v)) {
			if alpha < 1 {
				return d * v * math.Pow(r.uniform(), 1/alpha)
			}
			return d * v
		}
	}
	return math.NaN()
}

func drawPoisson(c *kernel.Context, from source) error {
	limit := highest(c.OutTypes[0])
	return drawEach(c, from, oneEach, func(g philox.Generator, n uint64, params [][]float64, set int) float64 {
		r, rate := &variates{stream: g.Skipped(n * blocksPerOutput)}, params[0][set]
		if rate < largeMean {
			return countArrivals(r, rate)
		}
		return poissonByRejection(r, rate, limit)
	})
}

// countArrivals is Knuth's method.
func countArrivals(r *variates, rate float64) (count float64) {
	for product, floor := r.uniform(), math.Exp(-rate); product > floor; product *= r.uniform() {
		count++
	}
	return count
}

// hat is the dominating curve of Hörmann's transformed rejection (1993).
type hat struct{ a, b, center float64 }

// propose returns a candidate, its distance from the edge of the unit interval, and a height.
func (h hat) propose(r *variates) (k, margin, height float64) {
	u := r.uniform() - 0.5
	margin = 0.5 - math.Abs(u)
	return math.Floor((2*h.a/margin+h.b)*u + h.center), margin, r.uniform()
}

// logHeight scales a proposal's height, for comparison with a log probability.
func (h hat) logHeight(margin, height float64) float64 {
	return math.Log(height / (h.a/(margin*margin) + h.b))
}

// squeezeMargin bounds the rectangle in which a proposal is accepted unseen.
const squeezeMargin = 0.07

func poissonByRejection(r *variates, rate, limit float64) float64 {
	if math.IsNaN(rate) {
		return rate
	}
	b := 0.931 + 2.53*math.Sqrt(rate)
	h := hat{a: 0.02483*b - 0.059, b: b, center: rate + 0.43}
	for range maxTries {
		k, margin, height := h.propose(r)
		switch {
		case k > limit:
		case margin >= squeezeMargin && height <= 0.9277-3.6224/(b-2):
			return k
		case k < 0 || margin < 0.013 && height > margin:
		case h.logHeight(margin, height*(1.1239+1.1328/(b-3.4))) <= k*math.Log(rate)-rate-logFactorial(k):
			return k
		}
	}
	return min(rate, limit)
}

func logFactorial(k float64) float64 {
	log, _ := math.Lgamma(k + 1)
	return log
}

func drawBinomial(c *kernel.Context, from source) error {
	const blocksPerCount = 42
	round := rounding(c.InTypes[from.params])
	reserved := func(sets, rows uint64) uint64 { return sets * 50 * (rows + 3) }
	return drawEach(c, from, reserved, func(g philox.Generator, n uint64, params [][]float64, set int) float64 {
		trials, p := params[0][set], params[1][set]
		switch {
		case trials <= 0 || p <= 0:
			return 0
		case p >= 1:
			return trials
		case math.IsNaN(p) || math.IsNaN(trials):
			return math.NaN()
		}
		var rare float64 // the count of the less likely outcome
		if q := min(p, round(1-p)); round(trials*q) >= largeMean {
			rare = binomialByRejection(&variates{stream: g.Skipped(n * blocksPerOutput)}, trials, q)
		} else {
			rare = countSuccesses(&variates{stream: g.Skipped(n * blocksPerCount)}, trials, q)
		}
		if p > 0.5 {
			return trials - rare
		}
		return rare
	})
}

// countSuccesses adds up geometric waiting times until the trials are spent.
func countSuccesses(r *variates, trials, p float64) float64 {
	count, logFailure := -1.0, math.Log1p(-p)
	for spent := 0.0; spent <= trials; count++ {
		spent += math.Ceil(math.Log(r.uniform()) / logFailure)
	}
	return count
}

func binomialByRejection(r *variates, trials, p float64) float64 {
	deviation := math.Sqrt(trials * p * (1 - p))
	b := 1.15 + 2.53*deviation
	h := hat{a: 0.0248*b + 0.01*p - 0.0873, b: b, center: trials*p + 0.5}
	mode, logOdds := math.Floor((trials+1)*p), math.Log(p/(1-p))
	for range maxTries {
		k, margin, height := h.propose(r)
		switch {
		case margin >= squeezeMargin && height <= 0.92-4.2/b:
			return k
		case k < 0 || k > trials:
		case h.logHeight(margin, height*(2.83+5.1/b)*deviation) <=
			(k-mode)*logOdds+logFactorialRatio(mode, k)+logFactorialRatio(trials-mode, trials-k):
			return k
		}
	}
	return mode
}

// logFactorialRatio returns log(a!/b!), without the cancellation of two large logarithms.
func logFactorialRatio(a, b float64) float64 {
	const large = 1e6
	if min(a, b) < large {
		return logFactorial(a) - logFactorial(b)
	}
	return (b+0.5)*math.Log1p((a-b)/b) + (a-b)*(math.Log(a)-1)
}
