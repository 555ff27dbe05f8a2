package cluster_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/cluster"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

// fitted returns the weights after some steps on the losses of parts, each of which looks up its own number of rows.
// The model has a sparse gradient, dense ones of two types, and a variable with none.
func fitted(s *op.Scope, replicas train.Replicas, seed int, traced bool, parts ...int) tf.Output {
	table := op.NewVariable(s, "table", op.Div(s, op.Const(s, runnel.FromSlice(sample(seed, 20), 10, 2)), op.Const(s, float32(128))))
	weights := op.NewVariable(s, "weights", op.Const(s, [][]float32{{1}, {float32(seed) - 2}}))
	bias, scale := op.NewVariable(s, "bias", op.Const(s, float32(1))), op.NewVariable(s, "scale", op.Const(s, 0.5))
	variables := []*op.Variable{table, weights, bias, scale, op.NewVariable(s, "unused", op.Const(s, float32(seed)))}
	optimizer := train.NewOptimizer(s, train.SGD{LearningRate: 0.05, Momentum: 0.5}, variables...)
	if replicas != nil {
		optimizer = optimizer.Across(replicas)
		train.ByName(variables...).Broadcast(s, replicas)
	}
	step := func(s *op.Scope, _ []tf.Output) []tf.Output {
		return []tf.Output{optimizer.Minimize(s, func(s *op.Scope) tf.Output {
			var losses []tf.Output
			for _, part := range parts {
				rows := op.ResourceGather(s, table.Handle(), op.Const(s, []int32{1, 7, 1, 4, 9}[part:]), tf.Float)
				y := op.Mul(s, op.Cast(s, op.AddV2(s, op.MatMul(s, rows, weights.Read(s)), bias.Read(s)), tf.Double), scale.Read(s))
				losses = append(losses, op.Mean(s, op.Square(s, y), op.Const(s, []int32{0, 1})))
			}
			return op.Mean(s, op.Pack(s, losses), op.Const(s, int32(0)))
		})}
	}
	function := op.NewFunction("step", step)
	for range 5 {
		if traced {
			function.Call(s)
		} else {
			step(s, nil)
		}
	}
	var flat []tf.Output
	for _, v := range variables {
		flat = append(flat, op.Cast(s, op.Reshape(s, v.Read(s), op.Const(s, []int32{-1})), tf.Double))
	}
	return op.ConcatV2(s, flat, op.Const(s, int32(0)))
}

func TestTrainingAcrossMembersIsTrainingOnAllTheirData(t *testing.T) {
	replicas := joinAll(t, 3, cluster.Config{})
	want := compute(t, replicas[:1], func(_ replica, s *op.Scope) tf.Output { return fitted(s, nil, 0, false, 0, 1, 2) })[0].Value().([]float64)
	if want[2] == float64(sample(0, 20)[2])/128 {
		t.Fatal("training alone left the table as it was")
	}
	for _, traced := range []bool{false, true} {
		results := compute(t, replicas, func(r replica, s *op.Scope) tf.Output { return fitted(s, r.Member, r.Rank(), traced, r.Rank()) })
		for i, got := range results[0].Value().([]float64) {
			if math.Abs(got-want[i]) > 1e-6 {
				t.Errorf("traced: %v: weight %d is %v, but %v in one process", traced, i, got, want[i])
			}
		}
		for rank, result := range results {
			if !reflect.DeepEqual(result.Value(), results[0].Value()) {
				t.Errorf("traced: %v: member %d has other weights than member 0", traced, rank)
			}
		}
	}
}
