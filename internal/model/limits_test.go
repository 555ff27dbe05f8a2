package model_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	builder = graphtest.Builder
	value   = graphtest.Value
	attrs   = graphtest.Attrs
)

// sketch is a frozen graph with one output, and one input: an int32 scalar that sets the size of its work.
type sketch struct {
	files         fstest.MapFS
	input, output string
}

func draw(tb testing.TB, build func(b *builder, n value) value) sketch {
	b := graphtest.New(tb)
	n := b.Input(tensor.Int32)
	output := build(b, n)
	content, err := proto.Marshal(b.Def)
	check(tb, err)
	return sketch{fstest.MapFS{"graph.pb": {Data: content}}, n.Name, output.Name}
}

// run loads the graph and runs it once for each size. It returns the error of each run.
func (s sketch) run(ctx context.Context, bounds limits.Set, sizes ...int32) (errs []error) {
	m, err := model.LoadFS(ctx, s.files, "graph.pb", model.Options{Limits: bounds})
	if err != nil {
		return slices.Repeat([]error{err}, len(sizes))
	}
	defer m.Close()
	for _, size := range sizes {
		_, err := m.Signatures()[0].Run(ctx, tensors{s.input: tensor.Scalar(size)}, s.output)
		errs = append(errs, err)
	}
	return errs
}

func noise(b *builder, dims ...value) value {
	return b.With("RandomUniform", attrs{"dtype": tensor.Float32}, b.Op("Pack", dims...))
}

func total(b *builder, x value) value {
	return b.Op("Sum", b.Op("Reshape", x, b.Ints(-1)), b.Int(0))
}

func filled(b *builder, dims ...int) value {
	message := &pb.TensorProto{Dtype: pb.DataType_DT_FLOAT, TensorShape: tensor.Ranked(dims...).Proto(), FloatVal: []float32{1}}
	return b.With("Const", attrs{"dtype": tensor.Float32, "value": &pb.AttrValue{Value: &pb.AttrValue_Tensor{Tensor: message}}})
}

func several(count int, next func() value) (values []value) {
	for range count {
		values = append(values, next())
	}
	return values
}

func growingList(itemLen int32) func(b *builder, n value) value {
	return func(b *builder, n value) value {
		empty := b.With("EmptyTensorList", attrs{"element_dtype": tensor.Float32}, b.Int(-1), b.Int(-1))
		return b.Op("TensorListLength", b.Repeat(n, []value{empty}, func(b *builder, _ value, list []value) []value {
			return []value{b.Op("TensorListPushBack", list[0], noise(b, b.Int(itemLen)))}
		})[0])
	}
}

func asDataflow(b *builder, x value) value {
	return b.Op("Merge", b.Multi("Switch", nil, x, b.Op("Less", x, b.Int(0)))...)
}

func convolve(b *builder, op string, x value, filter ...int) value {
	return b.With(op, attrs{"padding": "VALID", "strides": []int{1, 1, 1, 1}}, x, b.Weights(filter...))
}

