package partition_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/partition"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func fetch(values ...value) graph.Request { return graph.Request{Fetches: graphtest.Names(values...)} }

func colocate(v, with value) value {
	v.Def.Attr["_class"] = &pb.AttrValue{Value: &pb.AttrValue_List{List: &pb.AttrValue_ListValue{S: [][]byte{[]byte("loc:@" + with.Def.Name)}}}}
	return v
}

func TestAResourceStaysWhereTheWholeGraphPutsIt(t *testing.T) {
	b := graphtest.New(t)
	v := variable(b, "v")
	on("ps", b.Op("AssignVariableOp", v, b.Int(1)))
	doubled := colocate(b.Op("AddV2", read(b, v), b.Int(2)), v)
	parts := newTasks(t, b.Def, threeTasks()).split(fetch(doubled))
	if len(parts) != 1 || parts[0].Task != taskOf("ps") || strings.Contains(fmt.Sprint(parts[0].Nodes), "_class") {
		t.Errorf("want all of it on the ps, with no colocation left:\n%s", describe(parts))
	}
}

func TestOnlyWhatMustCrossIsSent(t *testing.T) {
	b := graphtest.New(t)
	x, v := b.Input(tensor.Int32), on("ps", variable(b, "v"))
	weight := on("worker", read(b, v))
	sum := on("worker", b.Op("AddN", weight, weight, x, b.Int(1)))
	sum.After(b.Op("AssignVariableOp", v, x), b.Op("AssignVariableOp", v, b.Int(2)))
	request := fetch(sum)
	request.Feeds = []string{x.Name}
	parts := newTasks(t, b.Def, threeTasks()).split(request)
	if len(parts) != 2 || count(parts, "ps", "_Send") != 2 || count(parts, "worker", "_Send") != 0 {
		t.Errorf("want the ps to send the weight and one signal:\n%s", describe(parts))
	}
}

func TestFunctionsOnOneDeviceStayWhole(t *testing.T) {
	b := graphtest.New(t)
	reader := func(b *builder, args []value) []value { return []value{read(b, args[0])} }
	v := on("ps", variable(b, "v"))
	sum := b.Op("AddV2", on("ps", call(b, []value{v}, reader)), on("worker", call(b, []value{v}, reader)))
	parts := newTasks(t, b.Def, threeTasks()).split(fetch(sum))
	if count(parts, "ps", "StatefulPartitionedCall") != 1 || count(parts, "ps", "ReadVariableOp") != 1 || len(parts[1].Functions) != 1 {
		t.Errorf("want one call whole on the ps, and the other's read:\n%s", describe(parts))
	}
}

func TestAReferenceIsReadAfterItsUsersControlInputs(t *testing.T) {
	b := graphtest.New(t)
	v := on("ps", b.With("VariableV2", attrs{"dtype": tensor.Int32, "shape": tensor.Ranked()}))
	before := on("worker", b.Op("Identity", v).After(b.Op("Assign", v, b.Int(1))))
	after := on("worker", b.Op("Identity", v).After(b.Op("Assign", v, b.Op("AddV2", before, before))))
	cluster := newTasks(t, b.Def, threeTasks())
	got := cluster.run(cluster.split(fetch(before, after)), nil, 2)
	if want := []*tensor.Tensor{tensor.Scalar(int32(1)), tensor.Scalar(int32(2))}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatCannotBePlaced(t *testing.T) {
	for complaint, build := range map[string]func(b *builder) value{
		`no device matches "/job:nobody"`: func(b *builder) value { return on("nobody", b.Int(1)) },
		"is not a device name":            func(b *builder) value { return on("ps/task:x", b.Int(1)) },
		"is colocated with nodes on":      func(b *builder) value { return colocate(on("ps", b.Op("Neg", b.Int(1))), on("worker", b.Int(1))) },
		"resources on both": func(b *builder) value {
			both := b.Multi("IdentityN", nil, on("ps", variable(b, "a")), on("worker", variable(b, "b")))
			return read(b, both[0])
		},
		"cannot recurse": func(b *builder) value {
			v := on("ps", variable(b, "v"))
			called := call(b, []value{v}, func(b *builder, args []value) []value {
				return []value{call(b, args, func(b *builder, args []value) []value { return []value{read(b, args[0])} })}
			})
			b.Def.Library.Function[1].NodeDef[0].Attr["f"] = called.Def.Attr["f"]
			return called
		},
	} {
		b := graphtest.New(t)
		bad := build(b)
		cluster := newTasks(t, b.Def, threeTasks())
		request := fetch(bad)
		for _, n := range b.Def.Node {
			request.Targets = append(request.Targets, n.Name)
		}
		if _, err := cluster.splitter.Split(t.Context(), request, ""); !errors.Is(err, status.InvalidArgument) || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
}

func TestSoftPlacementKeepsTheTask(t *testing.T) {
	b := graphtest.New(t)
	y := on("worker/device:GPU:3", b.Op("Neg", b.Int(1)))
	cluster := threeTasks()
	cluster.Soft = true
	if parts := newTasks(t, b.Def, cluster).split(fetch(y)); count(parts, "worker", "Neg") != 1 {
		t.Errorf("want it on the worker:\n%s", describe(parts))
	}
}

func TestAFunctionSplitsIntoFunctions(t *testing.T) {
	b := graphtest.New(t)
	x := b.Input(tensor.Int32)
	callee := b.Function([]value{x}, func(b *builder, args []value) []value {
		return b.Repeat(b.Int(3), args, func(b *builder, _ value, carried []value) []value {
			return []value{on("ps", b.Op("AddV2", carried[0], carried[0]))}
		})
	})
	cluster := newTasks(t, b.Def, threeTasks())
	parts, err := partition.SplitFunction(t.Context(), cluster.graph, threeTasks(), callee, []string{"/job:ps"}, []string{"/job:worker"})
	if err != nil {
		t.Fatal(err)
	}
	group, ctx := errgroup.WithContext(rendezvous.With(t.Context(), new(rendezvous.Table)))
	var got string
	for _, part := range parts {
		caller := &pb.NodeDef{Name: "call", Op: "component", Input: make([]string, len(part.Feeds))}
		for i := range caller.Input {
			caller.Input[i] = x.Name
		}
		def := &pb.GraphDef{Node: []*pb.NodeDef{x.Def, caller}, Library: &pb.FunctionDefLibrary{Function: append(part.Functions, part.Function("component"))}}
		s, err := session.New(def, session.Options{Env: cluster.envs[part.Task]})
		if err != nil {
			t.Fatal(err)
		}
		group.Go(func() error {
			results, err := s.Run(ctx, map[string]*tensor.Tensor{x.Name: tensor.Scalar(int32(5))}, []string{"call"}[:len(part.Fetches)], []string{"call"})
			if len(results) > 0 {
				got = fmt.Sprint(part.Task, results[0])
			}
			return err
		})
	}
	if err, want := group.Wait(), fmt.Sprint(taskOf("worker"), tensor.Scalar(int32(40))); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
