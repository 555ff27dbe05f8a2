package serving_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	graphFile = "saved_model.pbtxt"
	indexFile = "variables/variables.index"
	shardFile = "variables/variables.data-00000-of-00001"
	assetFile = "assets/note.txt"
)

var echoTypes = []string{"FLOAT", "DOUBLE", "HALF", "BFLOAT16", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
	"BOOL", "STRING", "COMPLEX64", "COMPLEX128"}

// probeGraph is a model with a signature for each thing that the tests look at. The default gives y = x * w.
var probeGraph = sync.OnceValue(func() string {
	var nodes, signatures strings.Builder
	node := func(name, op, inputs string, attrs ...string) {
		fmt.Fprintf(&nodes, "node { name: %q op: %q", name, op)
		for input := range strings.FieldsSeq(inputs) {
			fmt.Fprintf(&nodes, " input: %q", input)
		}
		for _, attr := range attrs {
			key, value, _ := strings.Cut(attr, "=")
			if strings.HasPrefix(value, "DT_") {
				value = "type: " + value
			}
			fmt.Fprintf(&nodes, " attr { key: %q value { %s } }", key, value)
		}
		nodes.WriteString(" }\n")
	}
	constant := func(name, dtype, value string) {
		node(name, "Const", "", "dtype="+dtype, fmt.Sprintf("value=tensor { dtype: %s %s }", dtype, value))
	}
	signature := func(key, inputs, outputs string) {
		fmt.Fprintf(&signatures, "signature_def { key: %q value {", key)
		for side, ports := range map[string]string{"inputs": inputs, "outputs": outputs} {
			for port := range strings.FieldsSeq(ports) {
				key, name, _ := strings.Cut(port, "=")
				fmt.Fprintf(&signatures, " %s { key: %q value { name: %q } }", side, key, name)
			}
		}
		signatures.WriteString(" } }\n")
	}
	const one = "tensor_shape { dim { size: 1 } } "

	node("prefix", "Placeholder", "", "dtype=DT_STRING")
	node("note", "Placeholder", "", "dtype=DT_STRING")
	node("w", "VariableV2", "", "dtype=DT_FLOAT", "shape=shape {}")
	constant("names", "DT_STRING", one+`string_val: "w"`)
	constant("slices", "DT_STRING", one+`string_val: ""`)
	node("saved", "RestoreV2", "prefix names slices", "dtypes=list { type: DT_FLOAT }")
	node("restore", "Assign", "w saved", "T=DT_FLOAT")

	node("x", "Placeholder", "", "dtype=DT_FLOAT", "shape=shape { dim { size: -1 } dim { size: 1 } }")
	node("y", "Mul", "x w", "T=DT_FLOAT")
	signature("serving_default", "x=x:0", "y=y:0")
	node("grown", "AssignAdd", "w step", "T=DT_FLOAT")
	constant("step", "DT_FLOAT", "float_val: 1")
	signature("grow", "", "w=grown:0")

	for _, name := range echoTypes {
		node(name, "Placeholder", "", "dtype=DT_"+name)
		node("echo_"+name, "Identity", name, "T=DT_"+name)
		signature(name, "in="+name+":0", "out=echo_"+name+":0")
	}
	constant("seven", "DT_INT32", one+"int_val: 7")
	node("extra", "PlaceholderWithDefault", "seven", "dtype=DT_INT32", "shape=shape { dim { size: -1 } }")
	signature("several", "id=INT64:0 text=STRING:0 extra=extra:0", "id=echo_INT64:0 text=echo_STRING:0 text_bytes=echo_STRING:0 extra=extra:0")
	signature("odd \"name\"\n<b>", "in\x1b[2J=FLOAT:0", "a\"\x1b=echo_FLOAT:0 b=echo_FLOAT:0")

	// Each element of "size" is the number of elements in the batch that it ran in.
	node("shape", "Shape", "STRING", "T=DT_STRING")
	node("count", "Size", "STRING", "T=DT_STRING")
	node("size", "Fill", "shape count", "T=DT_INT32")
	node("number", "StringToNumber", "STRING")
	signature("parse", "text=STRING:0", "number=number:0 size=size:0")
	signature("count", "text=STRING:0", "count=count:0")

	node("held", "HoldForTest", "STRING")
	signature("hold", "gate=STRING:0", "gate=held:0")
	node("print", "PrintV2", "STRING")
	node("printed", "Identity", "STRING ^print", "T=DT_STRING")
	signature("print", "text=STRING:0", "text=printed:0")
	node("read", "ReadFile", "STRING")
	signature("read", "name=STRING:0", "content=read:0")

	constant("none", "DT_STRING", "tensor_shape { dim { size: 0 } }")
	constant("feature", "DT_STRING", `string_val: "x"`)
	constant("required", "DT_FLOAT", "tensor_shape { dim { size: 0 } }")
	node("parsed", "ParseExample", "STRING none feature required", "Nsparse=i: 0", "Ndense=i: 1", "sparse_types=list {}",
		"Tdense=list { type: DT_FLOAT }", "dense_shapes=list { shape { dim { size: 1 } } }")
	node("score", "Mul", "parsed w", "T=DT_FLOAT")
	node("label", "AsString", "parsed", "T=DT_FLOAT", "precision=i: 0")
	signature("classify", "inputs=STRING:0", "classes=label:0 scores=score:0")
	signature("regress", "inputs=STRING:0", "outputs=score:0")

	return `meta_graphs { meta_info_def { tags: "serve" } graph_def {` + nodes.String() + "}\n" + signatures.String() +
		`saver_def { filename_tensor_name: "prefix:0" restore_op_name: "restore" version: V2 }
		asset_file_def { tensor_info { name: "note:0" } filename: "note.txt" } }`
})

