// Command loadbench measures "runnel serve" under load, on Linux. It needs wrk and the benchmark models.
//
//	go run ./internal/serving/loadbench -runnel build/runnel -zoo ZOO [rest] [swaps] [grpc]
//
// It prints its figures, and exits with 1 if one of them misses its target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const (
	connections = 64
	// deadline ends the whole benchmark, with every process that it started.
	deadline = 10 * time.Minute
)

// bench is the settings of a run, and a scratch folder.
type bench struct {
	runnel, zoo, scratch string
	duration             time.Duration
	rounds               int
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.runnel, "runnel", "build/runnel", "the program to measure")
	flag.StringVar(&b.zoo, "zoo", os.Getenv("RUNNEL_ZOO"), "the folder of the benchmark models")
	flag.DurationVar(&b.duration, "duration", 2*time.Second, "the length of one measurement, in whole seconds")
	flag.IntVar(&b.rounds, "rounds", 5, "how many times the sides of a comparison take turns")
	empty := flag.String("empty", "", "be the baseline: serve an empty handler at this address")
	flag.Parse()
	if *empty != "" {
		log.Fatal(http.ListenAndServe(*empty, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}
	if err := b.run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(names []string) (err error) {
	if b.rounds < 1 || b.duration < time.Second {
		return errors.New("a comparison needs at least one round of one second")
	}
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.scratch, err = os.MkdirTemp("", "loadbench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	parts := map[string]func(context.Context) error{"rest": b.restRate, "swaps": b.swaps, "grpc": b.grpcRate}
	if len(names) == 0 {
		names = []string{"rest", "swaps", "grpc"}
	}
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		err = errors.Join(err, parts[name](ctx))
	}
	return err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[(len(values)-1)/2] }

// side is one side of a comparison.
type side struct {
	name      string
	perSecond func() (float64, error)
	// target is the least share of a baseline's rate that the server must reach, or zero for none.
	target float64
}

// compare has the server and its baselines take turns, and judges the median ratio of their rates.
func (b *bench) compare(served side, baselines ...side) (missed error) {
	rates := make([][]float64, 1+len(baselines))
	for range b.rounds {
		for i, s := range append([]side{served}, baselines...) {
			rate, err := s.perSecond()
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			rates[i] = append(rates[i], rate)
		}
	}
	fmt.Printf("%s: %.0f a second\n", served.name, median(rates[0]))
	for i, baseline := range baselines {
		percents := make([]float64, b.rounds)
		for round, rate := range rates[1+i] {
			percents[round] = 100 * rates[0][round] / rate
		}
		fmt.Printf("  %.0f%% of %s, at %.0f a second; by round: %.0f\n", median(percents), baseline.name, median(rates[1+i]), percents)
		if median(percents) < 100*baseline.target {
			missed = errors.Join(missed, fmt.Errorf("%s is below %.0f%% of %s", served.name, 100*baseline.target, baseline.name))
		}
	}
	return missed
}
