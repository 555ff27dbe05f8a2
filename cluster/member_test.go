package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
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

func TestCollectives(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		t.Run(fmt.Sprint(size, " members"), func(t *testing.T) {
			clustertest.NoLeaks(t)
			replicas := joinAll(t, size, cluster.Config{})
			expect := func(what string, want any, step func(r replica, s *op.Scope) tf.Output) {
				t.Helper()
				for rank, got := range compute(t, replicas, step) {
					if !reflect.DeepEqual(got.Value(), want) {
						t.Errorf("%s is wrong on member %d: %.100s", what, rank, fmt.Sprint(got.Value()))
					}
				}
			}
			for _, count := range []int{0, 1, 17, 32, 80, 100_001} {
				expect(fmt.Sprint("the sum of ", count), sumOfSamples(size, count), func(r replica, s *op.Scope) tf.Output {
					return r.Sum(s, op.Const(s, sample(r.Rank(), count)))
				})
				expect(fmt.Sprint("the broadcast of ", count), sample(0, count), func(r replica, s *op.Scope) tf.Output {
					return r.Broadcast(s, op.Const(s, sample(r.Rank(), count)))
				})
			}
			expect("the mean", int64(size-1), func(r replica, s *op.Scope) tf.Output { return r.Mean(s, op.Const(s, int64(2*r.Rank()))) })
			expect("the broadcast of bools", []bool{true, false}, func(r replica, s *op.Scope) tf.Output {
				return r.Broadcast(s, op.Const(s, []bool{r.Rank() == 0, r.Rank() > 0}))
			})
			expect("bfloat16", slices.Repeat([]float32{float32(size)}, size), func(r replica, s *op.Scope) tf.Output {
				x := op.Cast(s, op.Const(s, []float32{float32(r.Rank() + 1)}), tf.Bfloat16)
				return op.Cast(s, r.Gather(s, r.Sum(s, r.Broadcast(s, x))), tf.Float)
			})
			rows := [][]int32{}
			for rank := range size {
				rows = append(rows, slices.Repeat([][]int32{{int32(rank), int32(rank)}}, rank)...)
			}
			expect("the gather of unequal parts", rows, func(r replica, s *op.Scope) tf.Output {
				return r.Gather(s, op.Fill(s, op.Const(s, []int32{int32(r.Rank()), 2}), op.Const(s, int32(r.Rank()))))
			})
		})
	}
}

func TestRanksStartWithTheChief(t *testing.T) {
	c := clustertest.New(t, "worker", "ps", "chief", "evaluator")
	jobs, ranks, sizes := []string{"chief", "worker", "evaluator"}, make([]int, 3), make([]int, 3)
	replicas := make([]replica, 3)
	together(t, 3, func(i int) (err error) {
		if replicas[i], err = join(t.Context(), cluster.Config{Jobs: c.Jobs(), Job: jobs[i]}, 1); err == nil {
			t.Cleanup(func() { expectNoError(t, replicas[i].eager.Close()) })
			ranks[i], sizes[i] = replicas[i].Rank(), replicas[i].Size()
		}
		return err
	})
	if !slices.Equal(ranks, []int{0, 1, 0}) || !slices.Equal(sizes, []int{2, 2, 1}) {
		t.Errorf("%v have the ranks %v of %v", jobs, ranks, sizes)
	}
	_, err := cluster.Join(t.Context(), replicas[2].eager, cluster.Config{Jobs: c.Jobs(), Job: "evaluator"})
	expectError(t, err, runnel.FailedPrecondition, "joined a cluster before")
}

func TestMembersThatDisagreeAllFail(t *testing.T) {
	clustertest.NoLeaks(t)
	replicas := joinAll(t, 3, cluster.Config{})
	for _, err := range outcomes(3, func(i int) error { return replicas[i].trySum(100 + i/2) }) {
		expectError(t, err, runnel.InvalidArgument, "[101]")
	}
	expectError(t, replicas[0].trySum(1), runnel.InvalidArgument, "aborted its collectives")
}

