package extend_test

import (
	"math"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

func TestAFileSystemThatIsRefusedGivesACode(t *testing.T) {
	fails(t, extend.RegisterFileSystem("ram", nil), runnel.AlreadyExists, "ram")
	fails(t, extend.RegisterFileSystem("absent", nil), runnel.InvalidArgument, "nil")
}

func TestUnpackingAnImpossibleCount(t *testing.T) {
	for _, count := range []int{-1, math.MaxInt} {
		s := newScope(t)
		if parts := extend.Unpack(s, op.Const(s, float32(1)), count); len(parts) > 0 || s.Err() == nil {
			t.Errorf("%d gave %d parts and the error %v", count, len(parts), s.Err())
		}
	}
}