// In each case no one tensor is above the limit. A run that fails must not spoil the next.
func TestMemoryLimitCoversTheWholeRun(t *testing.T) {
	const megabyte = 1 << 18 // floats
	manyAlive := func(b *builder, n value) value {
		return total(b, b.Op("AddN", several(30, func() value { return noise(b, n) })...))
	}
	for name, c := range map[string]struct {
		build        func(b *builder, n value) value
		fits, passes int32
	}{
		"buffers":          {manyAlive, megabyte / 4, megabyte},
		"dataflow values":  {func(b *builder, n value) value { return manyAlive(b, asDataflow(b, n)) }, megabyte / 4, megabyte},
		"large list items": {growingList(megabyte), 8, 32},
		"small list items": {growingList(64), 10_000, 100_000},
		"an endless list":  {growingList(1), 10, math.MaxInt32},
		"a doubling string": {func(b *builder, n value) value {
			return b.Op("StringLength", b.Repeat(n, []value{b.Const(tensor.Scalar("x"))}, func(b *builder, _ value, s []value) []value {
				return []value{b.Op("Add", s[0], s[0])}
			})[0])
		}, 20, 60},
		"a tiled string": {func(b *builder, n value) value {
			return b.Op("StringLength", b.Op("Fill", b.Op("Pack", n), b.Const(tensor.Scalar(string(make([]byte, 1000))))))
		}, 1000, 100_000},
		"a depthwise multiplier": {func(b *builder, n value) value {
			image := noise(b, b.Int(1), n, b.Int(100), b.Int(1))
			return b.With("DepthwiseConv2dNative", attrs{"padding": "VALID", "strides": []int{1, 100, 100, 1}}, image, b.Weights(1, 1, 1, 2000))
		}, 1, 1000},
		"folded padding": {func(b *builder, n value) value {
			padded := b.Op("Pad", noise(b, b.Int(1), n, b.Int(1), b.Int(2000)), b.Const(tensor.Of([]int32{0, 0, 0, 0, 100, 100, 0, 0}, 4, 2)))
			return convolve(b, "Conv2D", padded, 1, 2, 2000, 1)
		}, 1, 200},
	} {
		t.Run(name, func(t *testing.T) {
			errs := draw(t, c.build).run(t.Context(), limits.Set{limits.Memory: 16 << 20}, c.fits, c.passes, c.passes, c.fits)
			check(t, errs[0])
			wantError(t, errs[1], status.ResourceExhausted, "memory limit of 16777216")
			wantError(t, errs[2], status.ResourceExhausted, "memory limit of 16777216")
			check(t, errs[3])
		})
	}
}

func TestFreedMemoryDoesNotCount(t *testing.T) {
	chain := func(b *builder, n value) value {
		x := noise(b, n)
		for range 40 {
			x = b.Op("Cumsum", x, b.Int(0))
		}
		return total(b, x)
	}
	for _, build := range []func(b *builder, n value) value{chain, func(b *builder, n value) value { return chain(b, asDataflow(b, n)) }} {
		for _, err := range draw(t, build).run(t.Context(), limits.Set{limits.Memory: 4 << 20}, 1<<18, 1<<18) {
			check(t, err)
		}
	}
}

func TestEachLimitNamesItself(t *testing.T) {
	nestedCalls := func(b *builder, n value) value {
		var call func(b *builder, x value, depth int) value
		call = func(b *builder, x value, depth int) value {
			if depth == 0 {
				return b.Op("Neg", x)
			}
			f := b.Function([]value{x}, func(b *builder, args []value) []value { return []value{call(b, args[0], depth-1)} })
			return b.With("PartitionedCall", attrs{"f": f, "Tout": []tensor.DType{x.DType}}, x)
		}
		return call(b, n, 10)
	}
	for _, c := range []struct {
		limit      limits.Limit
		low, ample int
		code       status.Code
		build      func(b *builder, n value) value
	}{
		{limits.Nodes, 10, 20, status.ResourceExhausted, nestedCalls},
		{limits.CallDepth, 9, 10, status.InvalidArgument, nestedCalls},
		{limits.Memory, 1 << 20, 4 << 20, status.ResourceExhausted, func(b *builder, n value) value {
			return b.Op("AddN", several(20, func() value { return b.Op("Gather", filled(b, 1<<15), n) })...)
		}},
		{limits.Nesting, 100, 1000, status.InvalidArgument, func(b *builder, n value) value {
			deep := new(pb.AttrValue)
			for range 100 {
				deep = &pb.AttrValue{Value: &pb.AttrValue_Func{Func: &pb.NameAttrList{Attr: map[string]*pb.AttrValue{"a": deep}}}}
			}
			return b.With("Neg", attrs{"_note": deep}, n)
		}},
		{limits.ImagePixels, 99, 100, status.ResourceExhausted, func(b *builder, _ value) value {
			return b.Op("DecodePng", b.Op("EncodePng", b.Const(tensor.Zeros(tensor.Uint8, tensor.Shape{10, 10, 1}))))
		}},
		{limits.Decompressed, 2, 3, status.ResourceExhausted, func(b *builder, _ value) value {
			return b.With("DecodeCompressed", attrs{"compression_type": "ZLIB"}, b.Const(tensor.Scalar("x\x9cKLJ\x06\x00\x02M\x01'")))
		}},
	} {
		var bounds limits.Set
		s := draw(t, c.build)
		bounds[c.limit] = c.low
		wantError(t, s.run(t.Context(), bounds, 1)[0], c.code, fmt.Sprintf("%v limit of %d", c.limit, c.low))
		bounds[c.limit] = c.ample
		check(t, s.run(t.Context(), bounds, 1)[0])
	}
}

