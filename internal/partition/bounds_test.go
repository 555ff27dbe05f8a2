package partition_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/partition"
	"github.com/runnel-ml/runnel/internal/partition/partitiontest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// nestedCalls negates x on the ps, within so many calls.
func nestedCalls(b *builder, x value, depth int) value {
	if depth == 0 {
		return on("ps", b.Op("Neg", x))
	}
	return call(b, []value{x}, func(b *builder, args []value) []value { return []value{nestedCalls(b, args[0], depth-1)} })
}

func TestSplitsKeepToTheirLimits(t *testing.T) {
	deep := func(b *builder) value { return nestedCalls(b, b.Int(1), 110) }
	for name, c := range map[string]struct {
		build   func(*builder) value
		limits  limits.Set
		refusal string
	}{
		"deep calls":       {deep, limits.Set{}, "call-depth limit of 100"},
		"a raised depth":   {deep, limits.Set{limits.CallDepth: 110}, ""},
		"fewer nodes":      {deep, limits.Set{limits.CallDepth: 110, limits.Nodes: 200}, "nodes limit of 200"},
		"a very wide Case": {wideCase, limits.Set{limits.Nodes: 100_000}, "nodes limit"},
	} {
		b, cluster := graphtest.New(t), threeTasks()
		y := c.build(b)
		cluster.Limits = c.limits
		_, err := newTasks(t, b.Def, cluster).splitter.Split(t.Context(), fetch(y), "")
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// wideCase is a few kilobytes, whose lowered form has the square of its branches in outputs.
func wideCase(b *builder) value {
	x := b.Int(1)
	branch := b.Function([]value{x}, func(b *builder, args []value) []value { return []value{nestedCalls(b, args[0], 0)} })
	return b.With("Case", attrs{"branches": slices.Repeat([]*pb.NameAttrList{branch}, 5000), "Tout": []tensor.DType{tensor.Int32}}, x, x)
}

func TestASplitWatchesItsContext(t *testing.T) {
	b := graphtest.New(t)
	y := nestedCalls(b, b.Int(1), 2)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newTasks(t, b.Def, threeTasks()).splitter.Split(ctx, fetch(y), ""); !errors.Is(err, status.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestDamagedGraphsSplitOrFailCleanly(t *testing.T) {
	for seed := range uint64(150) {
		program, source := partitiontest.Random(t, seed, "/job:chief", "/job:ps", "/job:worker"), mutate.New(seed, 0)
		for range 1 + source.IntN(2) {
			source.Graph(program.Def)
		}
		g, err := graph.New(program.Def)
		if err != nil {
			continue
		}
		splitter, err := partition.New(g, threeTasks())
		if err != nil {
			t.Fatal(err)
		}
		splitter.Add(program.Def.Node)
		if _, err := splitter.Split(t.Context(), program.Request, ""); errors.Is(err, status.Internal) {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
