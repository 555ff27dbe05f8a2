package autodiff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func lower(t *testing.T, limit limits.Limit, value int) {
	bounds[limit] = value
	t.Cleanup(func() { bounds = limits.Set{} })
}

// register adds a function from x to y, both float64.
func (c calc) register(name, y string, nodes ...*pb.NodeDef) {
	arg := func(name string) []*pb.OpDef_ArgDef {
		return []*pb.OpDef_ArgDef{{Name: name, Type: pb.DataType(tensor.Float64)}}
	}
	c.ok(c.context.AddFunction(&pb.FunctionDef{
		Signature: &pb.OpDef{Name: name, InputArg: arg("x"), OutputArg: arg("y")}, NodeDef: nodes, Ret: map[string]string{"y": y},
	}))
}

// tower registers f1, which has no ops, and functions that each call the one below twice.
func (c calc) tower(height int) {
	c.register("f1", "x")
	for level := 2; level <= height; level++ {
		below := fmt.Sprint("f", level-1)
		c.register(fmt.Sprint("f", level), "b:y:0",
			&pb.NodeDef{Name: "a", Op: below, Input: []string{"x"}}, &pb.NodeDef{Name: "b", Op: below, Input: []string{"a:y:0"}})
	}
}

// taped returns c under a tape, and a value that it watches.
func (c calc) taped() (calc, value) {
	tape, x := NewTape(false), c.number(1)
	tape.Watch(x)
	return c.under(tape), x
}

func (c calc) failed(code status.Code, words string) {
	c.Helper()
	if err := c.Err(); status.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		c.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func TestCallsObeyTheCallDepth(t *testing.T) {
	lower(t, limits.CallDepth, 5)
	c, x := newCalc(t, eager.Options{}).taped()
	c.tower(6)
	c.op("f5", x)
	c.Apply("f6", nil, x)
	c.failed(status.InvalidArgument, "call-depth limit of 5")
}

func TestCallsThatDoubleMeetTheNodesLimit(t *testing.T) {
	lower(t, limits.Nodes, 1000)
	c, x := newCalc(t, eager.Options{}).taped()
	c.tower(60)
	c.Apply("f60", nil, x)
	c.failed(status.ResourceExhausted, "nodes limit of 1000")
}

func TestALoopCountsAsOneTrip(t *testing.T) {
	lower(t, limits.Nodes, 50)
	c, x := newCalc(t, eager.Options{}).taped()
	withConstant := func(op string, constant float64) construct.Trace {
		return func(body *construct.Body, args values) (values, error) {
			inner := c.through(body.Builder())
			return values{inner.op(op, args[0], inner.number(constant))}, nil
		}
	}
	count := c.define(tensor.Ranked(), func(c calc, x value) value {
		return construct.While(c.Builder, values{x}, withConstant("Less", 100), withConstant("AddV2", 1))[0]
	})
	c.near("the count", c.op(count, x), c.number(100))
}

func TestAListCannotBeNamedWithoutEnd(t *testing.T) {
	c, x := newCalc(t, eager.Options{}).taped()
	unpack, _ := attrs{"T": tensor.Float64, "num": 50_000}.Encode()
	add, _ := attrs{"T": tensor.Float64, "N": 2}.Encode()
	c.register("f", "sum:sum:0",
		&pb.NodeDef{Name: "parts", Op: "Unpack", Attr: unpack, Input: []string{"x"}},
		&pb.NodeDef{Name: "sum", Op: "AddN", Attr: add, Input: slices.Repeat([]string{"parts:output"}, 1_000_000)})
	c.Apply("f", nil, x)
	c.failed(status.InvalidArgument, "the 2 tensors")
}

func TestABatchOfTangentsIsBounded(t *testing.T) {
	c := newCalc(t, eager.Options{})
	err := NewAccumulator(true).Watch(c.Const(tensor.Of([]float64{}, 0)), c.Const(tensor.Of([]float64{}, 1<<30, 0)))
	if status.CodeOf(err) != status.InvalidArgument {
		t.Errorf("got %v", err)
	}
}

func TestARuleThatPanicsGivesAnError(t *testing.T) {
	broken := func(grad.Builder, *grad.Operation, []grad.Gradient, []bool) []grad.Gradient { panic("broken") }
	c, tape, accumulator := newCalc(t, eager.Options{}), NewTape(false), NewAccumulator(false)
	x := c.number(1)
	tape.Watch(x)
	c.ok(accumulator.Watch(x, x))
	y := c.under(tape).under(accumulator).WithGradient(values{x}, values{x}, broken)
	if _, err := accumulator.Tangent(y[0]); status.CodeOf(err) != status.Internal {
		t.Errorf("forward mode gave %v", err)
	}
	_, _ = tape.Gradient(c.Builder, y, nil, values{x})
	c.failed(status.Internal, "broken")
}
