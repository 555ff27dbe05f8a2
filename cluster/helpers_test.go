package cluster_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/tftest"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func TestMain(m *testing.M) {
	clustertest.Main()
	tftest.Role("member", playMember)
	m.Run()
}

// playMember joins the cluster of TF_CONFIG. For each line "COUNT TIMES" it times that many sums of so many floats.
func playMember() error {
	config, err := cluster.ConfigFromEnv()
	if err != nil {
		return err
	}
	r, err := join(context.Background(), config, 1)
	if err != nil {
		return err
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var count, times int
		if _, err := fmt.Sscan(lines.Text(), &count, &times); err != nil {
			return err
		}
		s := r.scope()
		x := op.Const(s, sample(r.Rank(), count))
		r.Sum(s, op.Const(s, float32(0))) // so that all start together
		began := time.Now()
		for range times {
			r.Sum(s, x)
		}
		if s.Err() != nil {
			return s.Err()
		}
		fmt.Println("=>", time.Since(began).Seconds()/float64(times))
	}
	return r.eager.Close()
}

// replica is a member with its context.
type replica struct {
	*cluster.Member
	eager *tf.Context
}

func (r replica) scope() *op.Scope { return op.NewEagerScope(context.Background(), r.eager) }

func join(ctx context.Context, config cluster.Config, cpus int) (r replica, err error) {
	if r.eager, err = tf.NewContext(&tf.ContextOptions{CPUs: cpus}); err == nil {
		r.Member, err = cluster.Join(ctx, r.eager, config)
	}
	return r, err
}

func workers(tb testing.TB, count int) clustertest.Cluster {
	return clustertest.New(tb, strings.Fields(strings.Repeat("worker ", count))...)
}

// joinAs has this process be some of a cluster's workers.
func joinAs(tb testing.TB, c clustertest.Cluster, config cluster.Config, cpus int, indices ...int) []replica {
	tb.Helper()
	replicas := make([]replica, len(indices))
	together(tb, len(indices), func(i int) (err error) {
		config := config
		config.Jobs, config.Job, config.Index = c.Jobs(), "worker", indices[i]
		replicas[i], err = join(tb.Context(), config, cpus)
		return err
	})
	tb.Cleanup(func() {
		for _, r := range replicas {
			expectNoError(tb, r.eager.Close())
		}
	})
	return replicas
}

func joinAll(tb testing.TB, count int, config cluster.Config) []replica {
	indices := make([]int, count)
	for i := range indices {
		indices[i] = i
	}
	return joinAs(tb, workers(tb, count), config, 1, indices...)
}

// outcomes runs some calls at once.
func outcomes(count int, call func(i int) error) []error {
	errs := make([]error, count)
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return errs
}

func together(tb testing.TB, count int, call func(i int) error) {
	tb.Helper()
	expectNoError(tb, errors.Join(outcomes(count, call)...))
}

// compute runs a step on each replica at once, and returns the results.
func compute(tb testing.TB, replicas []replica, step func(r replica, s *op.Scope) tf.Output) []*tf.Tensor {
	tb.Helper()
	results := make([]*tf.Tensor, len(replicas))
	together(tb, len(replicas), func(i int) (err error) {
		s := replicas[i].scope()
		result := step(replicas[i], s)
		if err = s.Err(); err == nil {
			results[i], err = result.Tensor()
		}
		return err
	})
	return results
}

func (r replica) trySum(count int) error {
	s := r.scope()
	r.Sum(s, op.Const(s, make([]float32, count)))
	return s.Err()
}

// sample returns small whole numbers, whose sums are exact in any order. mirrored.py has the same.
func sample(seed, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32((i*7 + seed*13) % 101)
	}
	return values
}

func sumOfSamples(members, count int) []float32 {
	sums := make([]float32, count)
	for rank := range members {
		for i, value := range sample(rank, count) {
			sums[i] += value
		}
	}
	return sums
}

func expectNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func expectError(tb testing.TB, err error, code runnel.Code, words string) {
	tb.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		tb.Errorf("got the error %v, want %v with %q", err, code, words)
	}
}
