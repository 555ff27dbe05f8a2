package kernel_test

import (
	"errors"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestKernelDoesNotStartWithoutRoomToWork(t *testing.T) {
	quarter := limits.Capacity() / 4
	for _, c := range []struct {
		working    kernel.Working
		fits, over *tensor.Tensor
	}{
		{kernel.Working{Element: quarter}, tensor.Scalar[float32](0), tensor.Vector(make([]float32, 4)...)},
		{kernel.Working{Index: quarter}, tensor.Vector(make([]float32, 4)...), tensor.Vector(make([]int32, 4)...)},
		{kernel.Working{Text: quarter}, tensor.Vector("a", "", "", ""), tensor.Scalar("four")},
	} {
		h := optest.New(t, func(r *kernel.Registry) {
			r.Add(kernel.Op{Name: "Identity", Shape: kernel.Unchanged, Run: kernel.View, View: true})
			r.Working = func(*kernel.Node) kernel.Working { return c.working }
		})
		h.Do("Identity", nil, c.fits)
		if _, err := h.Try("Identity", nil, c.over); !errors.Is(err, status.ResourceExhausted) {
			t.Errorf("%+v on %v: got %v", c.working, c.over, err)
		}
	}
}
