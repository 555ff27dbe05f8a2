// Package partitiontest writes random graphs that span devices.
package partitiontest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	builder = graphtest.Builder
	value   = graphtest.Value
	attrs   = graphtest.Attrs
)

// Program is a graph, and a run of it that has one int32 feed and two fetches.
type Program struct {
	Def     *pb.GraphDef
	Request graph.Request
}

// Random returns the program for a seed. Some of its nodes ask for one of devices.
func Random(t *testing.T, seed uint64, devices ...string) Program {
	a, b := &author{Rand: rand.New(rand.NewPCG(seed, 0))}, graphtest.New(t)
	x := b.Input(tensor.Int32)
	v := b.With("VarHandleOp", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked(), "shared_name": fmt.Sprint("random_", seed)})
	reset := b.Op("AssignVariableOp", v, b.Int(1))
	y := a.program(b, b.Op("Identity", x).After(reset), v, 3, true)
	request := graph.Request{Feeds: []string{x.Name}, Fetches: graphtest.Names(y, read(b, v).After(y))}
	a.scatter(b.Def, devices)
	return Program{b.Def, request}
}

// Check compares what run gives for some feeds with what the program does in one piece, with no pass applied.
func (p Program) Check(t *testing.T, run func(feed *tensor.Tensor) []*tensor.Tensor) {
	t.Helper()
	whole, err := session.New(p.Def, session.Options{Env: kernel.NewEnv(nil), NoOptimize: true})
	if err != nil {
		t.Fatal(err)
	}
	for feed := range int32(3) {
		want, err := whole.Run(t.Context(), map[string]*tensor.Tensor{p.Request.Feeds[0]: tensor.Scalar(feed)}, p.Request.Fetches, nil)
		if got := run(tensor.Scalar(feed)); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("for %d the parts give %v, and the whole %v, %v", feed, got, want, err)
		}
	}
}

func read(b *builder, v value) value {
	return b.With("ReadVariableOp", attrs{"dtype": tensor.Int32}, v)
}

// author writes programs that nest every kind of control flow, and whose result depends on the order of their effects.
type author struct {
	*rand.Rand
	loops int
}

// program maps an int32 to another, with the help of a variable. Each effect precedes the result.
func (a *author) program(b *builder, x, v value, depth int, v1 bool) value {
	for range 1 + a.IntN(2) {
		kinds := 6
		if v1 {
			kinds = 8
		}
		if kind := a.IntN(kinds); depth == 0 || kind < 2 {
			x = a.arithmetic(b, x, v)
		} else {
			x = a.construct(kind, b, x, v, depth-1)
		}
	}
	return x
}

// near makes a constant that lies in the same branch or loop as x.
func near(b *builder, x value, n int32) value { return b.Int(n).After(b.Op("Identity", x)) }

func (a *author) arithmetic(b *builder, x, v value) value {
	x = b.Op("FloorMod", b.Op("Mul", x, near(b, x, 3+a.Int32N(50))), near(b, x, 1009))
	if a.IntN(2) == 0 {
		return x
	}
	written := b.Op("AssignAddVariableOp", v, x)
	return b.Op("AddV2", x, read(b, v).After(written))
}

func (a *author) construct(kind int, b *builder, x, v value, depth int) value {
	body := func(b *builder, args []value) []value {
		return []value{a.program(b, args[0], args[1], depth, a.IntN(4) == 0)}
	}
	args, out := []value{x, v}, []tensor.DType{tensor.Int32}
	small := b.Op("FloorMod", x, near(b, x, 3))
	var y value
	switch kind {
	case 2:
		y = b.With("StatefulPartitionedCall", attrs{"f": b.Function(args, body), "Tout": out}, args...)
	case 3:
		y = b.With("If", attrs{"then_branch": b.Function(args, body), "else_branch": b.Function(args, body), "Tout": out}, small, x, v)
	case 4:
		y = b.With("Case", attrs{"branches": []*pb.NameAttrList{b.Function(args, body), b.Function(args, body)}, "Tout": out}, small, x, v)
	case 5:
		y = b.Repeat(small, args, func(b *builder, _ value, carried []value) []value { return append(body(b, carried), carried[1]) })[0]
		y.Def.Input[0] = near(b, x, 0).Name
	case 6:
		return a.cond(b, x, v, b.Op("Equal", small, near(b, x, 0)), depth)
	default:
		return a.loop(b, x, v, small, depth)
	}
	return y
}

func (a *author) cond(b *builder, x, v, predicate value, depth int) value {
	xs, vs := b.Multi("Switch", nil, x, predicate), b.Multi("Switch", nil, v, predicate)
	return b.Op("Merge", a.program(b, xs[0], vs[0], depth, true), a.program(b, xs[1], vs[1], depth, true))
}

func (a *author) loop(b *builder, x, v, trips value, depth int) value {
	a.loops++
	frame, parallel := fmt.Sprint("loop", a.loops), 1+a.IntN(3)
	enter := func(v value, constant bool) value {
		return b.With("Enter", attrs{"frame_name": frame, "is_constant": constant, "parallel_iterations": parallel}, v)
	}
	merge := func(v value) value {
		entered := enter(v, false)
		return b.Op("Merge", entered, entered)
	}
	left, current := merge(trips), merge(x)
	more := b.Op("LoopCond", b.Op("Greater", left, near(b, left, 0)))
	lefts, currents := b.Multi("Switch", nil, left, more), b.Multi("Switch", nil, current, more)
	left.Def.Input[1] = b.Op("NextIteration", b.Op("Sub", lefts[1], near(b, lefts[1], 1))).Name
	inner := enter(v, true).After(b.Op("Identity", x))
	current.Def.Input[1] = b.Op("NextIteration", a.program(b, currents[1], inner, depth, true)).Name
	return b.Op("Exit", currents[0])
}

// scatter asks for a device for some of the nodes.
func (a *author) scatter(def *pb.GraphDef, devices []string) {
	nodes, sparseness := slices.Clone(def.Node), 1+a.IntN(8)
	for _, function := range def.Library.Function {
		nodes = append(nodes, function.NodeDef...)
	}
	for _, n := range nodes {
		if n.Op == "VarHandleOp" || a.IntN(sparseness) == 0 {
			n.Device = devices[a.IntN(len(devices))]
		}
	}
}
