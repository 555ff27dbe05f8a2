package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// builder makes one graph: the main one, or one instance of a function.
type builder struct {
	*compiler
	g     *ir.Graph
	named map[string]*ir.Node
	// values returns what an input names. The main graph and functions spell inputs differently.
	values func(input string) ([]ir.Value, error)

	scope     string // the calls that lead here, as a prefix for names
	callDepth int
	attrs     map[string]*pb.AttrValue // of the call
}

func (c *compiler) buildMain(request graph.Request) (*ir.Graph, error) {
	defs, err := c.Graph.Select(request)
	if err != nil {
		return nil, err
	}
	b := &builder{compiler: c, g: new(ir.Graph)}
	fed := make(map[graph.Endpoint]ir.Value, len(request.Feeds))
	for _, name := range request.Feeds {
		dtype, _, err := c.Graph.Describe(name)
		if err != nil {
			return nil, err
		}
		endpoint := graph.ParseEndpoint(name)
		param := ir.NewParam(endpoint.Node, dtype)
		b.g.Params, fed[endpoint] = append(b.g.Params, param), param.Out(0)
	}
	b.values = func(input string) ([]ir.Value, error) {
		endpoint := graph.ParseEndpoint(input)
		if value, found := fed[endpoint]; found {
			return []ir.Value{value}, nil
		}
		if n := b.named[endpoint.Node]; n != nil && endpoint.Index < len(n.OutTypes) {
			return []ir.Value{n.Out(endpoint.Index)}, nil
		}
		return nil, status.Invalidf("there is no tensor %q", input)
	}
	if err := b.addNodes(defs); err != nil {
		return nil, err
	}
	for _, name := range request.Targets {
		if node, _ := graph.ParseName(strings.TrimPrefix(name, "^")); b.named[node] != nil {
			b.named[node].Pinned = true
		}
	}
	return b.finish(request.Fetches)
}

func (b *builder) buildFunction(callee *pb.NameAttrList, caller *ir.Node) (*ir.Graph, error) {
	function := b.Graph.Function(callee.GetName())
	switch {
	case function.GetSignature() == nil:
		return nil, status.Errorf(status.NotFound, "there is no function %q", callee.GetName())
	case b.callDepth >= b.Env.Limits.Get(limits.CallDepth):
		return nil, fmt.Errorf("%w; functions cannot recurse", limits.CallDepth.Exceeded(b.callDepth, "the nesting of "+strconv.Quote(callee.Name)))
	}
	signature, err := opdef.Bind(function.Signature, callee.Name, callee.Attr)
	if err != nil {
		return nil, err
	}
	defs, err := b.Graph.SelectBody(function)
	if err != nil {
		return nil, err
	}
	inner := &builder{compiler: b.compiler, g: new(ir.Graph), scope: caller.Name + "/", callDepth: b.callDepth + 1}
	inner.attrs = map[string]*pb.AttrValue{}
	for _, attr := range function.Signature.Attr {
		inner.attrs[attr.Name] = signature.Attr.Value(attr.Name)
	}
	if err := b.reserveValues(len(signature.InTypes), len(inner.scope)); err != nil {
		return nil, err
	}
	arguments := make(map[string][]ir.Value, len(function.Signature.InputArg))
	for i, name := range signature.InputArgs() {
		param := ir.NewParam(inner.scope+name, signature.InTypes[i].Base())
		inner.g.Params, arguments[name] = append(inner.g.Params, param), append(arguments[name], param.Out(0))
	}
	inner.values = func(input string) ([]ir.Value, error) { return inner.functionValues(input, arguments) }
	if err := inner.addNodes(defs); err != nil {
		return nil, err
	}
	results := make([]string, len(function.Signature.OutputArg))
	for i, arg := range function.Signature.OutputArg {
		results[i] = function.Ret[arg.Name]
	}
	return inner.finish(results)
}

// functionValues resolves "argument", "argument:1", "node:output" or "node:output:1".
func (b *builder) functionValues(input string, arguments map[string][]ir.Value) ([]ir.Value, error) {
	name, index, _ := strings.Cut(input, ":")
	values, found := arguments[name]
	if n := b.named[name]; !found && n != nil {
		var output string
		output, index, _ = strings.Cut(index, ":")
		if start, end := n.OutputRange(output); start >= 0 {
			if i, err := strconv.Atoi(index); err == nil && 0 <= i && i < end-start {
				return []ir.Value{n.Out(start + i)}, nil
			}
			values, found = n.Outs()[start:end], true
		}
	}
	if found && index == "" {
		return values, nil
	}
	if i, err := strconv.Atoi(index); err == nil && 0 <= i && i < len(values) {
		return values[i : i+1], nil
	}
	return nil, status.Invalidf("there is no tensor %q", input)
}

