// Train fits a convolutional network to handwritten digits from scratch, and exports it as a SavedModel.
//
//	go run ./examples/train --out /tmp/digits
//	go run ./cmd/runnel run /tmp/digits --input testdata/digit.png
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/signal"

	"github.com/runnel-ml/runnel/examples/internal/digits"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

const batchSize, firstRate = 50, 4e-3

type settings struct {
	epochs                 int
	out, checkpoints, logs string
}

func main() {
	var set settings
	flag.IntVar(&set.epochs, "epochs", 20, "passes over the data")
	flag.StringVar(&set.out, "out", "", "write the SavedModel to this `folder`")
	flag.StringVar(&set.checkpoints, "checkpoints", "", "save each epoch to this `folder`, and resume from it")
	flag.StringVar(&set.logs, "logs", "", "write summaries for TensorBoard to this `folder`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, set, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "train:", err)
		os.Exit(1)
	}
}

// trainer is a network with all that fits and judges it.
type trainer struct {
	optimizer      *train.Optimizer
	step, classify *op.Function
	state          train.Variables
}

func newTrainer(s *op.Scope, net *network) *trainer {
	optimizer := train.NewOptimizer(s, train.Adam{}, net.variables...)
	images := tf.TensorInfo{Name: "image", DType: tf.Float, Shape: tf.MakeShape(-1, digits.Side, digits.Side, 1)}
	return &trainer{
		optimizer: optimizer,
		state:     train.ByName(net.variables...).With("optimizer", optimizer.State()),
		// The step is traced and compiled at its first call: forward pass, gradients and update.
		step: op.NewFunction("step", func(s *op.Scope, in []tf.Output) []tf.Output {
			return []tf.Output{optimizer.Minimize(s, func(s *op.Scope) tf.Output {
				losses, _ := op.SparseSoftmaxCrossEntropyWithLogits(s, net.logits(s, in[0]), in[1])
				return op.Mean(s, losses, op.Const(s, int32(0)))
			})}
		}),
		classify: op.NewFunction("classify", func(s *op.Scope, in []tf.Output) []tf.Output {
			return []tf.Output{op.Softmax(s, net.logits(s, in[0]))}
		}, images),
	}
}

func run(ctx context.Context, set settings, out io.Writer) (err error) {
	training, test, err := digits.Load()
	if err != nil {
		return err
	}
	eager, err := tf.NewContext(nil)
	if err != nil {
		return err
	}
	defer eager.Close()
	var summaries *train.SummaryWriter
	if set.logs != "" {
		if summaries, err = train.NewSummaryWriter(set.logs); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, summaries.Close()) }()
	}

	s := op.NewEagerScope(ctx, eager)
	net := newNetwork(s, rand.New(rand.NewPCG(1, 0)))
	t, checkpoints := newTrainer(s, net), train.Checkpoints{Dir: set.checkpoints, Keep: 3}
	if checkpoints.Dir != "" {
		if err := t.resume(s, checkpoints); err != nil {
			return err
		}
	}
	taken, err := value[int64](s, t.optimizer.Iterations().Read(s))
	if err != nil {
		return err
	}
	steps := len(training.Labels) / batchSize
	for epoch := int(taken) / steps; epoch < set.epochs; epoch++ {
		rate := firstRate * (1 + math.Cos(math.Pi*float64(epoch)/float64(set.epochs))) / 2
		t.optimizer.LearningRate().Assign(s, op.Const(s, float32(rate)))
		progress := newBar(out, fmt.Sprintf("epoch %2d/%d", epoch+1, set.epochs), steps)
		loss, err := t.fit(s, training, rand.New(rand.NewPCG(2, uint64(epoch))), progress)
		if err != nil {
			return err
		}
		scores, err := value[[][]float32](s, t.classify.Call(s, op.Const(s, test.Images()))...)
		if err != nil {
			return err
		}
		progress.finish(fmt.Sprintf("loss %.4f  test accuracy %.1f%%", loss, 100*test.Accuracy(scores)))
		if step := int64((epoch + 1) * steps); summaries != nil {
			err = errors.Join(summaries.Scalar("loss", step, loss), summaries.Scalar("accuracy", step, test.Accuracy(scores)))
		}
		if err == nil && checkpoints.Dir != "" {
			_, err = checkpoints.Save(s, t.state)
		}
		if err != nil {
			return err
		}
	}
	if set.out == "" {
		return nil
	}
	return train.Export(s, set.out, train.ByName(net.variables...), train.Signature{Function: t.classify, Outputs: []string{"scores"}})
}

func (t *trainer) resume(s *op.Scope, checkpoints train.Checkpoints) error {
	latest, err := checkpoints.Latest()
	if latest == "" {
		return err
	}
	return t.state.Restore(s, latest)
}

// fit makes one pass over the data, and returns the mean loss.
func (t *trainer) fit(s *op.Scope, data digits.Set, random *rand.Rand, progress *bar) (float64, error) {
	var total, count float64
	for batch := range data.Batches(batchSize, random) {
		loss, err := value[float32](s, t.step.Call(s, op.Const(s, batch.Images()), op.Const(s, batch.Labels))...)
		if err != nil {
			return 0, err
		}
		total, count = total+float64(loss), count+1
		progress.advance(fmt.Sprintf("loss %.4f", total/count))
	}
	return total / count, nil
}

// value returns the first of some eager results as a Go value, or the scope's error.
func value[T any](s *op.Scope, results ...tf.Output) (none T, err error) {
	if err := s.Err(); err != nil {
		return none, err
	}
	tensor, err := results[0].Tensor()
	if err != nil {
		return none, err
	}
	return tensor.Value().(T), nil
}
