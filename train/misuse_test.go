package train_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

func TestMisuseIsAnError(t *testing.T) {
	export := func(s *op.Scope, body op.Body, self **op.Function) error {
		*self = op.NewFunction("f", body, tf.TensorInfo{DType: tf.Float})
		return train.Export(s, t.TempDir(), nil, train.Signature{Function: *self, Outputs: []string{"y"}})
	}
	var f *op.Function
	for words, misuse := range map[string]func(*op.Scope) error{
		"calls itself": func(s *op.Scope) error {
			return export(s, func(s *op.Scope, in []tf.Output) []tf.Output { return f.Call(s, in...) }, &f)
		},
		"body is nil": func(s *op.Scope) error { return export(s, nil, &f) },
		"no model":    func(s *op.Scope) error { return train.ExportModel(s, t.TempDir(), new(op.Model)) },
		"loss is nil": func(s *op.Scope) error {
			train.NewOptimizer(s, train.SGD{}, variable(s, "w", float32(1))).Minimize(s, nil)
			return s.Err()
		},
	} {
		if err := misuse(newScope(t)); !errors.Is(err, runnel.InvalidArgument) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}