// probeFiles returns the files of the probe with a weight. More items pad its checkpoint.
func probeFiles(t *testing.T, w float32, more ...bundle.Item) map[string][]byte {
	t.Helper()
	dir := "ram://" + uniqueName()
	defer vfs.RemoveAll(vfs.System{}, dir)
	check(t, vfs.System{}.MkdirAll(dir+"/variables"))
	check(t, bundle.Write(vfs.System{}, dir+"/variables/variables", append(more, bundle.Item{Name: "w", Value: tensor.Scalar(w)})))
	files := map[string][]byte{graphFile: []byte(probeGraph()), assetFile: []byte("a note")}
	for _, name := range []string{indexFile, shardFile} {
		files[name] = must(vfs.ReadFile(vfs.System{}, vfs.Join(dir, name), 1<<30))
	}
	return files
}

// writeFiles puts files in a folder, one by one, as a copy would.
func writeFiles(t *testing.T, dir string, files map[string][]byte) {
	t.Helper()
	for name, content := range files {
		parent, _ := vfs.Split(vfs.Join(dir, name))
		check(t, vfs.System{}.MkdirAll(parent))
		check(t, vfs.Finish(must(vfs.System{}.Create(vfs.Join(dir, name))), content))
	}
}

// addVersions writes probes whose weights are their version numbers.
func addVersions(t *testing.T, base string, versions ...int) {
	t.Helper()
	for _, version := range versions {
		writeFiles(t, vfs.Join(base, fmt.Sprint(version)), probeFiles(t, float32(version)))
	}
}

// gate holds the runs of the "hold" signature that name it, until it opens or they are cancelled.
type gate struct {
	name                     string
	entered, cancelled, open chan struct{}
}

var gates sync.Map

func newGate() *gate {
	g := &gate{uniqueName(), make(chan struct{}, 100), make(chan struct{}, 100), make(chan struct{})}
	gates.Store(g.name, g)
	return g
}

func (g *gate) body() string { return `{"signature_name":"hold","instances":["` + g.name + `"]}` }

func (g *gate) inputs() map[string]*pb.TensorProto {
	return map[string]*pb.TensorProto{"gate": must(tensor.Vector(g.name).Proto())}
}

func hold(ctx context.Context, _ extend.Attrs, inputs []*runnel.Tensor) ([]*runnel.Tensor, error) {
	found, _ := gates.Load(must(runnel.Data[string](inputs[0]))[0])
	g := found.(*gate)
	g.entered <- struct{}{}
	select {
	case <-g.open:
		return inputs, nil
	case <-ctx.Done():
		g.cancelled <- struct{}{}
		return nil, ctx.Err()
	}
}

func init() {
	if err := extend.RegisterOp(extend.Op{Name: "HoldForTest", Inputs: []string{"gate: string"}, Outputs: []string{"same: string"}, Stateful: true, Kernel: hold}); err != nil {
		panic(err)
	}
}
