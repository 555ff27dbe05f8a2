package runnel_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/runnel-ml/runnel"
)

const grader = "testdata/grader"

// score grades a batch of rows that each hold x three times, and checks the answer.
func score(ctx context.Context, model *runnel.Model, x float32, batch int) error {
	out, err := model.Run(ctx, runnel.Tensors{"features": runnel.FromSlice(slices.Repeat([]float32{x}, 3*batch), -1, 3)}, "score")
	if err != nil {
		return err
	}
	scores, err := runnel.Data[float32](out["score"])
	if err == nil && (len(out) != 1 || !slices.Equal(scores, slices.Repeat([]float32{6*x + 0.5}, batch))) {
		return errors.New("wrong scores: " + out["score"].String())
	}
	clear(scores) // they are the caller's own, so this must not reach a later run
	return err
}

func TestLoadFromZip(t *testing.T) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(os.DirFS(grader)), writer.Close()); err != nil {
		t.Fatal(err)
	}
	model := must(runnel.LoadFS(must(zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))), "."))
	if err := errors.Join(score(t.Context(), model, 2, 1), model.Close()); err != nil {
		t.Error(err)
	}
}

func TestConcurrentRunsAndClose(t *testing.T) {
	model := must(runnel.Load(grader))
	var warm, done sync.WaitGroup
	for caller := range 8 {
		warm.Add(1)
		done.Go(func() {
			for i := range 50 {
				if err := score(t.Context(), model, float32(caller), 1+i%3); err != nil {
					t.Error(err)
				}
			}
			warm.Done()
			var err error
			for err == nil {
				err = score(t.Context(), model, float32(caller), 2)
			}
			if !errors.Is(err, runnel.FailedPrecondition) {
				t.Errorf("a run that met Close gave %v", err)
			}
		})
	}
	warm.Wait()
	if err := errors.Join(model.Close(), model.Close()); err != nil {
		t.Error(err)
	}
	done.Wait()
}

func TestErrorsCarryCodeAndCause(t *testing.T) {
	model := must(runnel.Load(grader, runnel.WithTags("serve"), runnel.WithMemoryLimit(100_000), runnel.WithFileAccess(runnel.ReadAnywhere)))
	defer model.Close()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	load := func(path string, options ...runnel.Option) error {
		_, err := runnel.Load(path, options...)
		return err
	}
	run := func(features *runnel.Tensor) error {
		_, err := model.Run(t.Context(), runnel.Tensors{"features": features})
		return err
	}
	for i, c := range []struct {
		err, cause error
		code       runnel.Code
	}{
		{load("testdata/none"), fs.ErrNotExist, runnel.NotFound},
		{load(grader, runnel.WithTags()), runnel.NotFound, runnel.NotFound},
		{load(grader, runnel.WithThreads(-1)), runnel.InvalidArgument, runnel.InvalidArgument},
		{load(grader, runnel.WithContext(stopped)), context.Canceled, runnel.Canceled},
		{score(stopped, model, 1, 1), context.Canceled, runnel.Canceled},
		{score(t.Context(), model, 1, 100_000), runnel.ResourceExhausted, runnel.ResourceExhausted},
		{run(runnel.FromSlice([]float32{1, 2}, 1, 3)), runnel.InvalidArgument, runnel.InvalidArgument},
		{run(nil), runnel.InvalidArgument, runnel.InvalidArgument},
		{run(new(runnel.Tensor)), runnel.InvalidArgument, runnel.InvalidArgument},
	} {
		if failure, ok := errors.AsType[*runnel.Error](c.err); !ok || failure.Code != c.code || !errors.Is(c.err, c.cause) || errors.Is(c.err, runnel.Internal) {
			t.Errorf("case %d: got %v, want %v", i, c.err, c.code)
		}
	}
	if err := score(t.Context(), model, 1, 1); err != nil {
		t.Errorf("after the failures: %v", err)
	}
}

func BenchmarkWarmRun(b *testing.B) {
	model := must(runnel.Load(grader))
	defer model.Close()
	inputs := runnel.Tensors{"features": runnel.FromSlice([]float32{1, 2, 3}, 1, 3)}
	b.ReportAllocs()
	for b.Loop() {
		must(model.Run(context.Background(), inputs, "score"))
	}
}
