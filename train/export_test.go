package train_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

type tensors = map[string]*tensor.Tensor

// predict runs a saved model as runnel.Load does.
func predict(t *testing.T, dir, signature string, inputs tensors) tensors {
	t.Helper()
	m, err := model.Load(t.Context(), dir, model.Options{})
	check(t, err)
	defer m.Close()
	outputs, err := must(m.Signature(signature)).Run(t.Context(), inputs)
	check(t, err)
	return outputs
}

func affine(weight, bias *op.Variable) *op.Function {
	return op.NewFunction("affine", func(s *op.Scope, in []tf.Output) []tf.Output {
		product := op.Mul(s, in[0], weight.Read(s))
		return []tf.Output{op.AddV2(s, product, bias.Read(s)), product}
	}, tf.TensorInfo{Name: "x", DType: tf.Float, Shape: tf.MakeShape(-1)})
}

func TestExport(t *testing.T) {
	s, dir := newScope(t), filepath.Join(t.TempDir(), "new", "model")
	weight, bias := variable(s, "a weight!", float32(2)), variable(s, "a weight!", float32(1))
	forward := train.Signature{Function: affine(weight, bias), Outputs: []string{"y", "product"}}
	swapped := train.Signature{Key: "swapped/around", Function: affine(bias, weight), Outputs: forward.Outputs}
	x := tensors{"x": tensor.Vector[float32](1, 10)}

	check(t, train.Export(s, dir, train.Variables{"variables/0": bias}, forward, swapped))
	expectNear(t, "y", predict(t, dir, "", x)["y"], tensor.Vector[float32](3, 21), 0)
	expectNear(t, "product", predict(t, dir, "", x)["product"], tensor.Vector[float32](2, 20), 0)
	expectNear(t, "swapped", predict(t, dir, swapped.Key, x)["y"], tensor.Vector[float32](3, 12), 0)

	weight.Assign(s, op.Const(s, float32(5)))
	check(t, train.Export(s, dir, nil, forward))
	expectNear(t, "y again", predict(t, dir, "", x)["y"], tensor.Vector[float32](6, 51), 0)
	check(t, train.Variables{"variables/0": bias}.Restore(s, filepath.Join(dir, "variables", "variables")))
	expectHolds(t, s, bias, float32(5))
}

func TestExportRefuses(t *testing.T) {
	s := newScope(t)
	v := variable(s, "v", float32(1))
	good := train.Signature{Function: affine(v, v), Outputs: []string{"y", "product"}}
	for want, export := range map[string]func(dir string) error{
		"at least one signature": func(dir string) error { return train.Export(s, dir, nil) },
		"no function":            func(dir string) error { return train.Export(s, dir, nil, train.Signature{}) },
		"key is taken":           func(dir string) error { return train.Export(s, dir, nil, good, good) },
		"kept for signatures":    func(dir string) error { return train.Export(s, dir, train.Variables{"signatures/v": v}, good) },
		"is nil":                 func(dir string) error { return train.Export(s, dir, train.Variables{"v": nil}, good) },
		"no model":               func(dir string) error { return train.ExportModel(s, dir, nil) },
		"name is empty":          func(string) error { return train.Export(s, "", nil, good) },
		"names 0 outputs":        func(dir string) error { return train.Export(s, dir, nil, train.Signature{Function: good.Function}) },
		"a name of its own": func(dir string) error {
			return train.Export(s, dir, nil, train.Signature{Function: good.Function, Outputs: []string{"y", "y"}})
		},
	} {
		dir := filepath.Join(t.TempDir(), "model")
		if err := export(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the folder was made", want)
		}
	}
}

// subject is a model to fine-tune, with inputs for its default signature.
type subject struct {
	name, dir string
	inputs    tensors
}

func keras3Subject() subject {
	images := inner(must(tf.NewTensor(normal(rand.New(rand.NewPCG(7, 8)), 1, 4, 6, 6, 2))))
	return subject{"keras3", "testdata/keras3", tensors{"image": images}}
}

func recordedSubject(t *testing.T, dir string) subject {
	var recorded struct {
		Model  string
		Inputs map[string]string
	}
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "case.json"))), &recorded))
	inputs := tensors{}
	for name, file := range recorded.Inputs {
		inputs[name] = must(npy.Decode(must(os.ReadFile(filepath.Join(dir, file)))))
	}
	return subject{filepath.Base(dir), filepath.Join(dir, recorded.Model), inputs}
}

// fineTune shrinks the model's float outputs for a few steps, exports it, and returns those outputs.
func (sub subject) fineTune(t *testing.T, to string) tensors {
	t.Helper()
	s, loaded := newScope(t), must(op.LoadModel(t.Context(), sub.dir))
	defer loaded.Close()
	inputs := map[string]tf.Output{}
	for name, value := range sub.inputs {
		inputs[name] = op.Const(s, outer(value))
	}
	call := func(s *op.Scope) map[string]tf.Output {
		outputs := loaded.Call(s, "", inputs)
		maps.DeleteFunc(outputs, func(_ string, y tf.Output) bool { return y.DataType() != tf.Float })
		return outputs
	}
	optimizer := train.NewOptimizer(s, train.Adam{LearningRate: 0.01}, train.Trainable(loaded)...)
	for range 3 {
		optimizer.Minimize(s, func(s *op.Scope) tf.Output {
			var sizes []tf.Output
			for _, y := range call(s) {
				sizes = append(sizes, op.L2Loss(s, y))
			}
			return op.AddN(s, sizes)
		})
	}
	after, before := tensors{}, predict(t, sub.dir, "", sub.inputs)
	for name, y := range call(s) {
		if after[name] = valueOf(t, s, y); optest.Compare(after[name], before[name], 1e-3, 1e-3) == nil {
			t.Errorf("%s: training did not change %q", sub.name, name)
		}
	}
	check(t, train.ExportModel(s, to, loaded))
	for name, want := range after {
		expectNear(t, sub.name+", "+name, predict(t, to, "", sub.inputs)[name], want, 1e-5)
	}
	return after
}

