package compile_test

import (
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/exec"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	builder = graphtest.Builder
	value   = graphtest.Value
	attrs   = graphtest.Attrs
)

// batch stands for the size that a plan must not depend on.
const batch = -2

// subject is a graph with one float32 input, compiled for any batch.
type subject struct {
	*builder
	t       *testing.T
	dims    tensor.Shape
	request graph.Request
}

func newSubject(t *testing.T, dims tensor.Shape, build func(b *builder, x value) []value) *subject {
	b := graphtest.New(t)
	x := b.Input(tensor.Float32, dims...)
	return &subject{b, t, dims, graph.Request{Feeds: graphtest.Names(x), Fetches: graphtest.Names(build(b, x)...)}}
}

// compile returns a runner, and the ops of the plan on one line.
func (s *subject) compile(optimize bool, threads int) (*exec.Runner, string) {
	s.t.Helper()
	g, err := graph.New(s.Def)
	if err != nil {
		s.t.Fatal(err)
	}
	var listing string
	program := &compile.Program{Graph: g, Registry: ops.Builtin(), Env: kernel.NewEnv(nil), NoOptimize: !optimize}
	program.AfterPass = func(pass string, g *ir.Graph) {
		if err := g.Verify(); err != nil {
			s.t.Errorf("after %s: %v", pass, err)
		}
		listing = strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(g.String()), "\n", "; ")), " ")
	}
	plan, err := program.Compile(s.t.Context(), s.request, []compile.Feed{{Shape: tensor.Ranked(s.dims...)}})
	if err != nil {
		s.t.Fatal(err)
	}
	return exec.NewRunner(plan, program.Env, threads), listing
}

func (s *subject) input(size int) []*tensor.Tensor {
	dims := s.dims.Clone()
	for axis, d := range dims {
		if d < 0 {
			dims[axis] = size + batch - d
		}
	}
	return []*tensor.Tensor{s.Random(dims...)}
}

// agree demands the same answers or error with and without the passes, for several batch sizes.
func (s *subject) agree(threads int) (listing string) {
	s.t.Helper()
	plain, _ := s.compile(false, 1)
	optimized, listing := s.compile(true, threads)
	for _, size := range []int{1, 3, 0, 2} {
		feeds := s.input(size)
		want, got := make([]*tensor.Tensor, len(s.request.Fetches)), make([]*tensor.Tensor, len(s.request.Fetches))
		wantErr, err := plain.Run(s.t.Context(), feeds, want), optimized.Run(s.t.Context(), feeds, got)
		switch {
		case wantErr != nil && size == 0: // some spellings cannot take an empty batch, and their fused forms can
			continue
		case status.CodeOf(err) != status.CodeOf(wantErr) || status.CodeOf(err) == status.Internal:
			s.t.Fatalf("batch %d: got error %v, want %v\n%s", size, err, wantErr, listing)
		case err != nil:
			return "error: " + status.CodeOf(err).String()
		}
		for i := range want {
			if err := optest.Compare(got[i], want[i], 1e-4, 1e-4); err != nil {
				s.t.Fatalf("batch %d, %s, result %d: %v\n%s", size, cpu.ISA(), i, err, listing)
			}
		}
	}
	return listing
}

// rewrite is a graph and the plan that it must become.
type rewrite struct {
	name  string
	dims  tensor.Shape
	build func(b *builder, x value) value
	plan  string
}

func checkRewrites(t *testing.T, cases []rewrite) {
	best := cpu.ISA()
	defer func() {
		if err := cpu.SetISA(best); err != nil {
			t.Error(err)
		}
	}()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newSubject(t, c.dims, func(b *builder, x value) []value { return []value{c.build(b, x)} })
			for i, isa := range cpu.ISAs() {
				if err := cpu.SetISA(isa); err != nil {
					t.Fatal(err)
				}
				if plan := s.agree(1 + i); plan != c.plan {
					t.Fatalf("plan:\n%s\nwant:\n%s", plan, c.plan)
				}
				s.survive(*mutate.Seed<<8+uint64(i), 5**mutate.Effort)
			}
		})
	}
}

func conv(b *builder, x value, padding string, stride int, filter ...int) value {
	return b.With("Conv2D", attrs{"padding": padding, "strides": []int{1, stride, stride, 1}}, x, b.Weights(filter...))
}

func depthwise(b *builder, x value, channels int) value {
	return b.With("DepthwiseConv2dNative", attrs{"padding": "SAME", "strides": []int{1, 1, 1, 1}}, x, b.Weights(3, 3, channels, 1))
}

func mean(b *builder, x value, axes ...int32) value {
	return b.With("Mean", attrs{"keep_dims": true}, x, b.Ints(axes...))
}

func einsum(b *builder, equation string, x, y value) value {
	return b.With("Einsum", attrs{"equation": equation}, x, y)
}

func dim(b *builder, x value, axis int32) value {
	return b.With("StridedSlice", attrs{"shrink_axis_mask": 1}, b.Op("Shape", x), b.Ints(axis), b.Ints(axis+1), b.Ints(1))
}

func padImage(b *builder, x value) value {
	return b.Op("Pad", x, b.Const(tensor.Of([]int32{0, 0, 1, 2, 0, 1, 0, 0}, 4, 2)))
}
