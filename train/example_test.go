package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

// Fit a line with a traced step.
func Example() {
	eager, err := tf.NewContext(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer eager.Close()
	s := op.NewEagerScope(context.Background(), eager)

	slope := op.NewVariable(s, "slope", op.Const(s, float32(0)))
	optimizer := train.NewOptimizer(s, train.SGD{Momentum: 0.5}, slope)
	step := op.NewFunction("step", func(s *op.Scope, in []tf.Output) []tf.Output {
		loss := optimizer.Minimize(s, func(s *op.Scope) tf.Output {
			return op.L2Loss(s, op.Sub(s, op.Mul(s, slope.Read(s), in[0]), in[1]))
		})
		return []tf.Output{loss}
	})
	for range 100 {
		step.Call(s, op.Const(s, []float32{1, 2, 3}), op.Const(s, []float32{3, 6, 9}))
	}
	fitted, err := slope.Read(s).Tensor()
	if err != nil {
		fmt.Println(s.Err(), err)
		return
	}
	fmt.Printf("%.3f\n", fitted.Value())
	// Output: 3.000
}

// workshop gives an example an eager scope and an empty folder.
func workshop() (s *op.Scope, dir string, cleanUp func()) {
	eager, dir := must(tf.NewContext(nil)), must(os.MkdirTemp("", "example"))
	return op.NewEagerScope(context.Background(), eager), dir, func() { _, _ = eager.Close(), os.RemoveAll(dir) }
}

// Change the gradients before they are applied: here, clip them.
func ExampleOptimizer_Apply() {
	s, _, cleanUp := workshop()
	defer cleanUp()
	w := op.NewVariable(s, "w", op.Const(s, []float32{0.5, 100}))
	optimizer := train.NewOptimizer(s, train.SGD{LearningRate: 1}, w)

	tape := op.NewTape(s, w.Handle())
	loss := op.L2Loss(tape.Scope(), w.Read(tape.Scope()))
	gradients := tape.SparseGradients(s, []tf.Output{loss}, op.Handles(w))
	for i, g := range gradients {
		gradients[i].Values = op.ClipByValue(s, g.Values, op.Const(s, float32(-1)), op.Const(s, float32(1)))
	}
	optimizer.Apply(s, gradients)
	fmt.Println(must(w.Read(s).Tensor()).Value())
	// Output: [0 99]
}

func ExampleCheckpoints() {
	s, dir, cleanUp := workshop()
	defer cleanUp()
	w := op.NewVariable(s, "w", op.Const(s, []float32{1, 2}))
	optimizer := train.NewOptimizer(s, train.Adam{}, w)

	// In Python: tf.train.Checkpoint(w=w, optimizer=optimizer)
	state := train.ByName(w).With("optimizer", optimizer.State())
	checkpoints := train.Checkpoints{Dir: dir, Keep: 3}
	fmt.Println(filepath.Base(must(checkpoints.Save(s, state))))

	w.Assign(s, op.Const(s, []float32{0, 0}))
	err := state.Restore(s, must(checkpoints.Latest()))
	fmt.Println(must(w.Read(s).Tensor()).Value(), err)
	// Output:
	// ckpt-1
	// [1 2] <nil>
}

func ExampleExport() {
	s, dir, cleanUp := workshop()
	defer cleanUp()
	factor := op.NewVariable(s, "factor", op.Const(s, float32(3)))
	scale := op.NewFunction("scale", func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{op.Mul(s, in[0], factor.Read(s))}
	}, tf.TensorInfo{Name: "x", DType: tf.Float, Shape: tf.MakeShape(-1)})
	fmt.Println(train.Export(s, dir, train.ByName(factor), train.Signature{Function: scale, Outputs: []string{"y"}}))

	model := must(runnel.Load(dir))
	defer model.Close()
	outputs := must(model.Run(context.Background(), runnel.Tensors{"x": runnel.FromSlice([]float32{1, 2})}))
	fmt.Println(runnel.Data[float32](outputs["y"]))
	// Output:
	// <nil>
	// [3 6] <nil>
}

// Fine-tune a loaded model, until it gives some features a score of 20.
func ExampleExportModel() {
	s, dir, cleanUp := workshop()
	defer cleanUp()
	model := must(op.LoadModel(context.Background(), "../testdata/grader"))
	defer model.Close()
	features := runnel.FromSlice([]float32{1, 1, 1}, 1, 3)
	optimizer := train.NewOptimizer(s, train.SGD{LearningRate: 0.2}, train.Trainable(model)...)
	for range 20 {
		optimizer.Minimize(s, func(s *op.Scope) tf.Output {
			outputs := model.Call(s, "serving_default", map[string]tf.Output{"features": op.Const(s, features)})
			return op.L2Loss(s, op.Sub(s, outputs["score"], op.Const(s, float32(20))))
		})
	}
	fmt.Println(train.ExportModel(s, dir, model))

	tuned := must(runnel.Load(dir))
	defer tuned.Close()
	outputs := must(tuned.Run(context.Background(), runnel.Tensors{"features": features}))
	fmt.Printf("%.2f\n", must(runnel.Data[float32](outputs["score"])))
	// Output:
	// <nil>
	// [20.00]
}

func ExampleSummaryWriter() {
	_, dir, cleanUp := workshop()
	defer cleanUp()
	summaries := must(train.NewSummaryWriter(dir)) // to see them: tensorboard --logdir DIR
	fmt.Println(summaries.Scalar("loss", 1, 0.25), summaries.Text("notes", 1, "Warm-up is **over**."), summaries.Close())
	// Output: <nil> <nil> <nil>
}
