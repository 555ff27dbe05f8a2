package op_test

import (
	"strings"
	"testing"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func TestAModelThatWasNotLoaded(t *testing.T) {
	for _, model := range []*op.Model{nil, new(op.Model)} {
		if len(model.Signatures())+len(model.Variables()) > 0 {
			t.Error("it has signatures or variables")
		}
		expectError(t, model.Close(), runnel.InvalidArgument, "no model")
	}
}

func TestATensorWithTooManyRowsHasNoValue(t *testing.T) {
	if must(tf.ReadTensor(tf.Float, []int64{1 << 28, 1 << 28, 0}, strings.NewReader(""))).Value() != nil {
		t.Error("it has a value")
	}
}

func TestRowsThatShareMemoryAreNotLookedAtWithoutEnd(t *testing.T) {
	const size = 1 << 16
	row := make([]float32, size)
	plane, cube, whole := make([][]float32, size), make([][][]float32, size), make([][][][]float32, size/4)
	for i := range size {
		plane[i], cube[i], whole[i/4] = row, plane, cube
	}
	if _, err := tf.NewTensor(whole); err == nil {
		t.Error("it became a tensor")
	}
}
