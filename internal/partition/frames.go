package partition

import (
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// frame is a v1 loop. Nil stands for all that lies outside loops.
type frame struct {
	name      string
	parent    *frame
	depth     int // how many lie round it
	parallel  int
	condition *node
	clocks    map[*device]*node
}

// findFrames gives each node the frame that its outputs are in.
func (w *work) findFrames() error {
	type frameKey struct {
		parent *frame
		name   string
	}
	frames := map[frameKey]*frame{}
	for _, n := range w.nodes {
		for _, before := range n.predecessors() {
			if !isBackEdge(before, n) && before.frame != nil {
				n.frame = before.frame
			}
		}
		switch {
		case n.is("Enter"):
			key := frameKey{n.frame, n.op.Attr.String("frame_name")}
			if frames[key] == nil {
				frames[key] = &frame{name: key.name, parent: n.frame, parallel: n.op.Attr.Int("parallel_iterations"), clocks: map[*device]*node{}}
				if n.frame != nil {
					frames[key].depth = n.frame.depth + 1
				}
			}
			n.frame = frames[key]
		case n.frame == nil:
		case n.is("Exit"):
			n.frame = n.frame.parent
		case n.is("LoopCond"):
			n.frame.condition = n
		}
	}
	for _, fetch := range w.fetches {
		if fetch.node.frame != nil {
			return fetch.node.op.Blame(status.Invalidf("a tensor inside a loop cannot be fetched"))
		}
	}
	return nil
}

// clock returns a node that runs on a device once in each trip of a loop, or nil outside loops. It is the Merge
// of what TensorFlow calls a control loop: one that follows the real loop's condition and computes nothing.
func (c *cutter) clock(f *frame, on *device) (*node, error) {
	switch {
	case f == nil:
		return nil, nil //nolint:nilnil // nothing need tick outside loops
	case f.clocks[on] != nil:
		return f.clocks[on], nil
	case f.condition == nil:
		return nil, status.Invalidf("the loop %q spans devices, but has no LoopCond", f.name)
	}
	if err := c.checkDepth(f.depth, f.name); err != nil {
		return nil, err
	}
	outer, err := c.clock(f.parent, on)
	if err != nil {
		return nil, err
	}
	l := loopBuilder{site{work: c.work, scope: f.condition.name + "/clock/"}, f.name, f.parallel}
	start := c.constant(l.scope+"start", signal()).after(outer)
	merge := l.merge(start.out(0))
	route := l.route(merge.out(0), f.condition.out(0), 2)
	entered, next := merge.inputs[0].node, l.close(merge, route.out(1))
	for _, n := range []*node{start, entered, merge, route, next} {
		n.device, n.frame = on, f
	}
	f.clocks[on], start.frame = merge, f.parent
	return merge, c.cutInputs(route)
}

// signal is the tensor that is sent where only its arrival matters.
func signal() *tensor.Tensor { return tensor.Vector[float32]() }
