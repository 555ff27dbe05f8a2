package savedmodel

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The graph versions of TensorFlow 2.19.
const graphProducer, graphMinConsumer = 2129, 12

// Port is a named input or output of a signature.
type Port struct {
	Name  string
	DType tensor.DType
	Shape tensor.Partial
}

// Signature is a function to export.
type Signature struct {
	Key string
	// Def takes the inputs and then a handle for each of Variables. Library is the functions that it calls.
	Def             *pb.FunctionDef
	Library         []*pb.FunctionDef
	Inputs, Outputs []Port
	Variables       []*checkpoint.Variable
}

// exporter describes a model twice: as a graph for the C loader, and as objects for Python's.
type exporter struct {
	tree    *checkpoint.Tree
	meta    *pb.MetaGraphDef
	kinds   map[int32]*pb.SavedObject // the objects that are not mere containers
	handles map[*checkpoint.Variable]string
	taken   map[string]bool // names of nodes
	library map[string]*pb.FunctionDef
	err     error
}

// Export makes a model of signatures and of variables, by their paths, which must include all that the signatures use.
func Export(variables map[string]*checkpoint.Variable, signatures []Signature) (*Content, error) {
	tree, err := checkpoint.NewTree(variables)
	if err != nil {
		return nil, err
	}
	e := &exporter{
		tree: tree, kinds: map[int32]*pb.SavedObject{}, handles: map[*checkpoint.Variable]string{},
		taken: map[string]bool{}, library: map[string]*pb.FunctionDef{},
		meta: &pb.MetaGraphDef{
			MetaInfoDef:    &pb.MetaGraphDef_MetaInfoDef{Tags: []string{servingTag}},
			GraphDef:       &pb.GraphDef{Versions: &pb.VersionDef{Producer: graphProducer, MinConsumer: graphMinConsumer}},
			SignatureDef:   map[string]*pb.SignatureDef{},
			ObjectGraphDef: &pb.SavedObjectGraph{ConcreteFunctions: map[string]*pb.SavedConcreteFunction{}},
		},
	}
	var distinct []*checkpoint.Variable
	for _, path := range slices.Sorted(maps.Keys(variables)) {
		if first, _, _ := strings.Cut(path, "/"); first == signaturesPath {
			return nil, status.Invalidf("the path %q is kept for signatures", path)
		}
		if v := variables[path]; e.handles[v] == "" {
			e.addVariable(v)
			distinct = append(distinct, v)
		}
	}
	for _, signature := range signatures {
		if err := e.addSignature(signature); err != nil {
			return nil, fmt.Errorf("signature %q: %w", signature.Key, err)
		}
	}
	content := &Content{mainName: binaryName}
	if content.variables, err = tree.Items(); err != nil {
		return nil, err
	}
	e.addSaver(distinct, content.variables[len(content.variables)-1])
	e.addObjects()
	e.meta.GraphDef.Library = new(pb.FunctionDefLibrary)
	for _, name := range slices.Sorted(maps.Keys(e.library)) {
		e.meta.GraphDef.Library.Function = append(e.meta.GraphDef.Library.Function, e.library[name])
	}
	content.main = e.encode(&pb.SavedModel{SavedModelSchemaVersion: 1, MetaGraphs: []*pb.MetaGraphDef{e.meta}})
	return content, e.err
}

// encode gives equal bytes for equal messages, so that exporting a model again changes only its variables.
func (e *exporter) encode(message proto.Message) []byte {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	e.fail(err)
	return encoded
}

func (e *exporter) fail(err error) {
	if e.err == nil && err != nil {
		e.err = status.Invalidf("encoding the model: %w", err)
	}
}

// legalName returns a name that TensorFlow allows for a node or a variable.
func legalName(name string) string {
	name = regexp.MustCompile(`[^A-Za-z0-9_./-]`).ReplaceAllString(name, "_")
	if name = strings.Trim(name, "_/-"); name == "" {
		return "Variable"
	}
	return name
}

