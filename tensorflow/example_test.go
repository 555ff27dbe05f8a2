package tensorflow_test

import (
	"fmt"
	"strings"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func ExampleSession() {
	s := op.NewScope()
	x := op.Placeholder(s, tf.Float)
	y := op.MatMul(s, x, op.Const(s, [][]float32{{1}, {10}}))

	session := must(tf.NewSession(must(s.Finalize()), nil))
	defer session.Close()
	input := must(tf.NewTensor([][]float32{{1, 2}, {3, 4}}))
	results := must(session.Run(map[tf.Output]*tf.Tensor{x: input}, []tf.Output{y}, nil))
	fmt.Println(results[0].Value())
	// Output: [[21] [43]]
}

func ExampleSession_NewPartialRun() {
	s := op.NewScope()
	price, count := op.Placeholder(s, tf.Int32), op.Placeholder(s, tf.Int32)
	taxed := op.AddV2(s, price, op.Const(s, int32(2)))
	total := op.Mul(s, taxed, count)

	session := must(tf.NewSession(must(s.Finalize()), nil))
	defer session.Close()
	run := must(session.NewPartialRun([]tf.Output{price, count}, []tf.Output{taxed, total}, nil))
	fmt.Println(run.Run(map[tf.Output]*tf.Tensor{price: must(tf.NewTensor(int32(10)))}, []tf.Output{taxed}, nil))
	fmt.Println(run.Run(map[tf.Output]*tf.Tensor{count: must(tf.NewTensor(int32(3)))}, []tf.Output{total}, nil))
	// Output:
	// [int32[]{12}] <nil>
	// [int32[]{36}] <nil>
}

func ExampleLoadSavedModel() {
	model := must(tf.LoadSavedModel("../testdata/grader", []string{"serve"}, nil))
	defer model.Session.Close()

	signature := model.Signatures["serving_default"]
	find := func(info tf.TensorInfo) tf.Output {
		node, output, _ := strings.Cut(info.Name, ":")
		var index int
		must(fmt.Sscan(output, &index))
		return model.Graph.Operation(node).Output(index)
	}
	feeds := map[tf.Output]*tf.Tensor{find(signature.Inputs["features"]): must(tf.NewTensor([][]float32{{4, 3, 2}}))}
	results := must(model.Session.Run(feeds, []tf.Output{find(signature.Outputs["score"])}, nil))
	fmt.Println(signature.Inputs["features"].Shape, results[0].Value())
	// Output: [?, 3] [16.5]
}

func ExampleTensor_Runnel() {
	t := must(tf.NewTensor(runnel.FromSlice([]int32{1, 2, 3, 4}, 2, 2)))
	fmt.Println(t.Value())
	fmt.Println(runnel.Data[int32](t.Runnel()))
	// Output:
	// [[1 2] [3 4]]
	// [1 2 3 4] <nil>
}
