package train_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

const steps, distinctBatches = 50, 5

// findings is what testdata/peer.py prints.
type findings struct {
	Losses        map[string][]float32
	Resumed       []float32
	Predictions   map[string]map[string]map[string][]float32 // by model, way of loading and output
	GradientNorms []float32
	Events        []string
}

// A comparison leaves files in a folder for TensorFlow, and returns what judges its findings.
type comparison func(t *testing.T, dir string) func(*testing.T, findings)

// TestWithTensorFlow starts TensorFlow once for all its comparisons, since that is slow.
func TestWithTensorFlow(t *testing.T) {
	if os.Getenv("RUNNEL_TF_PYTHON") == "" {
		t.Skip("RUNNEL_TF_PYTHON is not set")
	}
	dir, judges := t.TempDir(), map[string]func(*testing.T, findings){}
	for name, prepare := range map[string]comparison{
		"losses": compareLosses, "checkpoints": compareCheckpoints, "export": compareExport,
		"fine-tuning": compareFineTuning, "events": compareEvents,
	} {
		judges[name] = prepare(t, dir)
	}
	var found findings
	check(t, json.Unmarshal(tftest.Run(t, "testdata/peer.py", dir), &found))
	for name, judge := range judges {
		t.Run(name, func(t *testing.T) { judge(t, found) })
	}
}

// experiment is a CNN, with an embedding for the sake of sparse gradients, and its data.
type experiment struct {
	s                     *op.Scope
	weights               []*op.Variable
	images, words, labels *op.Variable
	optimizer             *train.Optimizer
}

func newExperiment(t *testing.T, rule train.Rule) *experiment {
	const batch = 16
	s, random := newScope(t), rand.New(rand.NewPCG(5, 6))
	e := &experiment{
		s:       s,
		weights: append(newNetwork(s, []int64{3, 3, 3, 8}, []int64{3, 3, 8, 16}, []int64{3 * 3 * 16, 10}), variable(s, "table", normal(random, 1, 30, 10))),
		images:  variable(s, "images", normal(random, 1, distinctBatches, batch, 12, 12, 3)),
		words:   variable(s, "words", integers(random, 30, distinctBatches, batch)),
		labels:  variable(s, "labels", integers(random, 10, distinctBatches, batch)),
	}
	e.optimizer = train.NewOptimizer(s, rule, e.weights...)
	return e
}

func (e *experiment) logits(s *op.Scope, images, words tf.Output) tf.Output {
	return op.AddV2(s, network(e.weights[:6]).logits(s, images), op.ResourceGather(s, e.weights[6].Handle(), words, tf.Float))
}

func (e *experiment) batch(i int) (inputs []tf.Output) {
	for _, data := range []*op.Variable{e.images, e.words, e.labels} {
		inputs = append(inputs, op.ResourceGather(e.s, data.Handle(), op.Const(e.s, int32(i%distinctBatches)), data.DataType()))
	}
	return inputs
}

func (e *experiment) fit(t *testing.T, prepare func(op.Body) op.Body, from, to int) (losses []float32) {
	step := prepare(func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{e.optimizer.Minimize(s, func(s *op.Scope) tf.Output { return crossEntropy(s, e.logits(s, in[0], in[1]), in[2]) })}
	})
	for i := from; i < to; i++ {
		loss := step(e.s, e.batch(i))
		check(t, e.s.Err())
		losses = append(losses, tensor.Data[float32](valueOf(t, e.s, loss[0]))...)
	}
	return losses
}

func (e *experiment) model() train.Variables {
	return train.Variables{}.With("weights", numbered(e.weights))
}

func (e *experiment) state() train.Variables { return e.model().With("optimizer", e.optimizer.State()) }

func expectLosses(t *testing.T, got, want []float32) {
	t.Helper()
	if err := optest.Compare(tensor.Vector(got...), tensor.Vector(want...), 0, 1e-3); err != nil {
		t.Error(err)
	}
	if got[len(got)-distinctBatches] > 0.95*got[0] {
		t.Errorf("the loss hardly fell: %v", got)
	}
}

func compareLosses(t *testing.T, dir string) func(*testing.T, findings) {
	e := newExperiment(t, train.SGD{})
	check(t, e.model().With("", train.ByName(e.images, e.words, e.labels)).Save(e.s, filepath.Join(dir, "start")))
	return func(t *testing.T, found findings) {
		for name, rule := range map[string]train.Rule{
			"sgd":      train.SGD{LearningRate: 0.1},
			"momentum": train.SGD{Momentum: 0.9},
			"nesterov": train.SGD{Momentum: 0.8, Nesterov: true},
			"adam":     train.Adam{},
			"adamw":    train.AdamW{LearningRate: 0.003, WeightDecay: 0.5, Beta1: 0.8, Beta2: 0.99, Epsilon: 1e-5},
		} {
			t.Run(name, func(t *testing.T) {
				eagerAndTraced(t, func(t *testing.T, prepare func(op.Body) op.Body) {
					expectLosses(t, newExperiment(t, rule).fit(t, prepare, 0, steps), found.Losses[name])
				})
			})
		}
	}
}

