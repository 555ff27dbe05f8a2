package op_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

type outputs = []tf.Output

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eagerScope(tb testing.TB) *op.Scope { return scopeWith(tb, nil) }

func scopeWith(tb testing.TB, options *tf.ContextOptions) *op.Scope {
	c := must(tf.NewContext(options))
	tb.Cleanup(func() { _ = c.Close() })
	return op.NewEagerScope(tb.Context(), c)
}

func constants(s *op.Scope, values ...any) (made outputs) {
	for _, value := range values {
		made = append(made, op.Const(s, value))
	}
	return made
}

func num(s *op.Scope, value float32) tf.Output { return op.Const(s, value) }

// expect compares eager values with want, which has them as fmt prints them, with spaces between.
func expect(t *testing.T, s *op.Scope, want string, got ...tf.Output) {
	t.Helper()
	if s.Err() != nil {
		t.Fatal(s.Err())
	}
	var tensors []*tf.Tensor
	for _, output := range got {
		tensors = append(tensors, must(output.Tensor()))
	}
	expectTensors(t, want, tensors)
}

func expectTensors(t *testing.T, want string, tensors []*tf.Tensor) {
	t.Helper()
	var got []string
	for _, tensor := range tensors {
		got = append(got, fmt.Sprint(tensor.Value()))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", strings.Join(got, " "), want)
	}
}

func expectError(t *testing.T, err, code error, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %v with %q", err, code, text)
	}
}

// inEveryMode runs body eagerly, asynchronously, traced, traced within a trace, and in a graph.
func inEveryMode(t *testing.T, body op.Body, want string, inputs ...any) {
	traced := op.NewFunction("inner", body)
	call := func(s *op.Scope, in outputs) outputs { return traced.Call(s, in...) }
	nested := op.NewFunction("outer", call)
	for name, run := range map[string]op.Body{
		"eager": body, "async": body, "traced": call,
		"nested": func(s *op.Scope, in outputs) outputs { return nested.Call(s, in...) },
	} {
		t.Run(name, func(t *testing.T) {
			s := scopeWith(t, &tf.ContextOptions{Async: name == "async"})
			expect(t, s, want, run(s, constants(s, inputs...))...)
		})
	}
	t.Run("graph", func(t *testing.T) {
		s, feeds, in := op.NewScope(), map[tf.Output]*tf.Tensor{}, outputs{}
		for i, input := range inputs {
			value := must(tf.NewTensor(input))
			in = append(in, op.Placeholder(s, value.DataType(), op.PlaceholderShape(tf.MakeShape(value.Shape()...))))
			feeds[in[i]] = value
		}
		fetches := body(s, in)
		if s.Err() != nil {
			t.Fatal(s.Err())
		}
		session := must(tf.NewSession(must(s.Finalize()), nil))
		defer session.Close()
		results, err := session.Run(feeds, fetches, nil)
		if err != nil {
			t.Fatal(err)
		}
		expectTensors(t, want, results)
	})
}
