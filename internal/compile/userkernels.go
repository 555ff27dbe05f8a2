package compile

import (
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// hideUserKernels renames each built-in op whose kernel a user has replaced, so that no pass rewrites it.
func (c *compiler) hideUserKernels(main *ir.Graph) {
	main.Walk(func(g *ir.Graph) {
		for _, n := range g.Nodes {
			if n.Kind != ir.Op || n.Fused != nil {
				continue
			}
			if run := c.Registry.Replaced(n.Node); run != nil {
				hidden := *n.Node
				hidden.Op += " (replaced)"
				n.Node, n.Fused = &hidden, userKernel{c.Registry.Lookup(n.Op).Shape, run}
			}
		}
	})
}

// userKernel is an ir.Fused.
type userKernel struct {
	rule kernel.Rule
	run  kernel.Kernel
}

func (k userKernel) Shape(s *kernel.Shapes)          { k.rule(s) }
func (k userKernel) Prepare() (kernel.Impl, error)   { return kernel.Impl{Run: k.run}, nil }
func (userKernel) Flops(_, _ []tensor.Shape) float64 { return 0 }
func (userKernel) String() string                    { return "a user's kernel" }
