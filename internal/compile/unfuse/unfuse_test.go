package unfuse_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
	"github.com/runnel-ml/runnel/internal/vfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(def *pb.GraphDef) *session.Session {
	return must(session.New(def, session.Options{Env: kernel.NewEnv(vfs.System{})}))
}

// recorded maps placeholders and results to the constants that hold their values.
type recorded struct {
	Graph          []byte
	Feeds, Fetches map[string]string
}

func (r recorded) check(t *testing.T, seen map[string]bool) {
	def := new(pb.GraphDef)
	if err := proto.Unmarshal(r.Graph, def); err != nil {
		t.Fatal(err)
	}
	for _, node := range def.Node {
		if unfuse.Has(node.Op) {
			seen[node.Op] = true
		}
		for _, step := range node.Attr["fused_ops"].GetList().GetS() {
			seen[string(step)] = true
		}
	}
	def.Node = unfuse.RestoreConcats(def.Node)
	s := open(def)
	value := func(name string) *tensor.Tensor {
		return must(tensor.FromProto(s.Graph().Node(name).Attr["value"].GetTensor()))
	}
	feeds, fetches := map[string]*tensor.Tensor{}, slices.Sorted(maps.Keys(r.Fetches))
	for name, constant := range r.Feeds {
		feeds[name] = value(constant)
	}
	results, err := s.Run(t.Context(), feeds, fetches, nil)
	if err != nil || len(results) == 0 {
		t.Fatal("no results:", err)
	}
	for i, name := range fetches {
		if err := optest.Compare(results[i], value(r.Fetches[name]), 1e-4, 1e-4); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOptimizedGraphsGiveTensorFlowsAnswers(t *testing.T) {
	for oneDNN, expected := range map[string]string{
		"0": "_FusedMatMul _FusedConv2D _UnaryOpsComposition _TensorToHashBucketFast BiasAdd FusedBatchNorm LeakyRelu",
		"1": "_MklNativeFusedMatMul _MklNativeFusedConv2D _MklNativeFusedConv3D _MklNativeMaxPoolGrad _MklFusedBatchMatMulV2 Add GeluExact",
	} {
		t.Run("oneDNN="+oneDNN, func(t *testing.T) {
			t.Setenv("TF_ENABLE_ONEDNN_OPTS", oneDNN)
			var cases map[string]recorded
			if err := json.Unmarshal(tftest.Run(t, "testdata/optimized.py"), &cases); err != nil {
				t.Fatal(err)
			}
			seen := map[string]bool{}
			for name, c := range cases {
				t.Run(name, func(t *testing.T) { c.check(t, seen) })
			}
			t.Log("the graphs held", slices.Sorted(maps.Keys(seen)))
			for name := range strings.FieldsSeq(expected) {
				if !seen[name] {
					t.Errorf("no graph held %s", name)
				}
			}
		})
	}
}

func TestEachOpHasASignature(t *testing.T) {
	for _, op := range unfuse.Ops() {
		if opdef.Lookup(op) == nil {
			t.Errorf("TensorFlow has no op %s", op)
		}
	}
}

// fusedDense is a graph of one _FusedMatMul, y, of the placeholder x and some constants.
func fusedDense(steps []string, args ...*tensor.Tensor) *session.Session {
	node := func(name, op string, attrs opdef.Values) *pb.NodeDef {
		return &pb.NodeDef{Name: name, Op: op, Attr: must(attrs.Encode())}
	}
	y := node("y", "_FusedMatMul", opdef.Values{"T": tensor.Float32, "num_args": len(args), "fused_ops": steps})
	def := &pb.GraphDef{Node: []*pb.NodeDef{node("x", "Placeholder", opdef.Values{"dtype": tensor.Float32})}}
	y.Input = []string{"x"}
	for i, value := range append([]*tensor.Tensor{optest.Literal[float32]("[[1 2] [3 4]]")}, args...) {
		name := strings.Repeat("c", i+1)
		def.Node, y.Input = append(def.Node, node(name, "Const", opdef.Values{"dtype": tensor.Float32, "value": value})), append(y.Input, name)
	}
	def.Node = append(def.Node, y)
	return open(def)
}

func TestTheCompilerFusesThemAgain(t *testing.T) {
	callable := must(fusedDense([]string{"BiasAdd", "Relu"}, optest.Literal[float32]("[[-5 1]]")).Prepare([]string{"x"}, []string{"y"}, nil))
	results := make([]*tensor.Tensor, 1)
	trace := must(callable.Trace(t.Context(), optest.Literals[float32]("[[1 1]]"), results))
	if err := optest.Compare(results[0], optest.Literal[float32]("[[0 7]]"), 0, 0); err != nil {
		t.Error(err)
	}
	if len(trace.Steps) != 1 {
		t.Errorf("the plan is %v, not one step", trace.Steps)
	}
}

func TestBadFusionsAreRefused(t *testing.T) {
	bias := optest.Literal[float32]("[1 2]")
	for _, c := range []struct {
		steps []string
		args  []*tensor.Tensor
		code  status.Code
		text  string
	}{
		{[]string{"BiasAdd", "Add"}, []*tensor.Tensor{bias}, status.InvalidArgument, "take 2 further inputs, not 1"},
		{[]string{"BiasAdd", "Sparkle"}, []*tensor.Tensor{bias}, status.Unimplemented, "Sparkle"},
		{[]string{"BiasAdd"}, optest.Literals[float32]("[1 2 3]"), status.InvalidArgument, "y"},
	} {
		feeds := map[string]*tensor.Tensor{"x": optest.Literal[float32]("[[1 1]]")}
		_, err := fusedDense(c.steps, c.args...).Run(t.Context(), feeds, []string{"y"}, nil)
		if status.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%v: got %v, want %v about %q", c.steps, err, c.code, c.text)
		}
	}
}
