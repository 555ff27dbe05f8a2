package autodiff

import (
	"cmp"

	"github.com/runnel-ml/runnel/internal/limits"
)

// bounds leaves every limit at the process's default. Tests lower them.
var bounds limits.Set

// expansion is where an op lies among the calls that are run op by op. The zero value is outside them all.
// It holds those calls to the limits that they would meet if they were compiled.
type expansion struct {
	depth int
	nodes *int // in the functions that the outermost call has run, with one trip of each loop
}

func (e expansion) deeper() expansion {
	if e.nodes == nil {
		e.nodes = new(int)
	}
	return expansion{e.depth + 1, e.nodes}
}

// admit counts one run of a function.
func (e expansion) admit(p *program) error {
	*e.nodes += p.weight
	return cmp.Or(bounds.Check(limits.CallDepth, e.depth, "the nesting of calls"), checkNodes(*e.nodes))
}

func checkNodes(count int) error {
	return bounds.Check(limits.Nodes, count, "with its calls expanded, the function")
}
