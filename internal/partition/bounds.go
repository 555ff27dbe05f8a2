package partition

import (
	"cmp"
	"context"
	"strconv"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

// meter holds a split to its limits and its deadline. Each call gets its own copy of a function,
// and each device its own of some nodes, so a small graph can ask for an endless one.
type meter struct {
	ctx    context.Context //nolint:containedctx // it lasts for one call
	limits limits.Set

	made       int // nodes
	unreserved int // bytes
}

// count notes a node that has been made. The next check judges it.
func (m *meter) count(n *node) {
	const nodeBytes = 1 << 10
	weight := n.op.Weight()
	m.made, m.unreserved = m.made+weight, m.unreserved+weight*nodeBytes+len(n.name)
}

// check returns an error unless the split may go on.
func (m *meter) check() error {
	bytes := m.unreserved
	m.unreserved = 0
	return cmp.Or(
		m.limits.Check(limits.Nodes, m.made, "split over its devices, the graph"),
		status.FromContext(m.ctx),
		limits.Reserve(bytes),
	)
}

// checkDepth returns an error unless something that lies within depth others may be entered.
func (m *meter) checkDepth(depth int, name string) error {
	if limit := m.limits.Get(limits.CallDepth); depth >= limit {
		return limits.CallDepth.Exceeded(limit, "the nesting of "+strconv.Quote(name))
	}
	return nil
}
