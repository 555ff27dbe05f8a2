// Distributed trains one network on several processes, each with its share of every batch.
// When one is killed the others wait for it to be started again, and all resume from the last checkpoint.
//
//	for i in 0 1; do
//	  TF_CONFIG='{"cluster": {"worker": ["127.0.0.1:2222", "127.0.0.1:2223"]}, "task": {"type": "worker", "index": '$i'}}' \
//	    go run ./examples/distributed --checkpoints /tmp/digits &
//	done
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/cluster"
	"github.com/runnel-ml/runnel/examples/internal/digits"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

const batchSize, maxAttempts = 100, 10

type settings struct {
	epochs      int
	checkpoints string
}

func main() {
	var set settings
	flag.IntVar(&set.epochs, "epochs", 200, "passes over the data")
	flag.StringVar(&set.checkpoints, "checkpoints", "checkpoints", "the `folder` in which the first worker saves each epoch")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, set, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "distributed:", err)
		os.Exit(1)
	}
}

// run trains until it is done, and starts over from the checkpoint each time that a worker is lost.
func run(ctx context.Context, set settings, out io.Writer) error {
	config, err := cluster.ConfigFromEnv()
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		err := joinAndFit(ctx, config, set, out)
		if err == nil || ctx.Err() != nil || attempt == maxAttempts || errors.Is(err, runnel.InvalidArgument) {
			return err
		}
		fmt.Fprintln(out, "joining again after:", err)
	}
}

func joinAndFit(ctx context.Context, config cluster.Config, set settings, out io.Writer) error {
	eager, err := tf.NewContext(nil)
	if err != nil {
		return err
	}
	defer eager.Close() // which leaves the cluster
	member, err := cluster.Join(ctx, eager, config)
	if err != nil {
		return err
	}
	if err := fit(op.NewEagerScope(ctx, eager), member, set, out); err != nil {
		member.Abort(err) // so that the others do not wait
		return err
	}
	return member.Barrier(ctx, "done")
}

func fit(s *op.Scope, member *cluster.Member, set settings, out io.Writer) error {
	training, test, err := digits.Load()
	if err != nil {
		return err
	}
	net := newNetwork(s)
	optimizer := train.NewOptimizer(s, train.Adam{LearningRate: 3e-3}, net.variables()...).Across(member)
	step := op.NewFunction("step", func(s *op.Scope, in []tf.Output) []tf.Output {
		return []tf.Output{optimizer.Minimize(s, func(s *op.Scope) tf.Output {
			losses, _ := op.SparseSoftmaxCrossEntropyWithLogits(s, net.logits(s, in[0]), in[1])
			return op.Mean(s, losses, op.Const(s, int32(0)))
		})}
	})

	// Only the first worker uses the checkpoints. The others take its state, whether that is new or restored.
	state := train.ByName(net.variables()...).With("optimizer", optimizer.State())
	checkpoints, first := train.Checkpoints{Dir: set.checkpoints, Keep: 3}, member.Rank() == 0
	if first {
		if err := restore(s, checkpoints, state); err != nil {
			return err
		}
	}
	state.Broadcast(s, member)
	taken, err := value[int64](s, optimizer.Iterations().Read(s))
	if err != nil {
		return err
	}

	done := int(taken) / (len(training.Labels) / batchSize)
	fmt.Fprintf(out, "worker %d of %d starts after epoch %d\n", member.Rank(), member.Size(), done)
	for epoch := done + 1; epoch <= set.epochs; epoch++ {
		// All workers draw the same batches, and so need not tell each other which images they take.
		for batch := range training.Batches(batchSize, rand.New(rand.NewPCG(2, uint64(epoch)))) {
			own := share(batch, member.Rank(), member.Size())
			step.Call(s, op.Const(s, own.Images()), op.Const(s, own.Labels))
		}
		scores, err := value[[][]float32](s, net.logits(s, op.Const(s, test.Images())))
		if err == nil && first {
			_, err = checkpoints.Save(s, state)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "epoch %d: test accuracy %.1f%%\n", epoch, 100*test.Accuracy(scores))
	}
	return nil
}

func restore(s *op.Scope, checkpoints train.Checkpoints, state train.Variables) error {
	latest, err := checkpoints.Latest()
	if latest == "" {
		return err
	}
	return state.Restore(s, latest)
}

// share returns one worker's part of a batch.
func share(batch digits.Set, rank, size int) digits.Set {
	from, to := len(batch.Labels)*rank/size, len(batch.Labels)*(rank+1)/size
	return digits.Set{Pixels: batch.Pixels[from*pixels : to*pixels], Labels: batch.Labels[from:to]}
}

// value returns an eager result as a Go value, or the scope's error.
func value[T any](s *op.Scope, result tf.Output) (none T, err error) {
	if err := s.Err(); err != nil {
		return none, err
	}
	tensor, err := result.Tensor()
	if err != nil {
		return none, err
	}
	return tensor.Value().(T), nil
}
