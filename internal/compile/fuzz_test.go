package compile_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/exec"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// mutant is a subject's graph with other sizes, attributes, constants or edges.
type mutant struct {
	def     *pb.GraphDef
	request graph.Request
	input   *tensor.Tensor
}

func (m mutant) String() string {
	text := fmt.Sprint("on ", m.input.Shape())
	for _, n := range m.def.Node {
		if value := n.Attr["value"].GetTensor(); value == nil {
			text += fmt.Sprintf("\n\t%s = %s%v %.300v", n.Name, n.Op, n.Input, fmt.Sprint(n.Attr))
		} else if shape := tensor.PartialFromProto(value.TensorShape); shape.Dims.Len() > 8 {
			text += fmt.Sprintf("\n\t%s = %v", n.Name, shape)
		} else {
			t, _ := tensor.FromProto(value)
			text += fmt.Sprintf("\n\t%s = %v", n.Name, t)
		}
	}
	return text
}

func (m mutant) alter(source *mutate.Source) mutant {
	m.def = proto.CloneOf(m.def)
	switch choice := source.IntN(7); {
	case choice > 4:
		m.veil(source)
	case choice < 2:
		renaming := source.Rename(append(mutate.Sizes(m.def), m.input.Shape()...))
		source.RenameGraph(m.def, renaming)
		m.input = source.Renamed(m.input, renaming)
	case choice == 2:
		m.input = source.Resize(m.input, source.Reshape(m.input.Shape()))
	default:
		source.Graph(m.def)
	}
	return m
}

// veiling has an op that passes its input on, but hides its rank or some of its sizes from the compiler.
var veiling = sync.OnceValue(func() *kernel.Registry {
	registry := kernel.NewRegistry()
	for _, family := range ops.Families() {
		family.Register(registry)
	}
	registry.Add(kernel.Op{
		Name: "Relayout",
		Shape: func(s *kernel.Shapes) {
			dims, ranked := s.In(0)
			if hidden := s.Attr.String("layout"); ranked && hidden != "" {
				dims = dims.Clone()
				for axis := range dims {
					if hidden[axis%len(hidden)] == '?' {
						dims[axis] = tensor.Unknown
					}
				}
				s.Set(0, dims...)
			}
		},
		Run: func(c *kernel.Context) error {
			c.Set(0, c.In(0))
			return nil
		},
	})
	return registry
})

// veil puts that op on one edge, as a pass may meet a tensor whose shape depends on the data.
func (m mutant) veil(source *mutate.Source) {
	n := mutate.Pick(source, m.def.Node...)
	g, err := graph.New(m.def)
	if err != nil || len(n.Input) == 0 {
		return
	}
	edge := &n.Input[source.IntN(len(n.Input))]
	dtype, _, err := g.Describe(*edge)
	if err != nil {
		return
	}
	veil := &pb.NodeDef{Name: fmt.Sprint("veil_", len(m.def.Node)), Op: "Relayout", Input: []string{*edge}, Attr: map[string]*pb.AttrValue{
		"T":      {Value: &pb.AttrValue_Type{Type: pb.DataType(dtype)}},
		"layout": {Value: &pb.AttrValue_S{S: []byte(mutate.Pick(source, "", "", "?", "?.", ".?", "...?"))}},
	}}
	m.def.Node, *edge = append(m.def.Node, veil), veil.Name
}

func (m mutant) run(source *mutate.Source, optimize bool) (results []*tensor.Tensor, err, fault error) {
	dims := m.input.Shape().Clone()
	if len(dims) > 0 && !source.OneIn(4) {
		dims[0] = batch
	}
	results = make([]*tensor.Tensor, len(m.request.Fetches))
	err, fault = mutate.Watch(100*time.Millisecond, m.String, func(ctx context.Context) error {
		g, err := graph.New(m.def)
		if err != nil {
			return err
		}
		if dtype, _, err := g.Describe(m.request.Feeds[0]); err != nil || dtype != m.input.DType() {
			return fmt.Errorf("the input has become %v: %w", dtype, err)
		}
		program := &compile.Program{Graph: g, Registry: veiling(), Env: kernel.NewEnv(nil), NoOptimize: !optimize}
		program.Env.Limits[limits.Memory] = mutate.MemoryLimit()
		if err := program.Check(m.request); err != nil {
			return err
		}
		plan, err := program.Compile(ctx, m.request, []compile.Feed{{Shape: tensor.Ranked(dims...), Sample: m.input.Shape()}})
		if err != nil {
			return err
		}
		return exec.NewRunner(plan, program.Env, 2).Run(ctx, []*tensor.Tensor{source.Fence(0, m.input)}, results)
	})
	return results, err, fault
}

// survive runs mutants of the subject. None may have a fault, nor other shapes with the passes than without.
// Values are not compared, since a mutant may be as ill-conditioned as it likes.
func (s *subject) survive(seed uint64, count int) {
	s.t.Helper()
	source := mutate.New(seed, uint64(len(s.Def.Node)))
	source.Tame = true
	sound := []mutant{{s.Def, s.request, s.input(2)[0]}}
	for range count {
		m := mutate.Pick(source, sound...).alter(source)
		got, err, fault := m.run(source, true)
		if fault != nil {
			s.t.Fatalf("%s, with the passes: %v\n%v", cpu.ISA(), fault, m)
		}
		want, plainErr, fault := m.run(source, false)
		if fault != nil {
			s.t.Fatalf("%s, without the passes: %v\n%v", cpu.ISA(), fault, m)
		}
		if err != nil || plainErr != nil {
			continue
		}
		if !slices.EqualFunc(got, want, func(a, b *tensor.Tensor) bool { return a.DType() == b.DType() && a.Shape().Equal(b.Shape()) }) {
			s.t.Fatalf("the passes changed the results from %v to %v\n%v", want, got, m)
		}
		sound = append(sound, m)
	}
}

func FuzzPlans(f *testing.F) {
	for seed := range uint64(10 * *mutate.Effort) {
		f.Add(*mutate.Seed<<32 + seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		newSubject(t, tensor.Shape{batch, 4, 4, 4}, func(b *builder, x value) []value { return randomGraph(b, x, seed) }).survive(seed, 30)
	})
}