func compareCheckpoints(t *testing.T, dir string) func(*testing.T, findings) {
	ours, series := newExperiment(t, train.Adam{}), train.Checkpoints{Dir: filepath.Join(dir, "series")}
	ours.fit(t, traced, 0, steps/2)
	must(series.Save(ours.s, ours.state()))
	return func(t *testing.T, found findings) {
		expectLosses(t, ours.fit(t, traced, steps/2, steps), found.Resumed)
		latest := must(series.Latest())
		if left := must(filepath.Glob(filepath.Join(series.Dir, "ckpt-1.*"))); filepath.Base(latest) != "ckpt-2" || len(left) > 0 {
			t.Errorf("TensorFlow did not continue the series: it saved %s and left %q", latest, left)
		}
		for prefix, part := range map[string]func(*experiment) train.Variables{
			latest: (*experiment).state, filepath.Join(dir, "by_name"): (*experiment).model,
		} {
			theirs := newExperiment(t, train.Adam{})
			check(t, part(theirs).Restore(theirs.s, prefix))
			for path, v := range part(theirs) {
				expectNear(t, path, valueOf(t, theirs.s, v.Read(theirs.s)), valueOf(t, ours.s, part(ours)[path].Read(ours.s)), 1e-4)
			}
		}
	}
}

// leaveInputs writes the inputs for the model that goes in the folder whose name it returns.
func leaveInputs(t *testing.T, dir, name string, inputs tensors) string {
	dir = filepath.Join(dir, "models", name)
	check(t, os.MkdirAll(dir, 0o700))
	for name, value := range inputs {
		file := must(os.Create(filepath.Join(dir, name+".npy")))
		check(t, npy.Encode(file, value))
		check(t, file.Close())
	}
	return filepath.Join(dir, "model")
}

func expectPredictions(t *testing.T, found findings, model string, want tensors) {
	t.Helper()
	for _, way := range []string{"objects", "graph"} {
		for name, value := range want {
			got := tensor.Vector(found.Predictions[model][way][name]...)
			expectNear(t, model+" by its "+way+", "+name, got, value.Reshape(value.Len()), 1e-4)
		}
	}
}

func compareExport(t *testing.T, dir string) func(*testing.T, findings) {
	e := newExperiment(t, train.Adam{})
	e.fit(t, traced, 0, 3)
	// The names are not in order, and the control flow needs functions of its own.
	serve := op.NewFunction("serve", func(s *op.Scope, in []tf.Output) []tf.Output {
		logits := e.logits(s, in[1], in[0])
		total := op.Sum(s, logits, op.Const(s, []int32{0, 1}))
		size := op.If(s, op.Less(s, total, op.Const(s, float32(0))),
			func(s *op.Scope) []tf.Output { return []tf.Output{op.Neg(s, total)} },
			func(*op.Scope) []tf.Output { return []tf.Output{total} })
		return append(size, logits)
	}, tf.TensorInfo{Name: "words", DType: tf.Int32, Shape: tf.MakeShape(-1)}, tf.TensorInfo{Name: "images", DType: tf.Float, Shape: tf.MakeShape(-1, 12, 12, 3)})
	in := e.batch(0)
	path := leaveInputs(t, dir, "traced", tensors{"images": valueOf(t, e.s, in[0]), "words": valueOf(t, e.s, in[1])})
	check(t, train.Export(e.s, path, e.model(), train.Signature{Function: serve, Outputs: []string{"size", "logits"}}))
	return func(t *testing.T, found findings) {
		tape := op.NewTape(e.s, op.Handles(e.weights...)...)
		out := serve.Call(tape.Scope(), in[1], in[0])
		expectPredictions(t, found, "traced", tensors{"size": valueOf(t, e.s, out[0]), "logits": valueOf(t, e.s, out[1])})
		var norms []float32
		for _, g := range tape.Gradients(e.s, []tf.Output{op.Square(tape.Scope(), out[1])}, op.Handles(e.weights...)) {
			norm := op.Sqrt(e.s, op.Mul(e.s, op.L2Loss(e.s, g), op.Const(e.s, float32(2))))
			norms = append(norms, tensor.Data[float32](valueOf(t, e.s, norm))...)
		}
		expectNear(t, "the norms of the gradients", tensor.Vector(found.GradientNorms...), tensor.Vector(norms...), 1e-4)
	}
}

func compareFineTuning(t *testing.T, dir string) func(*testing.T, findings) {
	subjects, want := []subject{keras3Subject()}, map[string]tensors{}
	if os.Getenv("RUNNEL_CORPUS") != "" {
		for _, name := range []string{"features/keras2_decoder", "features/keras3_causal_attention", "models/mlnet_mnist_conv"} {
			subjects = append(subjects, recordedSubject(t, filepath.Join(os.Getenv("RUNNEL_CORPUS"), name)))
		}
	}
	for _, subject := range subjects {
		want[subject.name] = subject.fineTune(t, leaveInputs(t, dir, subject.name, subject.inputs))
	}
	return func(t *testing.T, found findings) {
		for name, outputs := range want {
			expectPredictions(t, found, name, outputs)
		}
	}
}

func compareEvents(t *testing.T, dir string) func(*testing.T, findings) {
	writeEvents(t, filepath.Join(dir, "events"))
	return func(t *testing.T, found findings) {
		want := []string{"scalars [(1, 2.5), (2, 0.25)]", "histogram -1.0 3.0 4.0", "image [[[7], [9]]]", "text *naïve*"}
		if !slices.Equal(found.Events, want) {
			t.Errorf("TensorBoard read %q, want %q", found.Events, want)
		}
	}
}
