package construct

import (
	"strconv"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
)

// bounds leaves every limit at the process's default. Tests lower them.
var bounds limits.Set

// expansion is one call whose function has been made into a body, to infer shapes or gradients.
// Each call gets a body of its own, so a few functions can ask for endlessly many. Nil is no call.
type expansion struct {
	function *Function
	caller   *expansion
	depth    int
	nodes    *atomic.Int64 // in all the bodies that the outermost call has led to
}

// enter returns the expansion of a call from e.
func (e *expansion) enter(f *Function) (*expansion, error) {
	if e == nil {
		return &expansion{function: f, depth: 1, nodes: new(atomic.Int64)}, nil
	}
	for outer := e; outer != nil; outer = outer.caller {
		if outer.function == f {
			return nil, status.Invalidf("it calls itself")
		}
	}
	return &expansion{f, e, e.depth + 1, e.nodes}, bounds.Check(limits.CallDepth, e.depth+1, "the nesting of "+strconv.Quote(f.Name()))
}

// count adds one of the body's nodes, or its signature.
func (e *expansion) count(n *opdef.Node) error {
	return bounds.Check(limits.Nodes, int(e.nodes.Add(int64(n.Weight()))), "with its calls expanded, the function")
}