// addNodes makes all nodes before it connects any, since a loop's back edge points forward.
func (b *builder) addNodes(defs []*pb.NodeDef) error {
	// Each call gets its own copy of a function, so a small file can ask for an endless graph.
	b.nodes += max(len(defs), 1)
	if err := cmp.Or(b.Env.Limits.Check(limits.Nodes, b.nodes, "with its functions expanded, the graph"), status.FromContext(b.ctx)); err != nil {
		return err
	}
	b.named = make(map[string]*ir.Node, len(defs))
	for _, def := range defs {
		n, err := b.newNode(def)
		if err != nil {
			return err
		}
		if err := b.reserve(n, len(def.GetInput())); err != nil {
			return n.Blame(err)
		}
		b.named[def.GetName()] = n
		b.g.Dataflow = b.g.Dataflow || n.Kind >= ir.Switch || b.blocks(n)
	}
	for _, def := range defs {
		n := b.named[def.GetName()]
		if err := cmp.Or(status.FromContext(b.ctx), b.connect(n, def.GetInput())); err != nil {
			return n.Blame(err)
		}
	}
	return nil
}

// reserve makes sure of the memory that compiling and running a node will take.
func (b *builder) reserve(n *ir.Node, edges int) error {
	const nodeBytes, edgeBytes = 2 << 10, 32
	b.nodes += n.Weight() - 1
	return cmp.Or(b.Env.Limits.Check(limits.Nodes, b.nodes, "the graph"), limits.Reserve(n.Weight()*nodeBytes+edges*edgeBytes+len(n.Name)),
		status.FromContext(b.ctx))
}

// reserveValues is reserve for a function's parameters or results, which every branch of a Case has anew.
func (b *builder) reserveValues(count, nameBytes int) error {
	const valueBytes = 512
	return cmp.Or(limits.Reserve(tensor.MulDims(count, valueBytes+nameBytes)), status.FromContext(b.ctx))
}

func (b *builder) newNode(def *pb.NodeDef) (*ir.Node, error) {
	name := b.scope + def.GetName()
	if slices.ContainsFunc(b.Graph.Signature(def.GetOp()).GetAttr(), isSharedName) {
		name = def.GetName() // which may name the resource, the same from every call
	}
	op, err := b.Graph.Bind(name, def.GetOp(), collective.Placed(def, b.substitute(def.GetAttr())))
	if err != nil {
		return nil, err
	}
	n := ir.NewNode(op)
	switch n.Kind = engineOps[n.Op]; {
	case b.Graph.Function(n.Op) != nil:
		n.Kind = ir.Call
	case b.callDepth == 0 && b.Values[name] != nil:
		n = ir.NewConst(name, kernel.NewConstant(b.Values[name]))
	case n.Op == "Const" || n.Op == "HostConst":
		n.Kind, n.Op = ir.Const, "Const"
		n.Constant, err = b.literal(n)
	}
	return n, n.Blame(err)
}

func isSharedName(attr *pb.OpDef_AttrDef) bool { return attr.Name == "shared_name" }

// substitute fills in the attributes that a function's body takes from its call.
func (b *builder) substitute(attrs map[string]*pb.AttrValue) map[string]*pb.AttrValue {
	if len(b.attrs) == 0 {
		return attrs
	}
	attrs = maps.Clone(attrs)
	for name, value := range attrs {
		if given := b.attrs[value.GetPlaceholder()]; given != nil {
			attrs[name] = given
		} else if f := value.GetFunc(); f != nil {
			attrs[name] = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: &pb.NameAttrList{Name: f.Name, Attr: b.substitute(f.Attr)}}}
		}
	}
	return attrs
}

