package bundle

import (
	"errors"
	"testing"

	"github.com/runnel-ml/runnel/internal/status"
)

// brittleFile panics from an offset on.
type brittleFile int64

func (f brittleFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= int64(f) {
		panic("the file system broke")
	}
	return len(p), nil
}

func TestAPanicInASharedReadIsAnError(t *testing.T) {
	if _, err := readShared(brittleFile(minShare), make([]byte, 2*minShare), 0); !errors.Is(err, status.ErrPanic) {
		t.Errorf("got %v", err)
	}
}