// Each of these would take minutes or hours. Watch ends the test if one goes on.
func TestLongKernelsStop(t *testing.T) {
	square := func(op string, given attrs) func(b *builder, n value) value {
		return func(b *builder, n value) value {
			return b.With(op, given, b.With("Cast", attrs{"DstT": tensor.Complex64}, noise(b, n, n)))
		}
	}
	for name, build := range map[string]func(b *builder, n value) value{
		"Eig": square("Eig", attrs{"Tout": tensor.Complex64}), "Svd": square("Svd", nil), "MatrixLogarithm": square("MatrixLogarithm", nil),
		"a folded Svd": func(b *builder, _ value) value {
			return square("Svd", attrs{"compute_uv": false})(b, b.Int(1000))
		},
		"MaxPool": func(b *builder, n value) value {
			image := b.With("Cast", attrs{"DstT": tensor.Float64}, noise(b, b.Int(1), n, n, b.Int(1)))
			return b.With("MaxPool", attrs{"ksize": []int{1, 900, 900, 1}, "strides": []int{1, 1, 1, 1}, "padding": "SAME"}, image)
		},
		"an endless loop": func(b *builder, _ value) value {
			return b.Repeat(b.Int(math.MaxInt32), []value{b.Weights(1000)}, func(b *builder, _ value, x []value) []value {
				return []value{b.Op("Sin", x[0])}
			})[0]
		},
	} {
		s := draw(t, build)
		err, _ := mutate.Watch(200*time.Millisecond, func() string { return name }, func(ctx context.Context) error {
			return s.run(ctx, limits.Set{}, 1200)[0]
		})
		wantError(t, err, status.Canceled)
	}
}

// footprint returns the live heap and the goroutines.
func footprint() (bytes, goroutines int) {
	var stats runtime.MemStats
	for range 3 { // pools and cleanups take a collection each
		runtime.GC()
	}
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc), runtime.NumGoroutine()
}

func expectFlat(t *testing.T, what string, times int, do func(i int)) {
	t.Helper()
	for i := range times / 10 {
		do(i)
	}
	bytes, goroutines := footprint()
	for i := range times {
		do(i)
	}
	bytesAfter, goroutinesAfter := footprint()
	t.Logf("%d %s: the heap went from %d to %d bytes, and goroutines from %d to %d", times, what, bytes, bytesAfter, goroutines, goroutinesAfter)
	if bytesAfter > bytes+64<<10 || goroutinesAfter > goroutines+runtime.GOMAXPROCS(0) { // the pool's workers may start late
		t.Errorf("%d %s leak", times, what)
	}
}

func TestMemoryAndGoroutinesStayFlat(t *testing.T) {
	const count = 1 << 19 // enough for the checkpoint to stay open
	large := legacy(t, floats(make([]float32, count)...), "size: 2", fmt.Sprint("size: ", count))
	expectFlat(t, "loads", 100, func(int) {
		m, err := model.Load(t.Context(), large, model.Options{})
		check(t, err)
		s, err := m.Signature("")
		check(t, err)
		_, err = s.Run(t.Context(), tensors{"x": floats(1)}, "y")
		check(t, err)
		check(t, m.Close())
	})
	s := open(t, "../../testdata/grader", "", model.Options{})
	expectFlat(t, "runs", 10_000, func(i int) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := s.Run(ctx, tensors{"features": tensor.Zeros(tensor.Float32, tensor.Shape{1 + i%50, s.Inputs[0].Shape.Dims[1]})})
		check(t, err)
	})
}

