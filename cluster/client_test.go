package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/cluster"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

func ExampleConnect() {
	ctx := context.Background()
	ps, err := cluster.NewServer(cluster.Config{Jobs: map[string][]string{"ps": {"127.0.0.1:0"}}, Job: "ps"})
	if err == nil {
		err = ps.Start()
	}
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = ps.Stop() }()

	c, _ := tf.NewContext(nil)
	defer c.Close()
	config := cluster.Config{Jobs: map[string][]string{"ps": {strings.TrimPrefix(ps.Target(), "grpc://")}}}
	client, err := cluster.Connect(ctx, c, config)
	if err != nil {
		fmt.Println(err)
		return
	}

	s := op.NewEagerScope(ctx, c)
	total := op.NewVariable(s.WithDevice("/job:ps/task:0"), "total", op.Const(s, float32(1)))
	op.AssignAddVariableOp(s, total.Handle(), op.Const(s, float32(2)))
	fmt.Println(client.Update(ctx, config)) // which a task that has not restarted survives
	value, err := total.Read(s).Tensor()
	fmt.Println(value.Value(), err)
	// Output:
	// <nil>
	// 3 <nil>
}

func TestTrainingWithVariablesOnServers(t *testing.T) {
	jobs := map[string][]string{}
	for range 2 {
		ps, err := cluster.NewServer(cluster.Config{Jobs: map[string][]string{"ps": {"127.0.0.1:0"}}, Job: "ps"})
		if err != nil || ps.Start() != nil {
			t.Fatal("no server:", err)
		}
		defer func() { _ = ps.Stop() }()
		jobs["ps"] = append(jobs["ps"], strings.TrimPrefix(ps.Target(), "grpc://"))
	}
	// fit returns the loss after some steps, half of them traced, and after a checkpoint has been restored.
	fit := func(devices ...string) float32 {
		c, _ := tf.NewContext(nil)
		defer c.Close()
		if _, err := cluster.Connect(t.Context(), c, cluster.Config{Jobs: jobs}); err != nil {
			t.Fatal(err)
		}
		s := op.NewEagerScope(t.Context(), c)
		w := op.NewVariable(s.WithDevice(devices[0]), "w", op.Const(s, []float32{1, 2}))
		b := op.NewVariable(s.WithDevice(devices[1]), "b", op.Const(s, []float32{3, -4}))
		optimizer := train.NewOptimizer(s, train.Adam{LearningRate: 0.1}, w, b)
		loss := func(s *op.Scope) tf.Output { return op.L2Loss(s, op.Mul(s, w.Read(s), b.Read(s))) }
		step := op.NewFunction("step", func(s *op.Scope, _ []tf.Output) []tf.Output { return []tf.Output{optimizer.Minimize(s, loss)} })
		for range 5 {
			optimizer.Minimize(s, loss)
			step.Call(s)
		}
		prefix := filepath.Join(t.TempDir(), "saved")
		saveErr := train.ByName(w, b).Save(s, prefix)
		step.Call(s)
		if err := errors.Join(saveErr, train.ByName(w, b).Restore(s, prefix)); err != nil {
			t.Fatal(err)
		}
		value, err := loss(s).Tensor()
		if err != nil {
			t.Fatal(err)
		}
		return value.Value().(float32)
	}
	want, got := fit("", ""), fit("/job:ps/task:0", "/job:ps/task:1")
	if want > 10 || math.Abs(float64(got-want)) > 1e-5 {
		t.Errorf("the loss is %v, and %v with local variables; it began at 36.5", got, want)
	}
}
