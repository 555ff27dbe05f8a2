package eager

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxSpecialized bounds the sets of resources for which one call gets a plan of its own.
const maxSpecialized = 4

// call is the kernel of a function call, branch or loop: a graph of that one node, compiled.
//
// The resources among its inputs are compiled in as constants, so that the variables which it only
// reads are bound and packed. A call that meets many different resources is fed them instead.
type call struct {
	context *Context
	node    *opdef.Node
	library *pb.FunctionDefLibrary

	mu          sync.Mutex
	specialized []*callPlan
	general     *callPlan
}

type callPlan struct {
	*session.Callable
	resources []tensor.Object // by input; nil where it is fed
	// The session watches the epoch of its own resources. These are the others' that it may bind.
	owners []*kernel.Resources
	epochs uint64
}

func (k *prepared) prepareCall() error {
	k.callees = map[string]*pb.FunctionDef{}
	if err := k.context.reach(k.callees, k.node.Op, k.node.Attr.Given()); err != nil {
		return k.node.Blame(err)
	}
	k.callInto(slices.Collect(maps.Values(k.callees)))
	return nil
}

func (k *prepared) callInto(functions []*pb.FunctionDef) {
	library := &pb.FunctionDefLibrary{Function: functions}
	k.impl = kernel.Impl{Shape: kernel.UnknownOutputs, Run: (&call{context: k.context, node: k.node, library: library}).run}
}

func (c *call) run(frame *kernel.Context) error {
	plan, err := c.planFor(frame.Inputs)
	if err != nil {
		return err
	}
	feeds := make([]*tensor.Tensor, 0, len(plan.FeedTypes()))
	for i, input := range frame.Inputs {
		if plan.resources[i] == nil {
			feeds = append(feeds, input)
		}
	}
	return plan.Run(frame.Ctx, feeds, frame.Outputs)
}

func (c *call) planFor(inputs []*tensor.Tensor) (plan *callPlan, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.specialized, func(p *callPlan) bool { return p.fits(inputs) })
	switch {
	case i >= 0 && c.specialized[i].epochs == c.specialized[i].sumEpochs():
		return c.specialized[i], nil
	case i >= 0:
		c.specialized = slices.Delete(c.specialized, i, i+1)
	case len(c.specialized) == maxSpecialized:
		if c.general == nil {
			c.general, err = c.newPlan(inputs, false)
		}
		return c.general, err
	}
	if plan, err = c.newPlan(inputs, true); err == nil {
		c.specialized = append(c.specialized, plan)
	}
	return plan, err
}

func (p *callPlan) fits(inputs []*tensor.Tensor) bool {
	for i, resource := range p.resources {
		if resource != nil && resource != resourceOf(inputs[i]) {
			return false
		}
	}
	return true
}

func (p *callPlan) sumEpochs() (sum uint64) {
	for _, owner := range p.owners {
		sum += owner.Epoch()
	}
	return sum
}

func (c *call) newPlan(inputs []*tensor.Tensor, specialize bool) (*callPlan, error) {
	plan := &callPlan{resources: make([]tensor.Object, len(inputs))}
	options := session.Options{Env: c.context.env, Threads: c.context.threads, Shared: c.context.shared, Values: map[string]*tensor.Tensor{}}
	node := &pb.NodeDef{Name: c.node.Name, Op: c.node.Op, Attr: c.node.Attr.Given()}
	def := &pb.GraphDef{Node: []*pb.NodeDef{node}, Library: c.library}
	var feeds, fetches []string
	for i, input := range inputs {
		name := "input " + strconv.Itoa(i)
		// With the first shapes declared, the plan frees a size only once it has varied.
		attrs, _ := opdef.Values{"dtype": input.DType(), "shape": tensor.Ranked(input.Shape()...)}.Encode()
		def.Node, node.Input = append(def.Node, &pb.NodeDef{Name: name, Op: "Placeholder", Attr: attrs}), append(node.Input, name)
		resource := resourceOf(input)
		if !specialize || resource == nil || !reflect.TypeOf(resource).Comparable() {
			feeds = append(feeds, name)
			continue
		}
		plan.resources[i], options.Values[name] = resource, tensor.Handle(resource)
		if v, ok := resource.(*kernel.Variable); ok && v.Owner() != c.context.env.Resources && !slices.Contains(plan.owners, v.Owner()) {
			plan.owners = append(plan.owners, v.Owner())
		}
	}
	for i := range c.node.OutTypes {
		fetches = append(fetches, node.Name+":"+strconv.Itoa(i))
	}
	plan.epochs = plan.sumEpochs()
	// The session is never closed: it has nothing of its own, and closing would end the context's resources.
	s, err := session.New(def, options)
	if err != nil {
		return nil, err
	}
	if plan.Callable, err = s.Prepare(feeds, fetches, []string{node.Name}); err != nil {
		return nil, err
	}
	return plan, nil
}
