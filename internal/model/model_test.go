package model_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type tensors = map[string]*tensor.Tensor

const frozen = "testdata/frozen.pbtxt"

var (
	floats = tensor.Vector[float32]
	row    = tensor.Of([]float32{5, 7}, 1, 2)
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code status.Code, phrases ...string) {
	t.Helper()
	if status.CodeOf(err) != code || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		t.Errorf("got %v: %v\nwant %v with %q", status.CodeOf(err), err, code, phrases)
	}
}

func open(t *testing.T, path, key string, options model.Options) *model.Signature {
	t.Helper()
	m, err := model.Load(t.Context(), path, options)
	check(t, err)
	t.Cleanup(func() { check(t, m.Close()) })
	signature, err := m.Signature(key)
	check(t, err)
	return signature
}

// expect runs a signature for the outputs in want, and compares them.
func expect(t *testing.T, s *model.Signature, inputs, want tensors) {
	t.Helper()
	for name, value := range want {
		got, err := s.Run(t.Context(), inputs, name)
		check(t, err)
		if err := optest.Compare(got[name], value, 1e-6, 0); err != nil || len(got) != 1 {
			t.Errorf("output %q, one of %d: %v", name, len(got), err)
		}
	}
}

func describe(ports []model.Port) string {
	var words []string
	for _, p := range ports {
		words = append(words, fmt.Sprintf("%s %v%v%s", p.Key, p.DType, p.Shape, map[bool]string{true: " optional"}[p.Optional]))
	}
	return strings.Join(words, "; ")
}

