package construct

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// instantiate makes a body of the function, for arguments of which args is known.
func (s site) instantiate(args []fact) (b *Body, err error) {
	defer func() {
		if err != nil {
			err = status.Errorf(status.CodeOf(err), "function %q: %w", s.Name(), err)
		}
	}()
	call, err := s.caller.enter(s.Function)
	if err != nil {
		return nil, err
	}
	signature, err := opdef.Bind(s.def.GetSignature(), s.Name(), s.attrs)
	if err != nil {
		return nil, err
	}
	if err := call.count(signature); err != nil {
		return nil, err
	}
	if len(args) != len(signature.InTypes) {
		return nil, status.Invalidf("it takes %d arguments, but is given %d", len(signature.InTypes), len(args))
	}
	b = NewBody()
	b.library.parent, b.effects.off, b.call = s.library, true, call
	r := &functionReader{body: b, arguments: map[string][]string{}, nodes: map[string]*opdef.Node{}}
	def, options, err := r.flatten(s.def, signature)
	if err != nil {
		return nil, err
	}
	imported, err := b.Import(def, options)
	if err != nil {
		return nil, err
	}
	if b.results, b.effects.writers = imported.Outputs, imported.Nodes; !slices.Equal(typesOf(values(b.results)), signature.OutTypes) {
		return nil, status.Invalidf("its results do not have the types %v", signature.OutTypes)
	}
	for i, known := range args {
		b.params = append(b.params, b.nodes[i].Output(0))
		b.params[i].assume(known)
	}
	b.successors = make(map[*Node]*Node, len(s.renamed))
	for old, name := range s.renamed {
		b.successors[old] = b.byName[name]
	}
	for name, backward := range s.custom {
		b.byName[name].backward = backward
	}
	s.restoreGradients(b)
	return b, nil
}

// functionReader spells a function's body as a GraphDef, whose first nodes are the arguments.
type functionReader struct {
	body      *Body
	arguments map[string][]string
	nodes     map[string]*opdef.Node
}

func (r *functionReader) flatten(function *pb.FunctionDef, signature *opdef.Node) (*pb.GraphDef, ImportOptions, error) {
	def := &pb.GraphDef{Versions: r.body.versions}
	options := ImportOptions{Lazy: true, IgnoreColocation: true}
	for i, arg := range signature.InputArgs() {
		name := arg
		if count := len(r.arguments[arg]); count > 0 {
			name += "/item_" + strconv.Itoa(count)
		}
		attrs, _ := opdef.Values{"dtype": signature.InTypes[i].Base()}.Encode() // a type always encodes
		def.Node, r.arguments[arg] = append(def.Node, &pb.NodeDef{Name: name, Op: "Placeholder", Attr: attrs}), append(r.arguments[arg], name)
	}
	for _, node := range function.NodeDef {
		copied, err := r.bind(node, signature)
		if err != nil {
			return nil, options, err
		}
		def.Node = append(def.Node, copied)
	}
	for _, node := range def.Node[len(signature.InTypes):] {
		var err error
		if node.Input, err = r.tensors(node.Input, len(r.nodes[node.Name].InTypes)); err != nil {
			return nil, options, status.AtNode(err, node.Name, node.Op)
		}
	}
	results, err := r.tensors(mapSlice(signature.Def.OutputArg, func(arg *pb.OpDef_ArgDef) string { return function.Ret[arg.Name] }), len(signature.OutTypes))
	options.ReturnOutputs, options.ReturnNodes = mapSlice(results, parseInput), slices.Compact(slices.Sorted(maps.Values(function.ControlRet)))
	return def, options, err
}

func (r *functionReader) bind(node *pb.NodeDef, call *opdef.Node) (*pb.NodeDef, error) {
	signature, err := r.body.Signature(node.GetOp())
	if err != nil {
		return nil, err
	}
	node = copyDef(node)
	if len(call.Def.Attr) > 0 {
		node.Attr = substitute(node.Attr, call.Attr)
	}
	if r.nodes[node.Name], err = opdef.Bind(signature, node.Name, node.Attr); err != nil {
		return nil, err
	}
	return node, r.body.call.count(r.nodes[node.Name])
}

// tensors respells "argument", "argument:1", "node:output" and "node:output:1".
// One name may stand for a long list, so it stops once there are more tensors than are wanted.
func (r *functionReader) tensors(inputs []string, wanted int) (names []string, err error) {
	left := wanted
	for _, input := range inputs {
		if strings.HasPrefix(input, "^") {
			names = append(names, input)
			continue
		}
		name, index, _ := strings.Cut(input, ":")
		list, isArgument := r.arguments[name]
		start, end := 0, len(list)
		if !isArgument {
			var output string
			if start, end = -1, -1; r.nodes[name] != nil {
				output, index, _ = strings.Cut(index, ":")
				start, end = r.nodes[name].OutputRange(output)
			}
		}
		if i, err := strconv.Atoi(index); err == nil && 0 <= i && i < end-start {
			start, end = start+i, start+i+1
		} else if index != "" || start < 0 {
			return nil, status.Invalidf("there is no tensor %q", input)
		}
		if left -= end - start; left < 0 {
			return nil, status.Invalidf("with %q there are more than the %d tensors that are wanted", input, wanted)
		}
		for i := start; i < end; i++ {
			if isArgument {
				names = append(names, list[i])
			} else {
				names = append(names, name+":"+strconv.Itoa(i))
			}
		}
	}
	return names, nil
}
