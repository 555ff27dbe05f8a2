package tensorflow_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/pb"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

type (
	celsius float32
	cycle   []cycle
	feeds   = map[tf.Output]*tf.Tensor
)

func TestValuesSurviveATensor(t *testing.T) {
	for _, c := range []struct {
		in, out any
		shape   []int64
	}{
		{"x", "x", nil},
		{celsius(2), float32(2), nil},
		{[]celsius{1, 2}, []float32{1, 2}, []int64{2}},
		{[2][]bool{{true}, {false}}, [][]bool{{true}, {false}}, []int64{2, 1}},
		{[][2]complex64{{1, 2i}}, [][]complex64{{1, 2i}}, []int64{1, 2}},
		{[][][]uint8{{}, {}}, [][][]uint8{{}, {}}, []int64{2, 0, 0}},
		{[][3]int16{}, [][]int16{}, []int64{0, 3}},
		{runnel.FromSlice([]float32{1, 0.5}).As(runnel.Float16), []float32{1, 0.5}, []int64{2}},
		{runnel.FromSlice([]int8{-1}).As(runnel.QInt8), []int8{-1}, []int64{1}},
	} {
		tensor := must(tf.NewTensor(c.in))
		same(t, tensor.Value(), c.out)
		same(t, tensor.Shape(), c.shape)
		same(t, tf.TypeOf(tensor.DataType(), c.shape), reflect.TypeOf(c.out))
	}
}

func TestTensorsCopyGoValuesAndShareRunnels(t *testing.T) {
	values := []int32{1, 2}
	copied, shared := must(tf.NewTensor(values)), must(tf.NewTensor(runnel.FromSlice(values)))
	values[0], copied.Value().([]int32)[1] = 7, 8
	same(t, copied.Value(), []int32{1, 2})
	same(t, shared.Value(), []int32{7, 2})
	same(t, &must(runnel.Data[int32](shared.Runnel()))[0] == &values[0], true)
}

func TestRawContents(t *testing.T) {
	var stream bytes.Buffer
	same(t, must(must(tf.NewTensor([]int16{1, 258})).WriteContentsTo(&stream)), int64(4))
	same(t, stream.Bytes(), []byte{1, 0, 2, 1})
	same(t, must(tf.ReadTensor(tf.Int16, nil, &stream)).Value(), int16(1))
	same(t, must(tf.ReadTensor(tf.Bool, []int64{2}, &stream)).Value(), []bool{true, true})
	same(t, errorOf(tf.ReadTensor(tf.Float, nil, &stream)), io.EOF)
}

func TestBadInputsAreErrors(t *testing.T) {
	g, pair := tf.NewGraph(), must(tf.NewTensor([]float32{1, 2}))
	x := op.Placeholder(op.NewScopeWithGraph(g), tf.Float)
	foreign, session := op.Placeholder(op.NewScope(), tf.Float), must(tf.NewSession(g, nil))
	add := func(typ, name string, inputs ...tf.Input) error {
		return errorOf(g.AddOperation(tf.OpSpec{Type: typ, Name: name, Input: inputs}))
	}
	for name, err := range map[string]error{
		"int":            errorOf(tf.NewTensor([]int{1})),
		"nil":            errorOf(tf.NewTensor(nil)),
		"endless type":   errorOf(tf.NewTensor(cycle{})),
		"ragged":         errorOf(tf.NewTensor([][]int32{{}, {1}})),
		"bad root":       errorOf(tf.NewTensor(runnel.FromSlice([]int32{1}, 2))),
		"read strings":   errorOf(tf.ReadTensor(tf.String, nil, nil)),
		"read int4":      errorOf(tf.ReadTensor(tf.Int4, nil, nil)),
		"read negative":  errorOf(tf.ReadTensor(tf.Float, []int64{-2}, nil)),
		"reshape":        pair.Reshape([]int64{-1, -2}),
		"unknown op":     add("Nonesuch", ""),
		"taken name":     add("Neg", "Placeholder", x),
		"colon":          add("Neg", "a:1", x),
		"nil input":      add("Neg", "", nil),
		"zero input":     add("Neg", "", tf.Output{}),
		"list for one":   add("Neg", "", tf.OutputList{x}),
		"other graph":    add("Neg", "", foreign),
		"nil tensor":     errorOf(g.AddOperation(tf.OpSpec{Type: "Const", Attrs: map[string]any{"value": (*tf.Tensor)(nil)}})),
		"no attribute":   errorOf(x.Op.Attr("nonesuch")),
		"not a GraphDef": g.Import([]byte{0xff}, ""),
		"nil graph":      errorOf(tf.NewSession(nil, nil)),
		"config":         errorOf(tf.NewSession(g, &tf.SessionOptions{Config: []byte{0xff}})),
		"nil feed":       errorOf(session.Run(feeds{x: nil}, []tf.Output{x}, nil)),
		"zero fetch":     errorOf(session.Run(nil, []tf.Output{{}}, nil)),
		"nil target":     errorOf(session.Run(nil, nil, []*tf.Operation{nil})),
		"no tags":        errorOf(tf.LoadSavedModel("../testdata/grader", nil, nil)),
		"nil handle":     errorOf(tf.NewTensorHandle(nil)),
	} {
		if !errors.Is(err, runnel.InvalidArgument) {
			t.Errorf("%s: got %v, want an InvalidArgument error", name, err)
		}
	}
	same(t, errors.Is(errorOf(tf.ReadTensor(tf.Float, []int64{1 << 30, 1 << 30}, nil)), io.EOF), false)
	same(t, errors.Is(errorOf(tf.LoadLibrary("ops.so")), runnel.Unimplemented), true)
}

