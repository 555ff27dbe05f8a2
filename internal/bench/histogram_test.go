package bench

import (
	"math"
	"testing"
	"time"
)

func TestQuantiles(t *testing.T) {
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Hour} {
		var halves [2]histogram
		for i := range time.Duration(1000) {
			halves[i%2].add((1000 - i) * unit)
		}
		halves[0].merge(&halves[1])
		for share, want := range map[float64]time.Duration{0.5: 500 * unit, 0.99: 990 * unit, 1: 1000 * unit} {
			if got := halves[0].quantile(share); math.Abs(float64(got-want)) > 0.001*float64(want) {
				t.Errorf("quantile %v is %v, want %v", share, got, want)
			}
		}
	}
}
