package cluster_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/cluster"
	"github.com/runnel-ml/runnel/internal/tftest"
)

// BenchmarkAllReduce sums float32 between two processes of Runnel and between two of TensorFlow, in turns.
// TensorFlow counts with whichever is faster of one ring and two. Each figure is a median of rounds.
func BenchmarkAllReduce(b *testing.B) {
	var ours, theirs []*tftest.Process
	ourCluster, theirCluster := workers(b, 2), workers(b, 2)
	for index := range 2 {
		theirs = append(theirs, startMirrored(b, theirCluster, index, 1))
		ours = append(ours, tftest.StartRole(b, "member", []string{ourCluster.TFConfig("worker", index)}))
	}
	milliseconds := func(b *testing.B, pair []*tftest.Process, line string) (slower float64) {
		for _, p := range pair {
			p.Send(line)
		}
		for _, p := range pair {
			seconds, err := strconv.ParseFloat(p.Expect("=>"), 64)
			expectNoError(b, err)
			slower = max(slower, 1000*seconds)
		}
		return slower
	}
	for i, size := range []struct {
		name         string
		count, times int
	}{{"64MB", 16 << 20, 5}, {"1MB", 256 << 10, 50}, {"scalar", 1, 200}} {
		b.Run(size.name, func(b *testing.B) {
			var runnel, oneRing, twoRings []float64
			round := func() {
				python := "time_reduce(sample(rank, %d), %d, instance_key=%d, max_subdivs_per_device=%d)"
				runnel = append(runnel, milliseconds(b, ours, fmt.Sprint(size.count, size.times)))
				oneRing = append(oneRing, milliseconds(b, theirs, fmt.Sprintf(python, size.count, size.times, 2*i+1, -1)))
				twoRings = append(twoRings, milliseconds(b, theirs, fmt.Sprintf(python, size.count, size.times, 2*i+2, 2)))
			}
			round()
			runnel, oneRing, twoRings = nil, nil, nil
			for b.Loop() {
				round()
			}
			tensorflow := min(median(oneRing), median(twoRings))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(runnel), "runnel-ms")
			b.ReportMetric(tensorflow, "tensorflow-ms")
			b.ReportMetric(median(runnel)/tensorflow, "ratio")
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkLostPeer reports the longest time from a fault until both survivors' sum, barrier and get have all failed.
func BenchmarkLostPeer(b *testing.B) {
	for fault, strike := range faults {
		for role, victim := range roles {
			b.Run(fault+"_"+role, func(b *testing.B) {
				var longest time.Duration
				for b.Loop() {
					replicas, p := withProcess(b, victim, cluster.Config{})
					began := time.Now()
					strike(p)
					suffer(b, replicas, victim)
					longest = max(longest, time.Since(began))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(longest.Seconds(), "seconds")
			})
		}
	}
}
