package exec_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	builder = graphtest.Builder
	value   = graphtest.Value
	attrs   = graphtest.Attrs
)

// run feeds an int32 to a graph, with and without the passes, and returns the result as text.
func run(ctx context.Context, t *testing.T, b *builder, input, output value, feed int32) (string, error) {
	t.Helper()
	var texts []string
	var errs []error
	for _, noOptimize := range []bool{false, true} {
		s, err := session.New(b.Def, session.Options{Env: kernel.NewEnv(nil), NoOptimize: noOptimize})
		if err != nil {
			t.Fatal(err)
		}
		results, err := s.Run(ctx, map[string]*tensor.Tensor{input.Name: tensor.Scalar(feed)}, []string{output.Name}, nil)
		texts, errs = append(texts, fmt.Sprint(results)), append(errs, err)
	}
	if texts[0] != texts[1] || status.CodeOf(errs[0]) != status.CodeOf(errs[1]) {
		t.Errorf("with passes %s, %v; without %s, %v", texts[0], errs[0], texts[1], errs[1])
	}
	return texts[0], errs[0]
}

func expect(t *testing.T, b *builder, input, output value, answers map[int32]int32) {
	t.Helper()
	for feed, answer := range answers {
		want := fmt.Sprint([]*tensor.Tensor{tensor.Scalar(answer)})
		if got, err := run(t.Context(), t, b, input, output, feed); got != want || err != nil {
			t.Errorf("for %d got %s, %v; want %s", feed, got, err, want)
		}
	}
}

// sumLoop is a v1 loop that adds up term(i) for each i below limit.
func sumLoop(b *builder, frame string, parallel int, limit value, term func(i value) value) value {
	enter := func(v value, constant bool) value {
		return b.With("Enter", attrs{"frame_name": frame, "is_constant": constant, "parallel_iterations": parallel}, v)
	}
	zero := b.Op("Sub", limit, limit)
	var merges, exits, trips [2]value
	for v := range merges {
		entered := enter(zero, false)
		merges[v] = b.Op("Merge", entered, entered)
	}
	more := b.Op("LoopCond", b.Op("Less", merges[0], enter(limit, true)))
	for v := range merges {
		sides := b.Multi("Switch", nil, merges[v], more)
		exits[v], trips[v] = b.Op("Exit", sides[0]), b.Op("Identity", sides[1])
	}
	next := [2]value{b.Op("AddV2", trips[0], b.Int(1).After(trips[0])), b.Op("AddV2", trips[1], term(trips[0]))}
	for v := range merges {
		merges[v].Def.Input[1] = b.Op("NextIteration", next[v]).Name
	}
	return exits[1]
}

func itself(i value) value { return i }

func TestNestedLoops(t *testing.T) {
	for _, parallel := range []int{1, 2, 10} {
		b := graphtest.New(t)
		n := b.Input(tensor.Int32)
		total := sumLoop(b, "outer", parallel, n, func(i value) value { return sumLoop(b, "inner", parallel, i, itself) })
		expect(t, b, n, total, map[int32]int32{0: 0, 3: 1, 30: 4060})
	}
}

func TestLoopInABranch(t *testing.T) {
	b := graphtest.New(t)
	n := b.Input(tensor.Int32)
	sides := b.Multi("Switch", nil, n, b.Op("Greater", n, b.Int(3)))
	loop := sumLoop(b, "loop", 10, sides[1], itself)
	merged := b.Multi("Merge", nil, b.Op("Neg", sides[0]), loop)
	expect(t, b, n, merged[0], map[int32]int32{2: -2, 5: 10})
	expect(t, b, n, merged[1], map[int32]int32{2: 0, 5: 1})

	if _, err := run(t.Context(), t, b, n, loop, 2); !errors.Is(err, status.InvalidArgument) || !strings.Contains(err.Error(), "not taken") {
		t.Errorf("fetching from the untaken branch gave %v", err)
	}
}

