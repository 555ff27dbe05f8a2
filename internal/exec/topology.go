package exec

import (
	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
)

// region is the nodes of one v1 loop, less those of loops inside it, or the nodes outside all loops.
type region struct {
	name     string
	parent   *region
	children map[string]*region
	waits    []int // by node of the region: how many tokens it starts out waiting for
	inputs   int   // how many data inputs its nodes have
	enters   int
	parallel int // the most trips in flight
	exits    []int
}

// maxParallel bounds parallel_iterations, since retiring a trip takes time for each other one in flight.
const maxParallel = 1 << 14

// site is where a step stands in the dataflow graph.
type site struct {
	region   *region
	target   *region // of its outputs
	index    int     // among the region's nodes
	inputs   int     // where its inputs start among the region's
	data     [][]edge
	controls []int
	given    bool           // some input is a parameter or a constant
	key      rendezvous.Key // of a Send or Recv
}

// edge leads to one input of a step.
type edge struct{ step, input int }

// topology is what the scheduler needs to know of a plan, worked out once.
//
// Parameters and constants are not tokens: a step reads them from their slots in any trip of any loop.
type topology struct {
	root     *region
	sites    []site
	producer []int // by slot: the step, or -1
	sources  []int
	fetched  map[int][]int // slot to results
}

func analyse(plan *compile.Plan) (*topology, error) {
	t := &topology{root: new(region), sites: make([]site, len(plan.Steps)), producer: make([]int, len(plan.Constants)), fetched: map[int][]int{}}
	for slot := range t.producer {
		t.producer[slot] = -1
	}
	for i, step := range plan.Steps {
		t.sites[i].data = make([][]edge, len(step.Node.OutTypes))
		if isTransfer(&step) {
			t.sites[i].key = rendezvous.KeyOf(step.Node)
		}
		for j := range step.Node.OutTypes {
			t.producer[step.Output+j] = i
		}
	}
	for i := range plan.Steps {
		if err := t.place(plan, i); err != nil {
			return nil, plan.Steps[i].Node.Blame(err)
		}
	}
	for i, step := range plan.Steps { // back edges are the only ones that place could not check
		for _, slot := range step.Inputs {
			if from := t.producer[slot]; from >= 0 && t.sites[from].target != t.sites[i].region {
				return nil, step.Node.Blame(status.Invalidf("the inputs come from different loops"))
			}
		}
	}
	for i, result := range plan.Results {
		if from := t.producer[result.Slot]; from >= 0 && t.sites[from].target != t.root {
			return nil, plan.Steps[from].Node.Blame(status.Invalidf("a tensor inside a loop cannot be fetched"))
		}
		t.fetched[result.Slot] = append(t.fetched[result.Slot], i)
	}
	return t, nil
}

func (t *topology) place(plan *compile.Plan, i int) error {
	step, s := &plan.Steps[i], &t.sites[i]
	var before []int
	for input, slot := range step.Inputs {
		if from := t.producer[slot]; from >= 0 {
			outputs := &t.sites[from].data[slot-plan.Steps[from].Output]
			*outputs, before = append(*outputs, edge{i, input}), append(before, from)
		}
	}
	s.given = len(before) < len(step.Inputs)
	waits := len(before) + len(step.Control)
	if step.Kind == ir.Merge {
		waits = len(step.Control) // and any one input
	}
	for _, from := range step.Control {
		t.sites[from].controls, before = append(t.sites[from].controls, i), append(before, from)
	}
	for _, from := range before {
		if r := t.sites[from].target; s.region == nil {
			s.region = r
		} else if r != nil && r != s.region {
			return status.Invalidf("the inputs come from different loops")
		}
	}
	if s.region == nil {
		s.region = t.root
	}
	if waits == 0 && (step.Kind != ir.Merge || len(before) < len(step.Inputs)) {
		t.sources = append(t.sources, i)
		if s.region != t.root {
			return status.Invalidf("a loop's Merge must take its first value from an Enter")
		}
	}
	s.index, s.inputs = len(s.region.waits), s.region.inputs
	s.region.waits, s.region.inputs = append(s.region.waits, waits), s.region.inputs+len(step.Inputs)
	return s.cross(step, i)
}

// cross sets the region that a step's outputs go to.
func (s *site) cross(step *compile.Step, i int) error {
	s.target = s.region
	switch step.Kind {
	case ir.Enter:
		name := step.Node.Attr.String("frame_name")
		if s.target = s.region.children[name]; s.target == nil {
			s.target = &region{name: name, parent: s.region, parallel: min(max(step.Node.Attr.Int("parallel_iterations"), 1), maxParallel)}
			if s.region.children == nil {
				s.region.children = map[string]*region{}
			}
			s.region.children[name] = s.target
		}
		s.target.enters++
	case ir.Exit, ir.NextIteration:
		if s.region.parent == nil {
			return status.Invalidf("the node is not inside a loop")
		}
		if step.Kind == ir.Exit {
			s.target, s.region.exits = s.region.parent, append(s.region.exits, i)
		}
	}
	return nil
}
