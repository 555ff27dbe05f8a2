package extend_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

const task = "/job:localhost/replica:0/task:0/device:"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, code runnel.Code, words string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %v with %q", err, code, words)
	}
}

func newContext(t *testing.T, options tf.ContextOptions) *tf.Context {
	c := must(tf.NewContext(&options))
	t.Cleanup(func() { ok(t, c.Close()) })
	return c
}

func newScope(t *testing.T) *op.Scope {
	return op.NewEagerScope(t.Context(), newContext(t, tf.ContextOptions{}))
}

// holds checks the values of eager outputs, as Println prints them.
func holds(t *testing.T, s *op.Scope, want string, outputs ...tf.Output) {
	t.Helper()
	ok(t, s.Err())
	var got []string
	for _, output := range outputs {
		value, err := output.Tensor()
		ok(t, err)
		got = append(got, fmt.Sprint(value.Value()))
	}
	if text := strings.Join(got, " "); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

// register adds an op under a fresh name, so that a test can run twice, and returns a function that applies it.
func register(t *testing.T, o extend.Op) func(*op.Scope, tf.Output) tf.Output {
	t.Helper()
	o.Name = "Op" + rand.Text()
	ok(t, extend.RegisterOp(o))
	return func(s *op.Scope, x tf.Output) tf.Output {
		return s.AddOperation(tf.OpSpec{Type: o.Name, Input: []tf.Input{x}}).Output(0)
	}
}

func list(outputs ...tf.Output) []tf.Output { return outputs }
