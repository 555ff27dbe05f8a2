// Finetune adapts a SavedModel that TensorFlow trained on light digits to dark ones, and saves it again.
//
//	go run ./examples/finetune --out /tmp/dark_digits
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"

	"github.com/runnel-ml/runnel/examples/internal/digits"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

const epochs, batchSize = 5, 50

func main() {
	from := flag.String("model", "testdata/digits", "the `folder` of a SavedModel that turns \"image\" into \"scores\"")
	to := flag.String("out", "", "write the fine-tuned SavedModel to this `folder`")
	flag.Parse()
	if err := run(context.Background(), *from, *to, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func darkDigits() (training, test digits.Set, err error) {
	training, test, err = digits.Load()
	for _, pixels := range [][]float32{training.Pixels, test.Pixels} {
		for i := range pixels {
			pixels[i] = 1 - pixels[i]
		}
	}
	return training, test, err
}

func run(ctx context.Context, from, to string, out io.Writer) (err error) {
	training, test, err := darkDigits()
	if err != nil {
		return err
	}
	model, err := op.LoadModel(ctx, from)
	if err != nil {
		return err
	}
	defer model.Close()
	eager, err := tf.NewContext(nil)
	if err != nil {
		return err
	}
	defer eager.Close()
	s := op.NewEagerScope(ctx, eager)

	// A loaded signature is a differentiable function of the model's variables.
	// To keep some of them fixed, leave them out of the optimiser's list.
	classify := func(s *op.Scope, images tf.Output) tf.Output {
		return model.Call(s, "serving_default", map[string]tf.Output{"image": images})["scores"]
	}
	optimizer := train.NewOptimizer(s, train.AdamW{LearningRate: 3e-3}, train.Trainable(model)...)
	step := op.NewFunction("step", func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{optimizer.Minimize(s, func(s *op.Scope) tf.Output { return crossEntropy(s, classify(s, in[0]), in[1]) })}
	})

	random := rand.New(rand.NewPCG(1, 0))
	for epoch := 0; ; epoch++ {
		scores, err := classify(s, op.Const(s, test.Images())).Tensor()
		if err != nil {
			return errors.Join(s.Err(), err)
		}
		_, _ = fmt.Fprintf(out, "after %d epochs: test accuracy %.1f%%\n", epoch, 100*test.Accuracy(scores.Value().([][]float32)))
		if epoch == epochs {
			break
		}
		for batch := range training.Batches(batchSize, random) {
			step.Call(s, op.Const(s, batch.Images()), op.Const(s, batch.Labels))
		}
	}
	if to == "" {
		return nil
	}
	return train.ExportModel(s, to, model)
}

// crossEntropy is the mean loss of probabilities, which are all that the signature returns.
func crossEntropy(s *op.Scope, probabilities, labels tf.Output) tf.Output {
	logits := op.Log(s, op.AddV2(s, probabilities, op.Const(s, float32(1e-20))))
	losses, _ := op.SparseSoftmaxCrossEntropyWithLogits(s, logits, labels)
	return op.Mean(s, losses, op.Const(s, int32(0)))
}