func TestCorpusModelsStayFlat(t *testing.T) {
	if *mutate.Effort == 1 {
		t.Skip("takes minutes; ask for it with -mutate.effort 2")
	}
	eachOriginal(t, func(t *testing.T, o original) {
		if o.size < 1<<20 {
			expectFlat(t, "loads", 100, func(int) { check(t, o.run(t.Context(), o.files, 0)) })
		}
	})
}

// BenchmarkLargeGraphs loads and runs graphs of two sizes. Where the cost is linear, that of a node is the same in both.
func BenchmarkLargeGraphs(b *testing.B) {
	chain := func(ops ...string) func(b *builder, x value, nodes int) value {
		return func(b *builder, x value, nodes int) value {
			for i := range nodes {
				x = b.Op(ops[i%len(ops)], x)
			}
			return x
		}
	}
	for _, shape := range []struct {
		name  string
		build func(b *builder, x value, nodes int) value
	}{
		{"chain", chain("Tanh", "Neg", "Relu")},
		{"identities", chain("Identity")},
		{"softmaxes", chain("Softmax")},
		{"sums", func(b *builder, x value, nodes int) value {
			for range nodes / 2 {
				x = b.Op("AddV2", x, b.Float(1))
			}
			return x
		}},
		{"layers", func(b *builder, x value, nodes int) value {
			for range nodes / 5 {
				x = b.Op("Relu", b.Op("BiasAdd", b.Op("MatMul", x, b.Weights(4, 4)), b.Weights(4)))
			}
			return x
		}},
		{"reshapes", func(b *builder, x value, nodes int) value {
			for i := range nodes / 4 {
				x = b.Op("Transpose", b.Op("Reshape", x, b.Ints(int32(1+i%2), -1)), b.Ints(1, 0))
			}
			return x
		}},
		{"fan", func(b *builder, x value, nodes int) value {
			return b.Op("AddN", several(nodes, func() value { return b.Op("Tanh", x) })...)
		}},
		{"joined", func(b *builder, x value, nodes int) value {
			return b.Op("ConcatV2", append(several(nodes/2, func() value { return b.Op("Mul", x, b.Float(2)) }), b.Int(0))...)
		}},
		{"ladder", func(b *builder, x value, nodes int) value {
			sum := x
			for range nodes / 2 {
				sum = b.Op("AddV2", sum, b.Op("Identity", x))
			}
			return sum
		}},
		{"rows", func(b *builder, x value, nodes int) value {
			rows := b.Multi("Unpack", attrs{"num": nodes}, b.Op("Tile", x, b.Ints(int32(nodes/2), 1)))
			for i, row := range rows {
				rows[i] = b.Op("Tanh", row)
			}
			return b.Op("Pack", b.Multi("IdentityN", nil, rows...)...)
		}},
		{"calls", func(b *builder, x value, nodes int) value {
			for range nodes / 2 {
				f := b.Function([]value{x}, func(b *builder, args []value) []value { return []value{b.Op("Tanh", args[0])} })
				x = b.With("PartitionedCall", attrs{"f": f, "Tout": []tensor.DType{x.DType}}, x)
			}
			return x
		}},
		{"controls", func(b *builder, x value, nodes int) value {
			return b.Op("Identity", x).After(several(nodes, func() value { return b.Op("Tanh", x) })...)
		}},
		{"dataflow", func(b *builder, x value, nodes int) value {
			for positive := b.Op("Less", b.Float(0), total(b, x)); nodes > 0; nodes -= 2 {
				x = b.Op("Merge", b.Multi("Switch", nil, x, positive)...)
			}
			return x
		}},
	} {
		for _, nodes := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(shape.name, "/", nodes), func(b *testing.B) {
				s := draw(b, func(g *builder, n value) value { return shape.build(g, noise(g, n, g.Int(4)), nodes) })
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				ctx, cancel := context.WithTimeout(b.Context(), 20*time.Second)
				defer cancel()
				for b.Loop() {
					check(b, s.run(ctx, limits.Set{}, 2)[0])
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*nodes), "µs/node")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*nodes), "B/node")
			})
		}
	}
}
