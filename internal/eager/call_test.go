package eager

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	typeT     = `attr { key: "T" value { type: DT_FLOAT } }`
	typeDType = `attr { key: "dtype" value { type: DT_FLOAT } }`
	xToY      = `input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }`
	weight    = `input_arg { name: "w" type: DT_RESOURCE }`

	double = `signature { name: "double" ` + xToY + ` }
		node_def { name: "sum" op: "AddV2" input: ["x", "x"] ` + typeT + ` } ret { key: "y" value: "sum:z:0" }`
	quadruple = `signature { name: "quadruple" ` + xToY + ` }
		node_def { name: "a" op: "double" input: "x" } node_def { name: "b" op: "double" input: "a:y:0" }
		ret { key: "y" value: "b:y:0" }`
	small = `signature { name: "small" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_BOOL } }
		node_def { name: "limit" op: "Const" ` + typeDType + `
			attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape {} float_val: 100 } } } }
		node_def { name: "less" op: "Less" input: ["x", "limit:output:0"] ` + typeT + ` } ret { key: "y" value: "less:z:0" }`
	predict = `signature { name: "predict" ` + xToY + weight + ` }
		node_def { name: "read" op: "ReadVariableOp" input: "w" ` + typeDType + ` }
		node_def { name: "product" op: "MatMul" input: ["x", "read:value:0"] ` + typeT + ` } ret { key: "y" value: "product:product:0" }`
	update = `signature { name: "update" input_arg { name: "x" type: DT_FLOAT } ` + weight + ` }
		node_def { name: "add" op: "AssignAddVariableOp" input: ["w", "x"] ` + typeDType + ` }`
)

func (h harness) define(texts ...string) {
	for _, text := range texts {
		def := new(pb.FunctionDef)
		h.ok(prototext.Unmarshal([]byte(text), def))
		h.ok(h.AddFunction(def))
	}
}

func named(name string) *pb.NameAttrList  { return &pb.NameAttrList{Name: name} }
func matrix(value float32) *tensor.Tensor { return tensor.Of([]float32{value}, 1, 1) }

func TestCallsBranchesAndLoops(t *testing.T) {
	for _, async := range []bool{false, true} {
		h := open(t, Options{Async: async})
		h.define(double, quadruple, small)
		x, float := NewHandle(tensor.Scalar[float32](3)), []tensor.DType{tensor.Float32}
		h.want(h.do("quadruple", nil, x), "float32[]{12}")
		h.want(h.do("quadruple", nil, floats(1, 2)), "float32[2]{4 8}")
		h.want(h.do("PartitionedCall", opdef.Values{"f": named("double"), "Tout": float}, x), "float32[]{6}")
		h.want(h.do("While", opdef.Values{"cond": named("small"), "body": named("double")}, x), "float32[]{192}")
		branches := opdef.Values{"then_branch": named("double"), "else_branch": named("quadruple"), "Tout": float}
		h.want(h.do("If", branches, integer(1), x), "float32[]{6}")
		h.want(h.do("If", branches, integer(0), x), "float32[]{12}")
		cases := opdef.Values{"branches": []*pb.NameAttrList{named("double"), named("quadruple")}, "Tout": float}
		h.want(h.do("Case", cases, integer(7), x), "float32[]{12}")
	}
}

func TestRemovingAFunctionReachesItsCallers(t *testing.T) {
	h := open(t, Options{})
	h.define(double, double, quadruple)
	h.want(h.do("quadruple", nil, floats(3)), "float32[1]{12}")
	other := &pb.FunctionDef{Signature: h.Function("double").Signature, Ret: map[string]string{"y": "x"}}
	h.fails(h.AddFunction(other), status.InvalidArgument)
	h.ok(h.RemoveFunction("double"))
	h.want(h.do("quadruple", nil, floats(3)), "float32[1]{12}")
	h.ok(h.RemoveFunction("double"))
	h.fails(h.RemoveFunction("double"), status.InvalidArgument)
	_, err := h.try(Op{Name: "quadruple", Inputs: []*Handle{floats(3)}})
	h.fails(err, status.NotFound)
	h.ok(h.AddFunction(other))
	h.want(h.do("quadruple", nil, floats(3)), "float32[1]{3}")
}

// A write outdates plans only if one had bound the variable, so the epoch counts both bindings and recompilations.
func TestWeightsAreBoundUntilTheyAreWritten(t *testing.T) {
	h := open(t, Options{})
	h.define(predict, update)
	for _, owner := range []*kernel.Resources{h.Env().Resources, new(kernel.Resources)} {
		variable := owner.NewVariable("w")
		variable.Assign(matrix(2))
		w, one := NewHandle(tensor.Handle(variable)), NewHandle(matrix(1))
		var epochs []uint64
		for step := range 4 {
			h.want(h.do("predict", nil, one, w), matrix(float32(2+step)).String())
			h.do("update", nil, one, w)
			epochs = append(epochs, owner.Epoch())
		}
		if !slices.Equal(epochs, []uint64{1, 1, 1, 1}) {
			t.Errorf("the epochs were %v", epochs)
		}
	}
}

func TestCallWithManyVariables(t *testing.T) {
	h := open(t, Options{})
	h.define(predict)
	for i := range 3 * maxSpecialized {
		h.want(h.do("predict", nil, NewHandle(matrix(1)), h.NewVariable("w", matrix(float32(i)))), matrix(float32(i)).String())
	}
}

func BenchmarkCall(b *testing.B) {
	h := open(b, Options{})
	h.define(predict)
	op := Op{Name: "predict", Inputs: []*Handle{NewHandle(matrix(1)), h.NewVariable("w", matrix(2))}}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := h.try(op); err != nil {
			b.Fatal(err)
		}
	}
}
