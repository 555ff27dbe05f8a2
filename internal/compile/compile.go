// Package compile turns a graph, for one set of feeds and fetches, into a plan that runs it.
package compile

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Program is a graph with the state that its plans share. It is safe for concurrent use.
type Program struct {
	Graph    *graph.Graph
	Registry *kernel.Registry
	Env      *kernel.Env
	Threads  int
	// NoOptimize skips every pass, so that each node runs as it was written.
	NoOptimize bool
	// Shared says that other programs write the same variables, at any time.
	Shared bool
	// Values makes constants of some placeholders of the main graph, by name. Unlike a Const, one may hold a resource.
	Values map[string]*tensor.Tensor
	// AfterPass, if set, sees the graph after each pass.
	AfterPass func(pass string, g *ir.Graph)

	constants sync.Map // *pb.TensorProto to *kernel.Constant
}

// Feed is what a plan may assume of one fed tensor.
type Feed struct {
	// Shape may hold symbols, which mean the same in every feed.
	Shape tensor.Partial
	// Sample is a shape that was seen. It guides choices, and binds nothing.
	Sample tensor.Shape
}

// passes run in this order. Each leaves a graph that computes the same results.
var passes = []struct {
	name string
	run  func(*compiler, *ir.Graph)
}{
	{"user-kernels", (*compiler).hideUserKernels},
	{"inline", (*compiler).inline},
	{"prune-branches", (*compiler).pruneBranches},
	{"resolve-variables", (*compiler).resolveVariables},
	{"defer-restores", (*compiler).deferRestores},
	{"bind-variables", (*compiler).bindVariables},
	{"simplify", (*compiler).simplify},
	{"batch-norm", (*compiler).expandBatchNorms},
	{"layer-norm", (*compiler).recognizeLayerNorms},
	{"activations", (*compiler).recognizeActivations},
	{"attention", (*compiler).recognizeAttention},
	{"lstm-cell", (*compiler).recognizeLSTMCells},
	{"pack-weights", (*compiler).packWeights},
	{"epilogues", (*compiler).fuseEpilogues},
	{"squeeze-excite", (*compiler).fuseSqueezeExcite},
	{"blocks", (*compiler).fuseBlocks},
	{"embeddings", (*compiler).fuseEmbeddings},
	{"elementwise", (*compiler).fuseElementwise},
	{"copy-reads", (*compiler).copyReads},
	{"count-loops", (*compiler).countLoops},
}

// compiler is the state of one compilation.
type compiler struct {
	*Program
	ctx     context.Context
	symbols ir.Symbols
	nodes   int // built so far
	depth   int // of the loops being analysed

	literalBytes, foldedBytes int // of the constants made so far
}

// Compile returns a plan for a request whose feeds fit the given shapes.
// The plan is valid until the epoch of the program's resources changes.
func (p *Program) Compile(ctx context.Context, request graph.Request, feeds []Feed) (plan *Plan, err error) {
	defer status.Recover(&err)
	c := &compiler{Program: p, ctx: ctx}
	g, err := c.buildMain(request)
	if err != nil {
		return nil, err
	}
	c.assume(g, feeds)
	for _, pass := range passes {
		if p.NoOptimize {
			break
		}
		pass.run(c, g)
		if p.AfterPass != nil {
			p.AfterPass(pass.name, g)
		}
		if err := status.FromContext(c.ctx); err != nil {
			return nil, err
		}
	}
	return c.lower(g, cpu.NewTeam(p.Threads))
}

func (c *compiler) newRun() *kernel.Run { return &kernel.Run{Env: c.Env, Ctx: c.ctx} }

// assume gives the parameters their shapes, in the compiler's own symbols.
func (c *compiler) assume(g *ir.Graph, feeds []Feed) {
	symbols := map[int]int{}
	for i, feed := range feeds {
		dims := feed.Shape.Dims.Clone()
		for axis, size := range dims {
			if size >= 0 {
				continue
			}
			if _, seen := symbols[size]; !seen || !ir.IsSymbol(size) {
				hint := 0
				if axis < len(feed.Sample) {
					hint = feed.Sample[axis]
				}
				symbols[size] = c.symbols.Fresh(hint)
			}
			dims[axis] = symbols[size]
		}
		g.Params[i].Facts[0].Shape = tensor.Partial{Dims: dims, Ranked: feed.Shape.Ranked}
	}
}

// MissingOps returns the ops that a request needs and that Runnel cannot run, sorted.
func (p *Program) MissingOps(request graph.Request) ([]string, error) {
	ops, err := p.Graph.Ops(request)
	return slices.DeleteFunc(ops, func(op string) bool {
		return engineOps[op] != ir.Op || p.Registry.Lookup(op) != nil || unfuse.Has(op)
	}), err
}

// Check returns an error that lists every op that a request needs and Runnel lacks.
func (p *Program) Check(request graph.Request) error {
	missing, err := p.MissingOps(request)
	if err != nil || len(missing) == 0 {
		return err
	}
	return status.Errorf(status.Unimplemented, "the model needs ops that Runnel lacks: %s", strings.Join(missing, ", "))
}