func (e *exporter) freeName(hint string) string {
	base := legalName(hint)
	name := base
	for n := 1; e.taken[name]; n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

// node adds a node to the main graph, and returns its name.
func (e *exporter) node(hint, op string, attrs opdef.Values, inputs ...string) string {
	name := e.freeName(hint)
	encoded, err := attrs.Encode()
	e.fail(err)
	e.taken[name] = true
	e.meta.GraphDef.Node = append(e.meta.GraphDef.Node, &pb.NodeDef{Name: name, Op: op, Input: inputs, Attr: encoded})
	return name
}

func (e *exporter) addVariable(v *checkpoint.Variable) {
	dtype, shape := v.Value.DType(), tensor.Ranked(v.Value.Shape()...)
	e.handles[v] = e.node(v.Name, "VarHandleOp", opdef.Values{"dtype": dtype, "shape": shape, "shared_name": e.freeName(v.Name)})
	id, _ := e.tree.Locate(v)
	e.kinds[id] = &pb.SavedObject{Kind: &pb.SavedObject_Variable{Variable: &pb.SavedVariable{
		Dtype: pb.DataType(dtype), Shape: shape.Proto(), Trainable: v.Trainable, Name: legalName(v.Name),
	}}}
}

// sortPorts puts ports, and the function's arguments with them, in the order in which Python flattens a dictionary.
func sortPorts(ports []Port, args []*pb.OpDef_ArgDef) ([]Port, error) {
	byName := map[string]*pb.OpDef_ArgDef{}
	for i, port := range ports {
		if port.Name == "" || byName[port.Name] != nil {
			return nil, status.Invalidf("each input and output needs a name of its own, but number %d is named %q", i, port.Name)
		}
		if port.DType == tensor.Resource {
			return nil, status.Invalidf("%q is a resource, which cannot be an input or an output", port.Name)
		}
		byName[port.Name] = args[i]
	}
	ports = slices.SortedFunc(slices.Values(ports), func(a, b Port) int { return strings.Compare(a.Name, b.Name) })
	for i, port := range ports {
		args[i] = byName[port.Name]
	}
	return ports, nil
}

func (e *exporter) addSignature(s Signature) (err error) {
	if s.Key == initOpKey || s.Key == trainOpKey || e.meta.SignatureDef[s.Key] != nil {
		return status.Invalidf("the key is taken")
	}
	s.Def = proto.CloneOf(s.Def)
	s.Def.Signature.Name = fmt.Sprintf("__inference_signature_%d", len(e.meta.SignatureDef))
	if s.Inputs, err = sortPorts(s.Inputs, s.Def.Signature.InputArg); err != nil {
		return err
	}
	if s.Outputs, err = sortPorts(s.Outputs, s.Def.Signature.OutputArg); err != nil {
		return err
	}
	for _, def := range append(slices.Clip(s.Library), s.Def) {
		name := def.Signature.Name
		if other := e.library[name]; other != nil && !proto.Equal(other, def) {
			return status.Invalidf("two different functions are named %q", name)
		}
		e.library[name] = def
	}
	e.addCall(s)
	e.addConcreteFunction(s)
	return nil
}

// addCall adds the nodes that a session runs for a signature.
func (e *exporter) addCall(s Signature) {
	def := &pb.SignatureDef{
		Inputs: map[string]*pb.TensorInfo{}, Outputs: map[string]*pb.TensorInfo{}, MethodName: "tensorflow/serving/predict",
	}
	describe := func(port Port, node string, index int) *pb.TensorInfo {
		name := &pb.TensorInfo_Name{Name: node + ":" + strconv.Itoa(index)}
		return &pb.TensorInfo{Encoding: name, Dtype: pb.DataType(port.DType), TensorShape: port.Shape.Proto()}
	}
	var args []string
	var inTypes, outTypes []tensor.DType
	for _, port := range s.Inputs {
		feed := e.node(s.Key+"_"+port.Name, "Placeholder", opdef.Values{"dtype": port.DType, "shape": port.Shape})
		args, inTypes, def.Inputs[port.Name] = append(args, feed), append(inTypes, port.DType), describe(port, feed, 0)
	}
	for _, v := range s.Variables {
		args, inTypes = append(args, e.handles[v]), append(inTypes, tensor.Resource)
	}
	for _, port := range s.Outputs {
		outTypes = append(outTypes, port.DType)
	}
	const callOp = "StatefulPartitionedCall"
	call := e.node(callOp, callOp, opdef.Values{"Tin": inTypes, "Tout": outTypes, "f": &pb.NameAttrList{Name: s.Def.Signature.Name}}, args...)
	for i, port := range s.Outputs {
		def.Outputs[port.Name] = describe(port, call, i)
	}
	e.meta.SignatureDef[s.Key] = def
}
