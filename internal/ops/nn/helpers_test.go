package nn_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/ops/nn"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

// harness adds repeatable random tensors, and checks by properties.
type harness struct {
	*optest.Harness
	tb   testing.TB
	rand *rand.Rand
}

func newHarness(tb testing.TB) harness {
	return harness{optest.New(tb, nn.Register), tb, rand.New(rand.NewPCG(1, 2))}
}

func (h harness) random(shape ...int) *tensor.Tensor {
	values := make([]float32, tensor.Shape(shape).Len())
	for i := range values {
		values[i] = 2*h.rand.Float32() - 1
	}
	return tensor.Of(values, shape...)
}

func (h harness) one(op string, a attrs, in ...*tensor.Tensor) *tensor.Tensor {
	h.tb.Helper()
	return h.Do(op, a, in...)[0]
}

func (h harness) same(what string, got, want *tensor.Tensor) {
	h.tb.Helper()
	if err := optest.Compare(got, want, 1e-4, 1e-4); err != nil {
		h.tb.Errorf("%s: %v", what, err)
	}
}

func (h harness) near(what string, got, want, tolerance float64) {
	h.tb.Helper()
	if !(math.Abs(got-want) <= tolerance*(1+math.Abs(want))) {
		h.tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// checkGradient compares the gradient of an op's input with a central difference in a random
// direction. The loss is the sum of the outputs, each weighted by its upstream gradient, which may be nil.
func (h harness) checkGradient(op string, a attrs, in, upstream ts, input int, grad *tensor.Tensor) {
	h.tb.Helper()
	const step = 2e-3
	direction := h.random(in[input].Shape()...)
	loss := func(by float32) (total float64) {
		moved := slices.Clone(in)
		moved[input] = in[input].Clone()
		for i, d := range tensor.Data[float32](direction) {
			tensor.Data[float32](moved[input])[i] += by * d
		}
		for i, out := range h.Do(op, a, moved...)[:len(upstream)] {
			if upstream[i] != nil {
				total += dot(out, upstream[i])
			}
		}
		return total
	}
	h.near("the gradient of "+op+"'s input "+string(rune('0'+input)), dot(grad, direction), (loss(step)-loss(-step))/(2*step), 5e-3)
}

func dot(a, b *tensor.Tensor) (sum float64) {
	for i, x := range tensor.Data[float32](a) {
		sum += float64(x) * float64(tensor.Data[float32](b)[i])
	}
	return sum
}

func cast[From, To tensor.Real](t *tensor.Tensor) *tensor.Tensor {
	values := make([]To, t.Len())
	for i, x := range tensor.Data[From](t) {
		values[i] = To(x)
	}
	return tensor.Of(values, t.Shape()...)
}

func vec(values ...float32) *tensor.Tensor { return tensor.Vector(values...) }

func ints(values ...int32) *tensor.Tensor { return tensor.Vector(values...) }

func longs(values ...int64) *tensor.Tensor { return tensor.Vector(values...) }

// image returns one image of one channel.
func image(width int, values ...float32) *tensor.Tensor {
	return tensor.Of(values, 1, len(values)/width, width, 1)
}

func sizesOf(t *tensor.Tensor) *tensor.Tensor {
	sizes := tensor.Zeros(tensor.Int32, tensor.Shape{t.Rank()})
	layout.SetInts(sizes, t.Shape())
	return sizes
}

func with(a attrs, name string, value any) attrs {
	changed := attrs{}
	maps.Copy(changed, a)
	changed[name] = value
	return changed
}

// lastToSecond moves a list's entry for the channels from the end to just after the batch.
func lastToSecond(list []int) []int {
	last := len(list) - 1
	return slices.Concat(list[:1], list[last:], list[1:last])
}

func channelsFirst(t *tensor.Tensor) *tensor.Tensor {
	moved := tensor.Zeros(t.DType(), lastToSecond(t.Shape()))
	layout.Transpose(nil, moved, t, t.Shape(), lastToSecond([]int{0, 1, 2, 3, 4}[:t.Rank()]))
	return moved
}

// channelsFirstAttrs restates attributes for images of a rank whose channels come first.
func channelsFirstAttrs(a attrs, rank int) attrs {
	a = with(a, "data_format", map[int]string{4: "NCHW", 5: "NCDHW"}[rank])
	for _, name := range []string{"strides", "dilations", "ksize"} {
		if list, ok := a[name].([]int); ok {
			a[name] = lastToSecond(list)
		}
	}
	if pads, ok := a["explicit_paddings"].([]int); ok {
		a["explicit_paddings"] = slices.Concat([]int{0, 0}, pads[:6])
	}
	return a
}
