package basic_test

import (
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/basic"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

func TestOps(t *testing.T) {
	x, word := tensor.Of([]float32{1, 2, 3, 4}, 2, 2), tensor.Scalar("a")
	const invalid = status.InvalidArgument
	h := optest.New(t, basic.Register)
	h.Check([]optest.Case{
		{Op: "Const", Attrs: attrs{"value": x, "dtype": tensor.Float32}, Want: ts{x}},
		{Op: "HostConst", Attrs: attrs{"value": x, "dtype": tensor.Int32}, Code: invalid},
		{Op: "Placeholder", Attrs: attrs{"dtype": tensor.Float32}, Code: invalid},
		{Op: "PlaceholderV2", Attrs: attrs{"dtype": tensor.Float32, "shape": tensor.Ranked()}, Code: invalid},
		{Op: "PlaceholderWithDefault", Attrs: attrs{"shape": tensor.Ranked(-1, 2)}, In: ts{x}, Want: ts{x}},
		{Op: "EnsureShape", Attrs: attrs{"shape": tensor.Ranked(-1, 2)}, In: ts{x}, Want: ts{x}},
		{Op: "EnsureShape", Attrs: attrs{"shape": tensor.Ranked(-1, 3)}, In: ts{x}, Code: invalid},
		{Op: "IdentityN", In: ts{x, word}, Want: ts{x, word}},
		{Op: "NoOp"},
		{Op: "LoopCond", In: ts{tensor.Scalar(true)}, Want: ts{tensor.Scalar(true)}},
		{Op: "FakeParam", Attrs: attrs{"dtype": tensor.Float32, "shape": tensor.Ranked(-1, 2)}, Want: ts{tensor.Of([]float32{}, 0, 2)}},
		{Op: "DeviceIndex", Attrs: attrs{"device_names": []string{"GPU", "CPU", "TPU"}}, Want: ts{tensor.Scalar[int32](1)}},
		{Op: "DeviceIndex", Attrs: attrs{"device_names": []string{"GPU"}}, Want: ts{tensor.Scalar[int32](1)}},
		{Op: "Assert", In: ts{tensor.Scalar(true), x}},
		{Op: "Assert", In: ts{tensor.Vector(true, true), x}, Code: invalid},
	}...)
	for _, op := range basic.Identities() {
		h.Check(optest.Case{Op: op, In: ts{x}, Want: ts{x}}, optest.Case{Op: op, In: ts{word}, Want: ts{word}})
	}
}

func TestAssertShowsItsData(t *testing.T) {
	_, err := optest.New(t, basic.Register).Try("Assert", nil,
		tensor.Scalar(false), tensor.Scalar("x is"), tensor.Vector[int32](1, 2, 3, 4))
	if want := "assertion failed: [x is] [1 2 3...]"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
