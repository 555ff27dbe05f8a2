package tensorio

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestWhatIsWrittenReadsBack(t *testing.T) {
	values := []*tensor.Tensor{
		tensor.Of([]float32{0.1, float32(math.NaN()), float32(math.Inf(-1)), 1e-30}, 2, 2),
		tensor.Vector[uint64](math.MaxUint64, 0),
		tensor.Vector(tensor.ToBHalf(1.5), tensor.ToBHalf(-3)),
		tensor.Vector[complex64](1+2i, -3i),
		tensor.Scalar(true),
		tensor.Vector("a, \"b\"", "", "é\nz"),
	}
	for _, ext := range []string{".npy", ".NPZ", ".pb", ".json", ".csv"} {
		for _, want := range values {
			path := filepath.Join(t.TempDir(), "a b=c"+ext)
			if err := Write(t.Context(), []Output{{path, "x"}}, Tensors{"x": want}); err != nil {
				t.Fatal(err)
			}
			got, err := Read(path, takes(want.DType(), want.Shape()...), Options{})
			if err != nil || got["x"].String() != want.String() {
				t.Errorf("%s: got %v, %v; want %v", ext, got, err, want)
			}
		}
	}
}

func TestFailedWriteChangesNothing(t *testing.T) {
	dir := t.TempDir()
	kept := filepath.Join(dir, "kept.npy")
	if err := os.WriteFile(kept, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	values := Tensors{"good": tensor.Scalar(1.5), "bad": tensor.Scalar("\x00")}
	for _, second := range []Output{{filepath.Join(dir, "b.npy"), "bad"}, {filepath.Join(dir, "absent", "b.npy"), "good"}} {
		err := Write(t.Context(), []Output{{kept, "good"}, second}, values)
		files, _ := os.ReadDir(dir)
		if contents, _ := os.ReadFile(kept); err == nil || len(files) != 1 || string(contents) != "old" {
			t.Errorf("writing %v gave %v, and left %v with %q", second, err, files, contents)
		}
	}
}

func TestStoppedWriteLeavesNoFile(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	dir := t.TempDir()
	err := Write(ctx, []Output{{Path: filepath.Join(dir, "x.npy"), Name: "x"}}, Tensors{"x": tensor.Scalar[float32](1)})
	if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}