func TestControlEdgesCarryDeath(t *testing.T) {
	b := graphtest.New(t)
	n := b.Input(tensor.Int32)
	sides := b.Multi("Switch", nil, n, b.Op("Greater", n, b.Int(0)))
	failure := b.Op("Assert", b.Const(tensor.Scalar(false)), n).After(b.Op("Identity", sides[1]))
	afterEither := b.Op("Identity", n).After(b.Op("ControlTrigger").After(failure))
	expect(t, b, n, afterEither, map[int32]int32{-1: -1})
	if _, err := run(t.Context(), t, b, n, afterEither, 1); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("the live assertion gave %v", err)
	}
}

func TestMalformedControlFlow(t *testing.T) {
	b := graphtest.New(t)
	n := b.Input(tensor.Int32)
	inside := b.With("Enter", attrs{"frame_name": "loop"}, n)
	cycle := b.Op("Neg", n)
	cycle.Def.Input[0] = b.Op("Neg", cycle).Name
	for want, output := range map[string]value{
		"inside a loop cannot be fetched": inside,
		"not inside a loop":               b.Op("Exit", n),
		"different loops":                 b.Op("Exit", b.Op("AddV2", inside, b.Op("Neg", n))),
		"must be a scalar":                b.Op("Switch", n, b.Const(tensor.Vector(true, false))),
		"has a cycle":                     cycle,
	} {
		if _, err := run(t.Context(), t, b, n, output, 1); !errors.Is(err, status.InvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestDequeueWaitsForALaterEnqueue(t *testing.T) {
	b := graphtest.New(t)
	n := b.Input(tensor.Int32)
	types := attrs{"component_types": []tensor.DType{tensor.Int32}}
	queue := b.With("FIFOQueueV2", types)
	taken := b.With("QueueDequeueV2", types, queue)
	expect(t, b, n, b.Op("Identity", taken).After(b.Op("QueueEnqueueV2", queue, b.Op("Neg", n))), map[int32]int32{4: -4})

	failing := b.Op("AddV2", taken, b.Op("FloorDiv", n, b.Int(0)))
	if _, err := run(t.Context(), t, b, n, failing, 1); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("an error beside a waiting dequeue gave %v", err)
	}
}

// cancelOnWrite is the stream that a loop prints to, so that the loop is surely running when it is cancelled.
type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(text []byte) (int, error) {
	cancel()
	return len(text), nil
}

func TestCancellingEndlessLoops(t *testing.T) {
	b := graphtest.New(t)
	n := b.Input(tensor.Int32)
	announce := func(b *builder) value { return b.Op("PrintV2", b.Const(tensor.Scalar("running"))) }
	v1 := sumLoop(b, "loop", 10, n, func(i value) value { return b.Op("Identity", i).After(announce(b).After(i)) })
	functional := b.Repeat(n, []value{n}, func(b *builder, _ value, carried []value) []value {
		announce(b)
		return slices.Clone(carried)
	})[0]
	for _, loop := range []value{v1, functional} {
		ctx, stop := context.WithCancel(t.Context())
		env := kernel.NewEnv(nil)
		env.Stderr = cancelOnWrite(stop)
		s, err := session.New(b.Def, session.Options{Env: env})
		if err != nil {
			t.Fatal(err)
		}
		callable, err := s.Prepare(graphtest.Names(n), graphtest.Names(loop), []string{loop.Name})
		if err != nil {
			t.Fatal(err)
		}
		results := make([]*tensor.Tensor, 1)
		if err := callable.Run(ctx, []*tensor.Tensor{tensor.Scalar[int32](1<<31 - 1)}, results); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", loop.Name, err)
		}
		if err := callable.Run(t.Context(), []*tensor.Tensor{tensor.Scalar[int32](3)}, results); err != nil || tensor.Ints(results[0])[0] != 3 {
			t.Errorf("after cancelling, %s gave %v, %v", loop.Name, results, err)
		}
	}
}
