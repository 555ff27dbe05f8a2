package opdef

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

func specOf(name, inputs, outputs, attrs string) Spec {
	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ';' }) }
	return Spec{Name: name, Inputs: split(inputs), Outputs: split(outputs), Attrs: split(attrs)}
}

func TestSpecsGiveTensorFlowsSignatures(t *testing.T) {
	for _, spec := range []Spec{
		specOf("Pack", "values: N * T", "output: T", "N: int; T: type; axis: int = 0"),
		specOf("IdentityN", "input: T", "output: T", "T: list(type)"),
		specOf("AssignAdd", "ref: Ref(T); value: T", "output_ref: Ref( T )", "T: numbertype; use_locking: bool = false"),
		specOf("ReadVariableOp", "resource: resource", "value: dtype", "dtype: type"),
		specOf("Placeholder", "", "output: dtype", "dtype: type; shape: shape = { unknown_rank: true }"),
		specOf("Squeeze", "input: T", "output: T", "T: type; squeeze_dims: list(int) >= 0 = []"),
		specOf("Size", "input:T", "output:out_type", "T:type;out_type:{int32, int64}=DT_INT32"),
		specOf("Relu6", "features: T", "activations: T", "T: realnumbertype"),
		specOf("StringLength", "input: string", "output: int32", `unit: {'BYTE', "UTF8_CHAR"} = 'BYTE'`),
		specOf("LeakyRelu", "features: T", "activations: T", "alpha: float = 0.2; T: {half, bfloat16, float, double} = DT_FLOAT"),
	} {
		if def, err := spec.Parse(); err != nil || !proto.Equal(def, Lookup(spec.Name)) {
			t.Errorf("got %v and %v, want %v", def, err, Lookup(spec.Name))
		}
	}
}

func TestBadSpecs(t *testing.T) {
	for want, spec := range map[string]Spec{
		"not an op's name":       specOf("lower", "", "", ""),
		"T is neither":           specOf("A", "x: T", "", ""),
		"N is not an int":        specOf("A", "x: N * float", "", "N: float"),
		"lower case":             specOf("A", "", "Y: float", ""),
		"taken":                  specOf("A", "x: float; x: int32", "", ""),
		`"flot" is not a type`:   specOf("A", "", "", "T: {flot}"),
		`"int32" is not a type`:  specOf("A", "", "", "n: int32"),
		"1.5 is not a int":       specOf("A", "", "", "n: int = 1.5"),
		"below its minimum":      specOf("A", "", "", "n: int >= 2 = 1"),
		"not one of":             specOf("A", "", "", "mode: {'a'} = 'b'"),
		"cannot have the minim":  specOf("A", "", "", "f: float >= 1"),
		`expected "name: type",`: specOf("A", "", "", "n int"),
	} {
		if _, err := spec.Parse(); !errors.Is(err, status.InvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", spec, err, want)
		}
	}
}

func TestRegister(t *testing.T) {
	def := &pb.OpDef{Name: "Abacus"}
	t.Cleanup(func() { registered.Delete(def.Name) })
	if err := Register(def); err != nil || Lookup(def.Name) != def || !slices.Contains(Names(), def.Name) || !slices.IsSorted(Names()) {
		t.Errorf("the op is not registered: %v", err)
	}
	for _, name := range []string{def.Name, "Abs"} {
		if err := Register(&pb.OpDef{Name: name}); !errors.Is(err, status.AlreadyExists) {
			t.Errorf("a second %s gave %v", name, err)
		}
	}
}

func FuzzSpec(f *testing.F) {
	f.Add("x: N * T", "N: int >= 2; T: {numbertype, string} = DT_FLOAT; s: list({'a', 'b'}) = ['a']")
	f.Fuzz(func(t *testing.T, args, attrs string) {
		if _, err := specOf("A", args, args, attrs).Parse(); err != nil && !errors.Is(err, status.InvalidArgument) {
			t.Error(err)
		}
	})
}