func TestACollectiveThatALivePeerNeverJoins(t *testing.T) {
	for role, present := range map[string]int{"leader": 0, "follower": 1} {
		for _, first := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, first of its group: %v", role, first), func(t *testing.T) {
				clustertest.NoLeaks(t)
				c, replicas := workers(t, 2), make([]replica, 2)
				together(t, 2, func(i int) error {
					timeout := map[int]time.Duration{present: time.Second}[i]
					replicas[i] = joinAs(t, c, cluster.Config{Timeout: timeout}, 1, i)[0]
					return nil
				})
				if !first {
					compute(t, replicas, func(r replica, s *op.Scope) tf.Output {
						one := op.Const(s, int32(1))
						return op.CollectiveReduceV2(s, one, op.Const(s, int32(2)), one, one, nil, "Add", "Id", op.CollectiveReduceV2TimeoutSeconds(60))
					})
				}
				expectError(t, replicas[present].trySum(100), runnel.DeadlineExceeded, fmt.Sprintf("/job:worker/replica:0/task:%d", 1-present))
			})
		}
	}
}

// withProcess joins a cluster of three whose task victim is another process, and has all sum once.
func withProcess(tb testing.TB, victim int, config cluster.Config) ([]replica, *tftest.Process) {
	c := workers(tb, 3)
	p := tftest.StartRole(tb, "member", []string{c.TFConfig("worker", victim)})
	replicas := joinAs(tb, c, config, 1, (victim+1)%3, (victim+2)%3)
	p.Send("1 0")
	compute(tb, replicas, func(r replica, s *op.Scope) tf.Output { return r.Sum(s, op.Const(s, float32(0))) })
	p.Expect("=>")
	return replicas, p
}

var (
	faults = map[string]func(*tftest.Process){"killed": (*tftest.Process).Kill, "frozen": (*tftest.Process).Freeze}
	roles  = map[string]int{"leader": 0, "follower": 2}
	waits  = map[string]func(replica) error{
		"sum":     func(r replica) error { return r.trySum(1000) },
		"barrier": func(r replica) error { return r.Barrier(context.Background(), "gate") },
		"get": func(r replica) error {
			_, err := r.Get(context.Background(), "never set")
			return err
		},
	}
)

// suffer has every survivor wait in every way at once, and checks that each wait ends in an error that names the victim.
func suffer(tb testing.TB, replicas []replica, victim int) {
	var calls []func() error
	for _, r := range replicas {
		for name, wait := range waits {
			calls = append(calls, func() error { return fmt.Errorf("%s on member %d: %w", name, r.Rank(), wait(r)) })
		}
	}
	for _, err := range outcomes(len(calls), func(i int) error { return calls[i]() }) {
		if name := fmt.Sprintf("/job:worker/replica:0/task:%d", victim); !strings.Contains(err.Error(), name) {
			tb.Errorf("%s is not named in: %v", name, err)
		}
	}
}

func TestALostPeerIsNamed(t *testing.T) {
	clustertest.NoLeaks(t)
	var cases sync.WaitGroup // they only wait, and so need not take turns
	for fault, strike := range faults {
		for role, victim := range roles {
			cases.Go(func() {
				t.Run(fault+" "+role, func(t *testing.T) {
					replicas, p := withProcess(t, victim, cluster.Config{PeerTimeout: 3 * time.Second})
					strike(p)
					suffer(t, replicas, victim)
				})
			})
		}
	}
	cases.Wait()
}

func TestJoinGivesUp(t *testing.T) {
	clustertest.NoLeaks(t)
	c := workers(t, 2)
	for index, code := range []runnel.Code{runnel.DeadlineExceeded, runnel.Unavailable} {
		_, err := join(t.Context(), cluster.Config{Jobs: c.Jobs(), Job: "worker", Index: index, StartupTimeout: 200 * time.Millisecond}, 1)
		expectError(t, err, code, fmt.Sprintf("task:%d", 1-index))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	_, err := join(ctx, cluster.Config{Jobs: c.Jobs(), Job: "worker"}, 1)
	expectError(t, err, runnel.Canceled, "")
}

func TestLeavingIsNoFailure(t *testing.T) {
	clustertest.NoLeaks(t)
	replicas := joinAll(t, 3, cluster.Config{PeerTimeout: 4 * time.Second})
	expectNoError(t, replicas[2].eager.Close())
	// That is long enough for the leader to find the port closed, if it still looked.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := replicas[1].Get(ctx, "never set")
	expectError(t, err, runnel.DeadlineExceeded, "never set")
}

func TestTheLeaderMayCloseRightAfterABarrier(t *testing.T) {
	for range 10 {
		replicas := joinAll(t, 3, cluster.Config{})
		together(t, 3, func(i int) error {
			return errors.Join(replicas[i].trySum(100_000), replicas[i].Barrier(t.Context(), "end"), replicas[i].eager.Close())
		})
	}
}
