package cluster_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/tftest"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// mixed is three workers of two CPUs each, some of them real TensorFlow.
type mixed struct {
	*testing.T
	layout clustertest.Cluster
	ours   []replica
	theirs []*tftest.Process
}

func startMirrored(tb testing.TB, c clustertest.Cluster, index, cpus int) *tftest.Process {
	return tftest.StartPython(tb, []string{c.TFConfig("worker", index), fmt.Sprint("CPUS=", cpus)}, "testdata/mirrored.py")
}

func startMixed(t *testing.T, ours ...int) mixed {
	c := workers(t, 3)
	m := mixed{T: t, layout: c}
	for index := range 3 {
		if !slices.Contains(ours, index) {
			m.theirs = append(m.theirs, startMirrored(t, c, index, 2))
		}
	}
	m.ours = joinAs(t, c, cluster.Config{Timeout: time.Minute, StartupTimeout: 2 * time.Minute}, 2, ours...)
	for _, p := range m.theirs {
		p.Expect("ready")
	}
	return m
}

func (m mixed) tell(expression string) {
	for _, p := range m.theirs {
		p.Send(expression)
	}
}

// hear checks that each TensorFlow task's answer holds all the words.
func (m mixed) hear(words ...string) {
	m.Helper()
	for _, p := range m.theirs {
		answer := p.Expect("=>")
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(answer, word) }) {
			m.Errorf("TensorFlow says %q, want %q", answer, words)
		}
	}
}

func digest(tb testing.TB, value any) string {
	tb.Helper()
	t, isTensor := value.(*tf.Tensor)
	if !isTensor {
		var err error
		t, err = tf.NewTensor(value)
		expectNoError(tb, err)
	}
	sum := crc32.NewIEEE()
	_, err := t.WriteContentsTo(sum)
	expectNoError(tb, err)
	return fmt.Sprint(sum.Sum32())
}

// agree runs one collective on all tasks, which must all get want.
func (m mixed) agree(python string, want any, step func(r replica, s *op.Scope) tf.Output) {
	m.Helper()
	m.tell("digest(" + python + ")")
	for _, got := range compute(m, m.ours, step) {
		if digest(m, got) != digest(m, want) {
			m.Errorf("%s: Runnel has the wrong result", python)
		}
	}
	m.hear(digest(m, want))
}

// agreeOnBothCPUs is agree for a group of all six devices. Each step is given its device's rank.
func (m mixed) agreeOnBothCPUs(python string, want any, step func(s *op.Scope, rank int) tf.Output) {
	m.Helper()
	// TensorFlow comes late, so that as leader it has to go by Runnel's description of the instance.
	m.tell("time.sleep(0.02) or on_both_cpus(lambda i: tf.raw_ops." + python + ")")
	together(m, 2*len(m.ours), func(i int) error {
		r := m.ours[i/2]
		s := r.scope().WithDevice(fmt.Sprintf("/job:worker/task:%d/device:CPU:%d", r.Rank(), i%2))
		result := step(s, 2*r.Rank()+i%2)
		if s.Err() != nil {
			return s.Err()
		}
		got, err := result.Tensor()
		if err == nil && digest(m, got) != digest(m, want) {
			m.Errorf("%s: Runnel has the wrong result", python)
		}
		return err
	})
	m.hear(digest(m, want) + " " + digest(m, want))
}

func TestBesideMultiWorkerMirroredStrategy(t *testing.T) {
	for name, ours := range map[string][]int{"as leader": {0}, "as followers": {1, 2}} {
		t.Run(name, func(t *testing.T) {
			clustertest.NoLeaks(t)
			m := startMixed(t, ours...)
			m.checkStrategy()
			m.checkRawOps()
			m.checkSessions()
			m.checkCoordination()
			if ours[0] == 0 {
				m.checkDeath()
			} else {
				m.checkAbort()
			}
		})
	}
}

