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
	flag.DurationVar(&b.duration, "duration", 3*time.Second, "the length of one measurement, in whole seconds")
	flag.IntVar(&b.rounds, "rounds", 3, "how many times the sides of a comparison take turns")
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
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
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

// compare has two sides take turns, and fails if the median ratio of their rates is below the target.
func (b *bench) compare(title string, target float64, served, baseline func() (perSecond float64, err error)) error {
	var ratios []float64
	for range b.rounds {
		base, err := baseline()
		if err != nil {
			return err
		}
		rate, err := served()
		if err != nil {
			return err
		}
		ratios = append(ratios, rate/base)
		fmt.Printf("%s: %.0f against %.0f a second, %.1f%%\n", title, rate, base, 100*rate/base)
	}
	fmt.Printf("%s: median %.1f%%, target %.0f%%\n", title, 100*median(ratios), 100*target)
	if median(ratios) < target {
		return fmt.Errorf("%s: below the target", title)
	}
	return nil
}
