package model

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Info describes a model's file.
type Info struct {
	// Format is "SavedModel" or "GraphDef".
	Format string
	// Graphs has an entry for each MetaGraph, or only for the one that Options.Tags chose.
	Graphs []GraphInfo
}

// GraphInfo describes one MetaGraph, or a frozen graph.
type GraphInfo struct {
	Tags []string
	// Producer is the version of TensorFlow that wrote it, if the file says.
	Producer string
	// Signatures is sorted by key. They cannot be run.
	Signatures []*Signature
	// Parameters counts the elements of the variables that the signatures use.
	// If there are none it counts those of their floating-point and quantized arrays of constants.
	Parameters int64
	// Ops lists the ops that loading and the signatures use, and MissingOps those of them without a kernel.
	Ops, MissingOps []string
	// Advice says what to do about the missing ops, if they show how the model was made.
	Advice string
}

// Inspect describes the model at a path. It runs nothing and needs no kernels.
func Inspect(name string, options Options) (_ *Info, err error) {
	defer status.Recover(&err)
	file, err := options.read(vfs.System{}, name)
	if err != nil {
		return nil, err
	}
	info, metas := &Info{Format: "SavedModel"}, file.MetaGraphs
	if file.Frozen {
		info.Format = "GraphDef"
	}
	if options.Tags != nil {
		meta, err := file.Choose(options.Tags)
		if err != nil {
			return nil, err
		}
		metas = []*pb.MetaGraphDef{meta}
	}
	for _, meta := range metas {
		described, err := describe(file, meta)
		if err != nil {
			return nil, err
		}
		info.Graphs = append(info.Graphs, described)
	}
	return info, nil
}

func describe(file *savedmodel.File, meta *pb.MetaGraphDef) (GraphInfo, error) {
	m, startup, err := assemble(file, meta, kernel.NewEnv(nil), Options{})
	if err != nil {
		return GraphInfo{}, err
	}
	defer m.Close()
	info := GraphInfo{Tags: m.tags, Producer: meta.GetMetaInfoDef().GetTensorflowVersion(), Signatures: m.signatures}
	requests := m.requests(startup.Request())
	if info.Ops, err = gather(m.session.UsedOps, requests); err != nil {
		return info, err
	}
	if info.MissingOps, err = gather(m.session.MissingOps, requests); err != nil {
		return info, err
	}
	info.Advice = savedmodel.AdviceForOps(info.MissingOps)
	info.Parameters, err = countParameters(m.session.Graph(), requests[1:])
	return info, err
}

// requests returns startup, then what each signature asks of the graph.
func (m *Model) requests(startup graph.Request) []graph.Request {
	requests := []graph.Request{startup}
	for _, s := range m.signatures {
		present := func(ports []Port) []string {
			names := tensorsOf(slices.DeleteFunc(slices.Clone(ports), func(p Port) bool { return s.node(p) == nil }))
			return slices.Compact(slices.Sorted(slices.Values(names)))
		}
		requests = append(requests, graph.Request{Feeds: present(s.Inputs), Fetches: present(s.Outputs)})
	}
	return requests
}

// gather returns the sorted union of what list says of each request.
func gather(list func(feeds, fetches, targets []string) ([]string, error), requests []graph.Request) ([]string, error) {
	var all []string
	for _, request := range requests {
		ops, err := list(request.Feeds, request.Fetches, request.Targets)
		if err != nil {
			return nil, err
		}
		all = append(all, ops...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func countParameters(g *graph.Graph, requests []graph.Request) (int64, error) {
	var pending []*pb.NodeDef
	for _, request := range requests {
		nodes, err := g.Select(request)
		if err != nil {
			return 0, err
		}
		pending = append(pending, nodes...)
	}
	var variables, constants int64
	counted, entered := map[*pb.NodeDef]bool{}, map[string]bool{}
	for i := 0; i < len(pending); i++ {
		node := pending[i]
		if counted[node] {
			continue
		}
		counted[node] = true
		value := node.Attr["value"].GetTensor()
		if dtype := tensor.DType(value.GetDtype()); node.Op == "Const" && (dtype.IsFloat() || dtype.IsQuantized()) {
			if shape := value.GetTensorShape(); len(shape.GetDim()) > 0 {
				constants += elements(shape)
			}
		} else if savedmodel.IsVariable(node) {
			variables += elements(node.Attr["shape"].GetShape())
		}
		for _, name := range callees(node) {
			if !entered[name] {
				entered[name], pending = true, append(pending, g.Function(name).GetNodeDef()...)
			}
		}
	}
	if variables > 0 {
		return variables, nil
	}
	return constants, nil
}

func elements(shape *pb.TensorShapeProto) int64 {
	if partial := tensor.PartialFromProto(shape); partial.Known() {
		return int64(max(partial.Dims.Len(), 0))
	}
	return 0
}

// callees returns the names by which a node may call functions.
func callees(node *pb.NodeDef) []string {
	names := []string{node.Op}
	for _, attr := range node.Attr {
		names = append(names, attr.GetFunc().GetName())
		for _, function := range attr.GetList().GetFunc() {
			names = append(names, function.GetName())
		}
	}
	return names
}