func (m mixed) checkStrategy() {
	own := func(r replica, s *op.Scope, count int) tf.Output { return op.Const(s, sample(r.Rank(), count)) }
	m.agree("variable(sample(rank, 5000))", sample(0, 5000), func(r replica, s *op.Scope) tf.Output { return r.Broadcast(s, own(r, s, 5000)) })
	for _, count := range []int{1, 16, 47, 48, 49, 100, 5000, 3_000_000} {
		m.agree(fmt.Sprintf("reduce(sample(rank, %d))", count), sumOfSamples(3, count), func(r replica, s *op.Scope) tf.Output {
			return r.Sum(s, own(r, s, count))
		})
	}
	for name, dtype := range map[string]tf.DataType{"float16": tf.Half, "float64": tf.Double, "int32": tf.Int32, "int64": tf.Int64} {
		want := compute(m, m.ours[:1], func(_ replica, s *op.Scope) tf.Output { return op.Cast(s, op.Const(s, sumOfSamples(3, 333)), dtype) })[0]
		m.agree(fmt.Sprintf("reduce(sample(rank, 333, %q))", name), want, func(r replica, s *op.Scope) tf.Output {
			return r.Sum(s, op.Cast(s, own(r, s, 333), dtype))
		})
	}
	m.agree("reduce(tf.constant(3.0 * rank), 'MEAN')", float32(3), func(r replica, s *op.Scope) tf.Output {
		return r.Mean(s, op.Const(s, float32(3*r.Rank())))
	})
	m.agree("gather(sample(rank, 5 + 3 * rank))", slices.Concat(sample(0, 5), sample(1, 8), sample(2, 11)), func(r replica, s *op.Scope) tf.Output {
		return r.Gather(s, own(r, s, 5+3*r.Rank()))
	})
	traced := map[int]*op.Function{}
	for _, r := range m.ours {
		traced[r.Rank()] = op.NewFunction("sum", func(s *op.Scope, in []tf.Output) []tf.Output { return []tf.Output{r.Sum(s, in[0])} })
	}
	for range 3 {
		m.agree("traced_reduce(sample(rank, 70))", sumOfSamples(3, 70), func(r replica, s *op.Scope) tf.Output {
			return traced[r.Rank()].Call(s, own(r, s, 70))[0]
		})
	}
}

func (m mixed) checkRawOps() {
	const keys = "group_size=6, group_key=2, instance_key="
	operands := func(s *op.Scope, instance int) (size, group, key tf.Output) {
		return op.Const(s, int32(6)), op.Const(s, int32(2)), op.Const(s, int32(instance))
	}
	const large = 6_400_000 // enough for two rings
	m.agreeOnBothCPUs(fmt.Sprintf("CollectiveReduceV2(input=sample(i, %d), %s1, ordering_token=[], merge_op='Add', final_op='Id', max_subdivs_per_device=0)", large, keys),
		sumOfSamples(6, large), func(s *op.Scope, rank int) tf.Output {
			size, group, key := operands(s, 1)
			return op.CollectiveReduceV2(s, op.Const(s, sample(rank, large)), size, group, key, nil, "Add", "Id", op.CollectiveReduceV2MaxSubdivsPerDevice(0))
		})
	largest := sample(0, 999)
	for i := range largest {
		for rank := range 6 {
			largest[i] = max(largest[i], sample(rank, 999)[i])
		}
		largest[i] /= 6
	}
	for range 2 { // with the same key
		m.agreeOnBothCPUs("CollectiveReduce(input=sample(i, 999), "+keys+"2, merge_op='Max', final_op='Div', subdiv_offsets=[0, 1, -1, -2])",
			largest, func(s *op.Scope, rank int) tf.Output {
				return op.CollectiveReduce(s, op.Const(s, sample(rank, 999)), 6, 2, 2, "Max", "Div", []int64{0, 1, -1, -2})
			})
	}
	m.agreeOnBothCPUs("CollectiveGather(input=[i, -i], shape=[2], "+keys+"3)", []int32{0, 0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5},
		func(s *op.Scope, rank int) tf.Output {
			return op.CollectiveGather(s, op.Const(s, []int32{int32(rank), int32(-rank)}), 6, 2, 3, tf.MakeShape(2))
		})
	for source := range 6 {
		instance := 10 + source
		m.agreeOnBothCPUs(fmt.Sprintf("CollectiveBcastSendV2(input=sample(i, 9), %[1]s%[2]d) if i == %[3]d else "+
			"tf.raw_ops.CollectiveBcastRecvV2(shape=[9], T='float32', %[1]s%[2]d)", keys, instance, source),
			sample(source, 9), func(s *op.Scope, rank int) tf.Output {
				size, group, key := operands(s, instance)
				if rank == source {
					return op.CollectiveBcastSendV2(s, op.Const(s, sample(rank, 9)), size, group, key)
				}
				return op.CollectiveBcastRecvV2(s, size, group, key, op.Const(s, []int32{9}), tf.Float)
			})
	}
}

