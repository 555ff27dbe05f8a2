package ops_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
)

func TestEachOpIsDefinedOnceAndWhole(t *testing.T) {
	families := map[string]string{}
	for _, family := range ops.Families() {
		registry := kernel.NewRegistry(family.Register)
		for _, name := range registry.Names() {
			if other := families[name]; other != "" {
				t.Errorf("%s is in %s and in %s", name, other, family.Name)
			}
			families[name] = family.Name
			if op := registry.Lookup(name); opdef.Lookup(name) == nil || op.Shape == nil || (op.Run == nil) == (op.New == nil) {
				t.Errorf("%s needs a signature, a rule and one kernel", name)
			}
		}
	}
}

func TestEveryRecordedOpHasAKernel(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(optest.CorpusDir(t, "ops"), "*.jsonl.gz"))
	if err != nil || len(files) == 0 {
		t.Fatal("the corpus has no ops:", err)
	}
	for _, file := range files {
		if name := strings.TrimSuffix(filepath.Base(file), ".jsonl.gz"); ops.Builtin().Lookup(name) == nil {
			t.Errorf("%s has no kernel", name)
		}
	}
}

func TestOpsTakeTensorFlowsTypes(t *testing.T) {
	var types map[string]map[string][]tensor.DType
	if err := json.Unmarshal(tftest.Run(t, "testdata/kernels.py"), &types); err != nil || len(types) == 0 {
		t.Fatal("TensorFlow listed no kernels:", err)
	}
	for _, name := range ops.Builtin().Names() {
		attr := ops.Builtin().Lookup(name).TypeAttr()
		var allowed []pb.DataType
		for _, def := range opdef.Lookup(name).Attr {
			if def.Name == attr {
				allowed = def.AllowedValues.GetList().GetType()
			}
		}
		for _, dtype := range types[name][attr] {
			reachable := dtype.Valid() && (allowed == nil || slices.Contains(allowed, pb.DataType(dtype)))
			// The only variants that can be conjugated are CSR sparse matrices, for which there are no ops.
			if reachable && (name != "Conj" || dtype != tensor.Variant) && !ops.Builtin().Supports(name, dtype) {
				t.Errorf("%s lacks %s=%v", name, attr, dtype)
			}
		}
	}
}