func wantPorts(t *testing.T, ports []model.Port, want string) {
	t.Helper()
	if got := describe(ports); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFrozenGraph(t *testing.T) {
	s := open(t, frozen, "", model.Options{})
	wantPorts(t, s.Inputs, "a float32[?,2]; b float32[2] optional; limit float32[]")
	wantPorts(t, s.Outputs, "call:0 float32<unknown>; call:1 float32<unknown>; call:2 float32<unknown>; count float32<unknown>; jax invalid<unknown>; sum float32<unknown>")
	sum := tensor.Of([]float32{6, 8}, 1, 2)
	expect(t, s, tensors{"a": row}, tensors{"sum": sum, "sum:0": sum, "ones": floats(1, 1)})
	expect(t, s, tensors{"a:0": row, "ones": floats(0, 0)}, tensors{"sum": row})
	expect(t, s, tensors{"limit": tensor.Scalar[float32](4)}, tensors{"count": tensor.Scalar[float32](4), "loop:1": tensor.Scalar[float32](1)})
}

func TestOutputOfACallNeedsOnlyItsOwnInputs(t *testing.T) {
	s := open(t, frozen, "", model.Options{})
	expect(t, s, nil, tensors{"call:0": tensor.Scalar[float32](2)})
	_, err := s.Run(t.Context(), nil, "call:2")
	wantError(t, err, status.InvalidArgument, "no value was given", `"limit"`)
}

func TestErrorsSayWhatToDo(t *testing.T) {
	s := open(t, frozen, "", model.Options{})
	for _, c := range []struct {
		inputs  tensors
		output  string
		code    status.Code
		phrases []string
	}{
		{tensors{"A": row}, "sum", status.InvalidArgument, []string{`"A"`, `"a", "b", "limit"`}},
		{tensors{"a": row}, "total", status.InvalidArgument, []string{`"total"`, `"sum"`}},
		{tensors{"a": row}, "sum:1", status.InvalidArgument, []string{"1 outputs"}},
		{tensors{"a": floats(1, 2)}, "sum", status.InvalidArgument, []string{"float32 [?,2]", "float32 [2]"}},
		{tensors{"a": tensor.Of([]int32{1, 2}, 1, 2)}, "sum", status.InvalidArgument, []string{"float32", "int32"}},
		{tensors{"a": nil}, "sum", status.InvalidArgument, []string{`"a" is nil`}},
		{tensors{"a": row, "a:0": row}, "sum", status.InvalidArgument, []string{"same tensor"}},
		{nil, "sum", status.InvalidArgument, []string{`no value was given for "a"`}},
		{tensors{"a": row}, "jax", status.Unimplemented, []string{"SomebodysOwnOp", "XlaCallModule", "JAX"}},
	} {
		_, err := s.Run(t.Context(), c.inputs, c.output)
		wantError(t, err, c.code, c.phrases...)
	}
}

func TestDeadlineStopsAnEndlessLoop(t *testing.T) {
	s := open(t, frozen, "", model.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := s.Run(ctx, tensors{"limit": tensor.Scalar(float32(math.Inf(1)))}, "count")
	if wantError(t, err, status.DeadlineExceeded); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not wrap the context's error", err)
	}
	expect(t, s, tensors{"limit": tensor.Scalar[float32](3)}, tensors{"count": tensor.Scalar[float32](3)})
}

func TestVariablesThatTheRestoreOpMisses(t *testing.T) {
	s := open(t, "testdata/keras_in_module", "", model.Options{})
	expect(t, s, tensors{"x": row}, tensors{"y": tensor.Of([]float32{2*5 + 3*7 + 1}, 1, 1)})
}

func TestInspect(t *testing.T) {
	info, err := model.Inspect(frozen, model.Options{})
	check(t, err)
	g := info.Graphs[0]
	if info.Format != "GraphDef" || !slices.Equal(g.MissingOps, []string{"SomebodysOwnOp", "XlaCallModule"}) ||
		!slices.Contains(g.Ops, "Less") || !strings.Contains(g.Advice, "JAX") {
		t.Errorf("got %+v", info)
	}
	info, err = model.Inspect("testdata/legacy", model.Options{}) // it has no variables on disk
	check(t, err)
	g = info.Graphs[0]
	if len(info.Graphs) != 2 || g.Producer != "1.0.0" || len(g.Signatures) != 4 || g.Parameters != 3 ||
		len(g.MissingOps) != 0 || !slices.Contains(g.Ops, "RestoreV2") {
		t.Errorf("got %+v", info)
	}
}

func TestOtherFormatsAreRecognized(t *testing.T) {
	for _, c := range []struct{ file, content, load, phrase string }{
		{"m.keras", "PK\x03\x04", "m.keras", ".export("},
		{"M.H5", "", "M.H5", "Keras"},
		{"m.pb", "\x89HDF\r\n", "m.pb", "Keras"},
		{"m.bin", "\x1c\x00\x00\x00TFL3", "m.bin", "TensorFlow Lite"},
		{"m.onnx", "", "m.onnx", "ONNX"},
		{"m.pb", "\x08\x07\x12\x07pytorch", "m.pb", "ONNX"},
		{"m.tgz", "\x1f\x8b", "m.tgz", "unpack"},
		{"m.pb", "<!DOCTYPE html>", "m.pb", "web page"},
		{"ckpt-3.index", "", "ckpt-3", "checkpoint"},
		{"ckpt-3.index", "", ".", "checkpoint"},
		{"graph.pb", "", ".", "frozen graph"},
		{"12/saved_model.pb", "", ".", "folder of versions"},
		{"export/saved_model.pb", "", ".", "export"},
		{"m.replaced/saved_model.pb", "", "m", "interrupted"},
		{"notes.txt", "", ".", "not a SavedModel"},
		{"saved_model.pb", "version https://git-lfs.github.com/spec/v1", ".", "Git LFS"},
		{"saved_model.pb", "", ".", "empty"},
		{"saved_model.pb", "\x08\x01\x12\x7f\x0a", ".", "truncated"},
		{"m.pbtxt", "node { name: ", "m.pbtxt", "truncated"},
	} {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, c.file), c.content)
		_, err := model.Load(t.Context(), filepath.Join(dir, c.load), model.Options{})
		if err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), dir, "DIR"), c.phrase) || !strings.Contains(err.Error(), dir) {
			t.Errorf("%s: got %v, want %q", c.file, err, c.phrase)
		}
	}
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o700))
	check(t, os.WriteFile(name, []byte(content), 0o600))
}