// checkSessions runs one graph with a collective on every device, under each task as its master.
func (m mixed) checkSessions() {
	for master := range 3 {
		m.theirs[0].Send(fmt.Sprintf("gather_in_session(%q)", m.layout.Target("worker", master)))
		if got := m.theirs[0].Expect("=>"); got != "[[[0, 1, 2, 3, 4, 5]], [[0, 1, 2, 3, 4, 5]]]" {
			m.Fatalf("with task %d as master: %s", master, got)
		}
	}
}

func (m mixed) checkCoordination() {
	ctx, first := m.Context(), m.ours[0]
	m.tell("service.get_config_key_value('/greetings//go/')")
	expectNoError(m, first.Set(ctx, "greetings/go", []byte("hello")))
	m.hear("hello")
	expectError(m, first.Set(ctx, "greetings/go", nil), runnel.AlreadyExists, "greetings/go")
	m.tell("service.set_config_key_value('greetings/go', 'again')")
	m.hear("error 6", "CoordinationServiceError")
	expectNoError(m, first.Delete(ctx, "greetings"))
	m.theirs[0].Send("service.set_config_key_value('greetings/go', 'back')")
	if value, err := first.Get(ctx, "greetings/go"); err != nil || string(value) != "back" {
		m.Errorf("got %q, %v", value, err)
	}
	m.theirs[0].Expect("=> None")

	pass := func() {
		m.tell("service.wait_at_barrier('gate', 60000)")
		together(m, len(m.ours), func(i int) error { return m.ours[i].Barrier(ctx, "gate") })
		m.hear("None")
	}
	pass()
	// A use that fails counts too, on all tasks.
	m.tell("service.wait_at_barrier('gate', 50)")
	m.hear("error 4", "CoordinationServiceError")
	for _, r := range m.ours {
		expectError(m, r.Barrier(ctx, "gate"), runnel.DeadlineExceeded, fmt.Sprintf("task:%d", r.Rank()))
	}
	pass()
	m.tell("service.get_task_states([('worker', 3)])")
	m.hear("[None, None, None]")
}

// checkDeath has Runnel's leader tell TensorFlow of a task that is killed.
func (m mixed) checkDeath() {
	m.theirs[1].Kill()
	m.theirs = m.theirs[:1]
	_, err := m.ours[0].Get(m.Context(), "never set")
	expectError(m, err, runnel.Unavailable, "/job:worker/replica:0/task:2")
	m.tell("service.get_task_states([('worker', 3)])")
	m.hear("[None, None, UnavailableError")
	m.tell("reduce(sample(rank, 100))")
	m.hear("error 14", "task:2")
}

// checkAbort has TensorFlow's leader pass one Runnel task's error to the other.
func (m mixed) checkAbort() {
	m.ours[0].Abort(errors.New("the disk is full"))
	_, err := m.ours[1].Get(m.Context(), "never set")
	expectError(m, err, runnel.Aborted, "the disk is full")
	expectError(m, m.ours[1].trySum(100), runnel.Aborted, "/job:worker/replica:0/task:1")
	m.tell("reduce(sample(rank, 100))")
	m.hear("error 10", "the disk is full")
}