func TestFineTunedKerasModelHasBothCopiesOfEachWeightChanged(t *testing.T) {
	sub, dir := keras3Subject(), t.TempDir()
	sub.fineTune(t, dir)
	original := must(bundle.Open(vfs.Local{}, sub.dir+"/variables/variables"))
	tuned := must(bundle.Open(vfs.Local{}, dir+"/variables/variables"))
	objects, copies := must(checkpoint.ReadGraph(tuned)), map[string][]*tensor.Tensor{}
	for id := range objects {
		if key, name := objects.Variable(int32(id)); key != "" {
			copies[name] = append(copies[name], must(tuned.Read(key)))
			if same := optest.Compare(must(tuned.Read(key)), must(original.Read(key)), 0, 0) == nil; same != strings.Contains(name, "moving_") {
				t.Errorf("%s, at %s: unchanged is %v", name, key, same)
			}
		}
	}
	if len(copies) != 8 {
		t.Fatalf("the weights are %q", slices.Sorted(maps.Keys(copies)))
	}
	for name, values := range copies {
		expectNear(t, name, values[0], values[1], 0)
	}
}

func TestFineTuningKeepsAssetsAndWorksInPlace(t *testing.T) {
	dir := t.TempDir()
	sub := subject{"grader", "../testdata/grader", tensors{"features": tensor.Of([]float32{1, 2, 3}, 1, 3)}}
	sub.fineTune(t, dir)
	sub.dir = dir
	sub.fineTune(t, dir)
	expectNear(t, "rank", predict(t, dir, "rank_words", tensors{"words": tensor.Vector("good")})["rank"], tensor.Vector[int64](2), 0)
}

func TestFineTunesAModelThatItsRestoreOpLeavesEmpty(t *testing.T) {
	subject{"module", "../internal/model/testdata/keras_in_module", tensors{"x": tensor.Of([]float32{1, 2}, 1, 2)}}.fineTune(t, t.TempDir())
}

func TestExportsANewHeadOnALoadedModel(t *testing.T) {
	s, sub, dir := newScope(t), keras3Subject(), t.TempDir()
	base, head := must(op.LoadModel(t.Context(), sub.dir)), newNetwork(s, []int64{3, 2})
	defer base.Close()
	serve := op.NewFunction("serve", func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{head.logits(s, base.Call(s, "", map[string]tf.Output{"image": in[0]})["output_0"])}
	}, tf.TensorInfo{Name: "image", DType: tf.Float, Shape: tf.MakeShape(-1, 6, 6, 2)})
	check(t, train.Export(s, dir, nil, train.Signature{Function: serve, Outputs: []string{"y"}}))
	want := serve.Call(s, op.Const(s, outer(sub.inputs["image"])))
	expectNear(t, "y", predict(t, dir, "", sub.inputs)["y"], valueOf(t, s, want[0]), 1e-5)
}

func TestExportModelNoticesThatItsSourceWasReplaced(t *testing.T) {
	s, dir := newScope(t), t.TempDir()
	v := variable(s, "v", float32(1))
	check(t, train.Export(s, dir, nil, train.Signature{Function: affine(v, v), Outputs: []string{"a", "b"}}))
	loaded := must(op.LoadModel(t.Context(), dir))
	defer loaded.Close()
	check(t, train.Export(s, dir, nil, train.Signature{Function: affine(v, v), Outputs: []string{"c", "d"}}))
	if err := train.ExportModel(s, t.TempDir(), loaded); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %v", err)
	}
}

func TestEveryPublishedModelKeepsNewValues(t *testing.T) {
	if os.Getenv("RUNNEL_CORPUS") == "" {
		t.Skip("RUNNEL_CORPUS is not set")
	}
	for _, index := range must(filepath.Glob(filepath.Join(os.Getenv("RUNNEL_CORPUS"), "*/*/model/variables/variables.index"))) {
		dir := filepath.Dir(filepath.Dir(index))
		t.Run(filepath.Base(filepath.Dir(dir)), func(t *testing.T) {
			var recorded struct{ Tags []string }
			check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "../case.json"))), &recorded))
			s, to := newScope(t), t.TempDir()
			loaded, err := op.LoadModel(t.Context(), dir, recorded.Tags...)
			check(t, err)
			defer loaded.Close()
			for _, v := range train.Trainable(loaded) {
				v.Assign(s, op.AddV2(s, v.Read(s), op.OnesLike(s, v.Read(s))))
			}
			err = train.ExportModel(s, to, loaded)
			if strings.Contains(dir, "half_plus_two_main_op") { // its init op sets every variable
				if err == nil || !strings.Contains(err.Error(), "would be lost") {
					t.Errorf("got %v", err)
				}
				return
			}
			check(t, err)
			again := must(op.LoadModel(t.Context(), to, recorded.Tags...))
			defer again.Close()
			for i, v := range train.Trainable(loaded) {
				expectNear(t, v.Name(), valueOf(t, s, train.Trainable(again)[i].Read(s)), valueOf(t, s, v.Read(s)), 0)
			}
		})
	}
}
