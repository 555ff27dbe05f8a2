package session

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	value = graphtest.Value
	attrs = graphtest.Attrs
)

func open(t testing.TB, b *graphtest.Builder) *Session {
	t.Helper()
	s, err := New(b.Def, Options{Env: kernel.NewEnv(nil)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func prepare(t testing.TB, s *Session, feeds, fetches []value, targets ...value) *Callable {
	t.Helper()
	c, err := s.Prepare(graphtest.Names(feeds...), graphtest.Names(fetches...), graphtest.Names(targets...))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func call(t testing.TB, c *Callable, feeds ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	results := make([]*tensor.Tensor, len(c.FetchTypes()))
	if err := c.Run(t.Context(), feeds, results); err != nil {
		t.Error(err)
	}
	return results
}

func TestPlansWidenOnlyWhenShapesVary(t *testing.T) {
	b := graphtest.New(t)
	x, y := b.Input(tensor.Float32, -1, -1), b.Input(tensor.Float32, -1, -1)
	shape := b.Op("Shape", b.Op("AddV2", x, y))
	c := prepare(t, open(t, b), []value{x, y}, []value{shape})
	for i, step := range []struct {
		x, y       tensor.Shape
		want       string
		recompiles bool
	}{
		{tensor.Shape{2, 3}, tensor.Shape{2, 3}, "[2 3]", true},
		{tensor.Shape{7, 3}, tensor.Shape{7, 3}, "[7 3]", false},
		{tensor.Shape{7, 4}, tensor.Shape{7, 4}, "[7 4]", true},
		{tensor.Shape{1, 9}, tensor.Shape{1, 9}, "[1 9]", false},
		{tensor.Shape{1, 9}, tensor.Shape{5, 9}, "[5 9]", true},
		{tensor.Shape{2, 3}, tensor.Shape{1, 3}, "[2 3]", false},
		{tensor.Shape{3}, tensor.Shape{2, 3}, "[2 3]", true},
		{tensor.Shape{4, 1, 1}, tensor.Shape{2, 3}, "[4 2 3]", false},
	} {
		before := c.current.Load()
		got := fmt.Sprint(tensor.Ints(call(t, c, b.Random(step.x...), b.Random(step.y...))[0]))
		if recompiled := c.current.Load() != before; got != step.want || recompiled != step.recompiles {
			t.Errorf("step %d gave %s and recompiled=%t, want %s and %t", i, got, recompiled, step.want, step.recompiles)
		}
	}
}

func TestWritingABoundVariableRecompilesOnce(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32, -1, 1)
	handle := b.With("VarHandleOp", attrs{"dtype": tensor.Float32, "shape": tensor.Ranked(1, 1)})
	product := b.Op("MatMul", x, b.With("ReadVariableOp", attrs{"dtype": tensor.Float32}, handle))
	assignment := b.Op("AssignVariableOp", handle, x)
	s := open(t, b)
	multiply, assign := prepare(t, s, []value{x}, []value{product}), prepare(t, s, []value{x}, nil, assignment)
	one := tensor.Of([]float32{1}, 1, 1)
	if err := multiply.Run(t.Context(), []*tensor.Tensor{one}, make([]*tensor.Tensor, 1)); !errors.Is(err, status.FailedPrecondition) {
		t.Errorf("reading a variable with no value gave %v", err)
	}
	multiply = prepare(t, s, []value{x}, []value{product})
	plans := map[*variant]bool{}
	for _, weight := range []float32{2, 3, 4, 5} {
		feed := tensor.Of([]float32{weight}, 1, 1)
		call(t, assign, feed)
		tensor.Data[float32](feed)[0] = -1 // the variable must hold a copy
		if got := tensor.Data[float32](call(t, multiply, one)[0])[0]; got != weight {
			t.Errorf("got %v after assigning %v", got, weight)
		}
		plans[multiply.current.Load()] = true
	}
	if len(plans) != 2 {
		t.Errorf("compiled %d plans, want one bound and one not", len(plans))
	}
}

func TestAReadKeepsItsValueAcrossAnUpdate(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32, 1)
	handle := b.With("VarHandleOp", attrs{"dtype": tensor.Float32, "shape": tensor.Ranked(1)})
	read := func() value { return b.With("ReadVariableOp", attrs{"dtype": tensor.Float32}, handle) }
	start, before := b.Op("AssignVariableOp", handle, x), read()
	after := b.Op("Identity", x).After(b.Op("AssignAddVariableOp", handle, x).After(before))
	sum := b.Op("Sub", read().After(after), before)
	s := open(t, b)
	call(t, prepare(t, s, []value{x}, nil, start), tensor.Vector[float32](10))
	step := prepare(t, s, []value{x}, []value{before, sum})
	for _, want := range []string{"[float32[1]{10} float32[1]{2}]", "[float32[1]{12} float32[1]{2}]"} {
		if got := fmt.Sprint(call(t, step, tensor.Vector[float32](2))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestResultsBelongToTheCaller(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32, -1)
	doubled := b.Op("AddV2", x, x)
	fetches := []value{x, b.Const(tensor.Vector[float32](5, 6)), doubled, doubled, b.Op("Reshape", doubled, b.Ints(1, -1))}
	c := prepare(t, open(t, b), []value{x}, fetches)
	feed := tensor.Vector[float32](1, 2)
	first := call(t, c, feed)
	want := fmt.Sprint(first)
	for i, result := range call(t, c, feed) {
		if fmt.Sprint(result) != fmt.Sprint(first[i]) {
			t.Errorf("clearing an earlier result changed result %d to %v", i, result)
		}
		clear(tensor.Data[float32](result))
	}
	if got := fmt.Sprint(call(t, c, feed)); got != want || fmt.Sprint(first) != want {
		t.Errorf("got %s and %v, want %s", got, first, want)
	}
}

func TestConcurrentCallersWithVaryingShapes(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32, -1, -1, 2)
	sums := b.Op("Sum", b.Op("Relu", b.Op("BatchMatMulV2", x, b.Const(tensor.Of([]float32{1, 2}, 2, 1)))), b.Ints(0, 1, 2))
	c := prepare(t, open(t, b), []value{x}, []value{sums})
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for size := range 20 {
				feed := tensor.Zeros(tensor.Float32, tensor.Shape{size, caller, 2})
				for i := range feed.Len() {
					tensor.Data[float32](feed)[i] = 1
				}
				if got, want := call(t, c, feed)[0], tensor.Scalar(float32(3*size*caller)); fmt.Sprint(got) != fmt.Sprint(want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		})
	}
	callers.Wait()
}

func TestAWarmRunAllocatesOnlyItsResult(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32, -1, 16)
	y := x
	for range 10 {
		y = b.Op("Relu", b.Op("BiasAdd", b.Op("MatMul", y, b.Weights(16, 16)), b.Weights(16)))
	}
	c := prepare(t, open(t, b), []value{x}, []value{y})
	feeds, results := []*tensor.Tensor{b.Random(2, 16)}, make([]*tensor.Tensor, 1)
	const headerShapeAndData = 3
	if allocations := testing.AllocsPerRun(20, func() { _ = c.Run(t.Context(), feeds, results) }); allocations > headerShapeAndData {
		t.Errorf("a run makes %v allocations", allocations)
	}
}

func TestBadRequests(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32)
	y := b.Op("Neg", x)
	b.Def.Node = append(b.Def.Node,
		&pb.NodeDef{Name: "first", Op: "Bogus", Input: []string{y.Name}},
		&pb.NodeDef{Name: "second", Op: "TPUCompilationResult", Input: []string{"^first"}})
	recursive := b.Function([]value{x}, func(_ *graphtest.Builder, args []value) []value { return args })
	b.Def.Library.Function[0].NodeDef = []*pb.NodeDef{{Name: "again", Op: recursive.Name, Input: []string{b.Def.Library.Function[0].Signature.InputArg[0].Name}}}
	b.Def.Library.Function[0].ControlRet = map[string]string{"again": "again"}
	endless := b.With("PartitionedCall", attrs{"f": recursive, "Tout": []tensor.DType{tensor.Float32}}, x)
	s := open(t, b)
	fed := map[string]*tensor.Tensor{x.Name: tensor.Scalar[float32](1)}
	for _, c := range []struct {
		feeds map[string]*tensor.Tensor
		fetch string
		code  status.Code
		text  string
	}{
		{fed, "nowhere", status.NotFound, `no node "nowhere"`},
		{fed, y.Def.Name + ":1", status.InvalidArgument, "has 1 outputs"},
		{nil, y.Name, status.InvalidArgument, "must be fed"},
		{map[string]*tensor.Tensor{x.Name: tensor.Scalar("1")}, y.Name, status.InvalidArgument, "has type string, expected float32"},
		{fed, "second", status.Unimplemented, "Bogus, TPUCompilationResult"},
		{fed, endless.Name, status.InvalidArgument, "cannot recurse"},
	} {
		if _, err := s.Run(t.Context(), c.feeds, []string{c.fetch}, nil); !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("fetching %s gave %.300v, want %v with %q", c.fetch, err, c.code, c.text)
		}
	}
}

// BenchmarkCompile shows that compiling grows linearly with the graph, be it a chain or a fan.
func BenchmarkCompile(b *testing.B) {
	for _, form := range []string{"chain", "fan"} {
		for _, size := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(form, "/", size), func(b *testing.B) {
				g := graphtest.New(b)
				x := g.Input(tensor.Float32, -1)
				ends := []value{x}
				for i := range size {
					if op := []string{"Sin", "Relu", "Neg"}[i%3]; form == "chain" {
						ends[0] = g.Op(op, ends[0])
					} else {
						ends = append(ends, g.Op(op, x))
					}
				}
				sum := g.Op("AddN", ends...)
				for b.Loop() {
					call(b, prepare(b, open(b, g), []value{x}, []value{sum}), g.Random(4))
				}
			})
		}
	}
}
