package list

import (
	"errors"
	"testing"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestAVastEmptyListIsNotUnpacked(t *testing.T) {
	vast := &tensorList{dtype: tensor.Float32, length: limits.Capacity() / 64}
	if _, _, err := vast.Unpack(); !errors.Is(err, status.ResourceExhausted) {
		t.Errorf("got %v", err)
	}
}
