package train_test

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

var release = flag.String("release", "", "add what this code stores to testdata/released, under this name")

// TestReleasedFilesOpen holds every later version to the files that releases wrote. Never rewrite those.
func TestReleasedFilesOpen(t *testing.T) {
	const root = "testdata/released"
	build := func(weight, bias float32) (*op.Scope, train.Variables, *train.Optimizer) {
		s := newScope(t)
		w, b := variable(s, "weight", []float32{weight, -weight}), variable(s, "bias", bias)
		optimizer := train.NewOptimizer(s, train.Adam{LearningRate: 0.5}, w, b)
		return s, train.ByName(w, b).With("optimizer", optimizer.State()), optimizer
	}
	step := func(s *op.Scope, variables train.Variables, optimizer *train.Optimizer) {
		optimizer.Minimize(s, func(s *op.Scope) tf.Output {
			return op.Sum(s, op.Mul(s, variables["weight"].Read(s), variables["bias"].Read(s)), op.Const(s, int32(0)))
		})
	}
	s, trained, optimizer := build(2, 3)
	step(s, trained, optimizer)
	if *release != "" {
		dir := filepath.Join(root, *release)
		must(train.Checkpoints{Dir: filepath.Join(dir, "checkpoints")}.Save(s, trained))
		signature := train.Signature{Function: affine(trained["weight"], trained["bias"]), Outputs: []string{"y", "product"}}
		check(t, train.Export(s, filepath.Join(dir, "model"), nil, signature))
		writeEvents(t, filepath.Join(dir, "events"))
	}
	dirs := must(filepath.Glob(root + "/*"))
	if len(dirs) == 0 {
		t.Fatal("no release has left files")
	}
	for _, dir := range dirs {
		fresh, restored, _ := build(0, 0)
		check(t, restored.Restore(fresh, must(train.Checkpoints{Dir: filepath.Join(dir, "checkpoints")}.Latest())))
		for path, v := range restored {
			expectNear(t, dir+": "+path, valueOf(t, fresh, v.Read(fresh)), valueOf(t, s, trained[path].Read(s)), 1e-5)
		}
		y := predict(t, filepath.Join(dir, "model"), "", tensors{"x": tensor.Vector[float32](1, 10)})["y"]
		expectNear(t, dir+": y", y, tensor.Vector[float32](4.5, -22), 1e-4)
		expectEvents(t, filepath.Join(dir, "events"))
	}
}