// literal returns a Const node's value. Every plan gets the same one, and so shares its packed forms.
func (b *builder) literal(n *ir.Node) (*kernel.Constant, error) {
	proto := n.Attr.Value("value").GetTensor()
	if cached, found := b.constants.Load(proto); found && cached.(*kernel.Constant).DType == n.OutTypes[0] {
		return cached.(*kernel.Constant), nil
	}
	dtype, shape := tensor.DType(proto.GetDtype()), tensor.PartialFromProto(proto.GetTensorShape())
	if dtype != n.OutTypes[0] || !shape.Known() {
		return nil, status.Invalidf("the value, %v%v, is not a tensor of type %v", dtype, shape, n.OutTypes[0])
	}
	limit := b.Env.Limits.AtLoad()
	size, err := tensor.SizeOf(dtype, shape.Dims, limit)
	if err != nil {
		return nil, err
	}
	if size > limit-b.literalBytes { // a few bytes of file can fill a constant of any size
		return nil, limits.Memory.Exceeded(limit, "the size of the graph's constants")
	}
	b.literalBytes += size
	constant := kernel.LazyConstant(dtype, shape.Dims, func(*tensor.Buffer) (*tensor.Tensor, error) { return tensor.FromProto(proto) })
	cached, _ := b.constants.LoadOrStore(proto, constant)
	return cached.(*kernel.Constant), nil
}

func (b *builder) connect(n *ir.Node, inputs []string) error {
	for _, input := range inputs {
		if name, control := strings.CutPrefix(input, "^"); !control {
			values, err := b.values(input)
			if err != nil {
				return err
			}
			if n.Inputs = append(n.Inputs, values...); len(n.Inputs) > len(n.InTypes)+len(inputs) { // one name may be a long list
				return status.Invalidf("the op takes %d inputs, but has %d or more", len(n.InTypes), len(n.Inputs))
			}
		} else if before := b.named[name]; b.g.Dataflow && before != nil {
			n.Control = append(n.Control, before)
		}
	}
	if err := n.CheckInputs(ir.Types(n.Inputs)); err != nil {
		return err
	}
	b.readRefs(n)
	parts, err := unfuse.Expand(n)
	if err != nil {
		return err
	}
	b.g.Nodes = append(b.g.Nodes, parts...)
	for _, callee := range callees(n) {
		body, err := b.buildFunction(callee, n)
		if err != nil {
			return err
		}
		n.Bodies = append(n.Bodies, body)
	}
	if err := n.CheckBodies(); err != nil {
		return status.Invalidf("%w", err)
	}
	b.classify(n)
	b.g.Nodes = append(b.g.Nodes, n)
	return nil
}

// readRefs reads each variable that n takes by value, at the moment that n could run.
func (b *builder) readRefs(n *ir.Node) {
	var gate []*ir.Node
	for i, input := range n.Inputs {
		if input.DType() == n.InTypes[i] || n.Kind == ir.Send { // what is sent is read when it is received
			continue
		}
		if gate == nil && b.g.Dataflow && n.Kind != ir.Merge {
			gate = b.gate(n)
		}
		read := newReadRef(input)
		read.Control = slices.Clone(gate)
		b.g.Nodes, n.Inputs[i] = append(b.g.Nodes, read), read.Out(0)
	}
}

// gate returns control inputs that wait for all that n waits for, except references.
func (b *builder) gate(n *ir.Node) []*ir.Node {
	waits := append([]*ir.Node{}, n.Control...)
	for _, input := range n.Inputs {
		if !input.DType().IsRef() && input.Node.Kind != ir.Param && input.Constant() == nil {
			waits = append(waits, input.Node)
		}
	}
	if len(waits) <= 1 {
		return waits
	}
	joint := newOp("NoOp", n.Name, nil)
	joint.Control = waits
	b.g.Nodes = append(b.g.Nodes, joint)
	return []*ir.Node{joint}
}

// finish sets the results. One that is a reference is read as soon as it is made.
func (b *builder) finish(results []string) (*ir.Graph, error) {
	reads := map[*ir.Node][]*ir.Node{}
	for _, name := range results {
		values, err := b.values(name)
		if err == nil {
			err = b.reserveValues(len(values), 0)
		}
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			if value.DType().IsRef() {
				read := newReadRef(value)
				reads[value.Node], value = append(reads[value.Node], read), read.Out(0)
			}
			b.g.Results = append(b.g.Results, value)
		}
	}
	nodes := make([]*ir.Node, 0, len(b.g.Nodes)+len(reads))
	for _, n := range b.g.Nodes {
		nodes = append(append(nodes, n), reads[n]...)
	}
	b.g.Nodes = nodes
	markConditional(b.g)
	return b.g, nil
}

// newOp returns a node of a TensorFlow op. The compiler chose the op and the types, so a misfit is a bug.
func newOp(op, name string, attrs opdef.Values, inputs ...ir.Value) *ir.Node {
	bound, err := opdef.New(op, name, attrs, ir.Types(inputs)...)
	if err != nil {
		panic(err)
	}
	return ir.NewNode(bound, inputs...)
}