func TestAttributesSurviveExport(t *testing.T) {
	g, copied := tf.NewGraph(), tf.NewGraph()
	attrs := map[string]any{
		"component_types": []tf.DataType{tf.Float}, "shapes": []tf.Shape(nil), "capacity": int64(3), "shared_name": "q",
		"_shapes": []tf.Shape{{}, tf.MakeShape(-1, 2)}, "_ints": []int64{1 << 40}, "_floats": []float32{1}, "_flags": []bool{true},
		"_texts": []string{"a"}, "_type": tf.Half, "_shape": tf.ScalarShape(), "_float": float32(2), "_flag": true,
	}
	must(g.AddOperation(tf.OpSpec{Type: "FIFOQueueV2", Attrs: attrs}))
	op.Const(op.NewScopeWithGraph(g), []string{"a", "b"})
	var def bytes.Buffer
	must(g.WriteTo(&def))
	same(t, copied.Import(def.Bytes(), "in"), nil)
	for name, want := range attrs {
		same(t, must(copied.Operation("in/FIFOQueueV2").Attr(name)), want)
	}
	same(t, must(copied.Operation("in/Const").Attr("value")).(*tf.Tensor).Value(), []string{"a", "b"})
	same(t, len(copied.Operations()), 2)
}

func TestEdgesLeadBothWays(t *testing.T) {
	s := op.NewScope()
	x := op.Placeholder(s, tf.Int32, op.PlaceholderShape(tf.MakeShape(-1, 4)))
	halves := op.Split(s, op.Const(s, int32(1)), x, 2)
	use := x.Consumers()[0]
	same(t, []any{use.Op.Type(), use.Index, use.DataType(), use.Producer().Op.Name()}, []any{"Split", 1, tf.Int32, "Placeholder"})
	same(t, halves[1].Shape().String(), "[?, 2]")
	same(t, must(halves[0].Op.OutputListSize("output")), 2)
	same(t, tf.Consumer{Op: use.Op, Index: 2}.Producer(), tf.Output{})
}

func TestSessionsFollowTheirGraphAndStop(t *testing.T) {
	g := tf.NewGraph()
	config := must(proto.Marshal(&pb.ConfigProto{DeviceCount: map[string]int32{"CPU": 3}, OperationTimeoutInMs: 200}))
	session, s := must(tf.NewSession(g, &tf.SessionOptions{Config: config})), op.NewScopeWithGraph(g)
	same(t, len(must(session.ListDevices())), 3)

	types := []tf.DataType{tf.Float}
	never := op.QueueDequeueV2(s, op.FIFOQueueV2(s, types), types)
	same(t, errors.Is(errorOf(session.Run(nil, never, nil)), runnel.DeadlineExceeded), true)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	same(t, errors.Is(errorOf(session.RunContext(ctx, nil, never, nil)), runnel.Canceled), true)

	same(t, errors.Join(session.Close(), session.Close()), nil)
	same(t, errors.Is(errorOf(session.Run(nil, never, nil)), runnel.FailedPrecondition), true)
}

func TestHandlesMoveBetweenDevices(t *testing.T) {
	c := must(tf.NewContext(&tf.ContextOptions{CPUs: 2}))
	handle := must(tf.NewTensorHandle(must(tf.NewTensor([]int64{4}))))
	moved := must(handle.CopyToDevice(c, "CPU:1"))
	same(t, must(moved.DeviceName()), must(c.ListDevices())[1].Name)
	same(t, []any{moved.DataType(), must(moved.Shape()), must(moved.ToTensor()).Value()}, []any{tf.Int64, []int64{1}, []int64{4}})
	same(t, errorOf(handle.CopyToDevice(c, "CPU:2")) != nil, true)
}
