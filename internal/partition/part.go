package partition

import (
	"fmt"
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Part is what one task runs.
type Part struct {
	// Task is a full name, such as /job:ps/replica:0/task:0.
	Task string
	// Nodes name their devices in full. Functions are all that they refer to.
	Nodes     []*pb.NodeDef
	Functions []*pb.FunctionDef
	// Feeds are placeholders. Several may stand for one feed, and a feed that nothing uses has none.
	Feeds, Fetches []End
	// Targets are the other nodes to run, the sends among them.
	Targets []string

	nodes   []*node
	fetches []value
}

// End is a tensor that enters or leaves a part.
type End struct {
	// Index counts the feeds, or the fetches, of the whole run.
	Index  int
	Tensor string
	DType  tensor.DType
	Device Device
}

// Request returns the run of the part's graph.
func (p *Part) Request() graph.Request {
	name := func(end End) string { return end.Tensor }
	return graph.Request{Feeds: mapSlice(p.Feeds, name), Fetches: mapSlice(p.Fetches, name), Targets: p.Targets}
}

func (w *work) parts() []*Part {
	byTask := map[string]*Part{}
	for _, n := range w.nodes {
		p := byTask[n.device.task]
		if p == nil {
			p = &Part{Task: n.device.task}
			byTask[p.Task] = p
		}
		p.nodes, p.Nodes = append(p.nodes, n), append(p.Nodes, n.def(value.inGraph))
		if n.feed > 0 {
			p.Feeds = append(p.Feeds, n.out(0).end(n.feed-1))
		}
	}
	for i, fetch := range w.fetches {
		p := byTask[fetch.node.device.task]
		p.fetches, p.Fetches = append(p.fetches, fetch), append(p.Fetches, fetch.end(i))
	}
	for _, target := range w.targets {
		p := byTask[target.device.task]
		p.Targets = append(p.Targets, target.name)
	}
	for _, p := range byTask {
		p.Functions = w.functionsOf(p.Nodes)
	}
	return slices.Collect(maps.Values(byTask))
}

func (v value) end(index int) End {
	return End{Index: index, Tensor: v.inGraph(), DType: v.dtype().Base(), Device: v.node.device.Device}
}

func (v value) inGraph() string { return fmt.Sprintf("%s:%d", v.node.name, v.index) }

func (n *node) def(spell func(value) string) *pb.NodeDef {
	def := &pb.NodeDef{Name: n.name, Op: n.op.Op, Device: n.device.Name, Attr: n.op.Attr.Given(), Input: mapSlice(n.inputs, spell)}
	if def.Attr[colocationAttr] != nil { // the nodes that it names may be in other parts
		def.Attr = maps.Clone(def.Attr)
		delete(def.Attr, colocationAttr)
	}
	listed := make(map[*node]bool, len(n.controls))
	for _, control := range n.controls {
		if !listed[control] && control.feed == 0 {
			listed[control], def.Input = true, append(def.Input, "^"+control.name)
		}
	}
	return def
}

// functionsOf returns the functions that nodes refer to, and those that they do.
func (w *work) functionsOf(nodes []*pb.NodeDef) []*pb.FunctionDef {
	var functions []*pb.FunctionDef
	listed := map[*pb.FunctionDef]bool{nil: true}
	for pending := slices.Clone(nodes); len(pending) > 0; pending = pending[1:] {
		for _, name := range functionsNamed(pending[0].GetOp(), pending[0].GetAttr()) {
			if function := w.graph.Function(name); !listed[function] {
				listed[function], functions, pending = true, append(functions, function), append(pending, function.NodeDef...)
			}
		}
	}
	return functions
}

// functionsNamed returns the names in a node that may be those of functions.
func functionsNamed(op string, attrs map[string]*pb.AttrValue) []string {
	names := []string{op}
	for _, attr := range attrs {
		for _, function := range append([]*pb.NameAttrList{attr.GetFunc()}, attr.GetList().GetFunc()...) {
			if function != nil {
				names = append(names, functionsNamed(function.Name, function.Attr)...)
			}
		}
	}
	return names
}

// Function returns the part as a function, which takes its Feeds and gives its Fetches.
func (p *Part) Function(name string) *pb.FunctionDef {
	signature := &pb.OpDef{Name: name, IsStateful: true}
	function := &pb.FunctionDef{Signature: signature, Ret: map[string]string{}, ControlRet: map[string]string{}}
	args := map[*node]string{}
	for _, n := range p.nodes {
		if n.feed > 0 {
			args[n] = fmt.Sprint("runnel_arg_", len(args))
			signature.InputArg = append(signature.InputArg, &pb.OpDef_ArgDef{Name: args[n], Type: pb.DataType(n.out(0).dtype())})
		}
	}
	spell := func(v value) string {
		for _, arg := range v.node.op.Def.OutputArg {
			if start, end := v.node.op.OutputRange(arg.Name); v.node.feed == 0 && v.index < end {
				return fmt.Sprintf("%s:%s:%d", v.node.name, arg.Name, v.index-start)
			}
		}
		return args[v.node]
	}
	for _, n := range p.nodes {
		if n.feed == 0 {
			function.NodeDef = append(function.NodeDef, n.def(spell))
		}
	}
	for i, fetch := range p.fetches {
		result := &pb.OpDef_ArgDef{Name: fmt.Sprint("runnel_result_", i), Type: pb.DataType(fetch.dtype().Base())}
		signature.OutputArg, function.Ret[result.Name] = append(signature.OutputArg, result), spell(fetch)
	}
	for i, target := range p.Targets {
		effect := fmt.Sprint("runnel_effect_", i)
		signature.ControlOutput, function.ControlRet[effect] = append(signature.ControlOutput, effect), target
	}
	return function
}
