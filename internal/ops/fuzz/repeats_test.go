package fuzz

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// In these cases a kernel uses the same small input over and over.

func TestRepeatedInputsMeetTheLimit(t *testing.T) {
	h := optest.With(t, ops.Builtin())
	h.Limits[limits.Memory] = 1 << 20
	words := tensor.Of(slices.Repeat([]string{strings.Repeat("x", 1<<10)}, 64), 1, 64)
	_, err := h.Try("SparseCrossV2", attrs{"N": 0, "sparse_types": []tensor.DType{}, "dense_types": []tensor.DType{tensor.String, tensor.String}},
		words, words, tensor.Scalar("_"))
	if status.CodeOf(err) != status.ResourceExhausted {
		t.Errorf("crosses: got %v", err)
	}

	h.Limits[limits.Memory] = 1 << 30
	before := limits.Reserved()
	const cells = 1 << 16
	h.Do("TensorArrayV3", attrs{"dtype": tensor.Float32}, tensor.Scalar(int32(cells)))
	if reserved := limits.Reserved() - before; reserved < 32*cells {
		t.Errorf("an array of %d cells reserved %d bytes", cells, reserved)
	}
}

func TestCollidingKeysStop(t *testing.T) {
	const count = 1 << 10
	h, keys := optest.With(t, ops.Builtin()), make([]int64, count)
	for i := range keys {
		keys[i] = int64(i) << 32
	}
	table := h.Do("MutableDenseHashTableV2", attrs{"value_dtype": tensor.Int64, "initial_num_buckets": 4},
		tensor.Scalar(int64(-1)), tensor.Scalar(int64(-2)))[0]
	first, second := tensor.Vector(keys[:count/4]...), tensor.Vector(keys[count/4:]...)
	h.Do("LookupTableInsertV2", nil, table, first, first)

	stopped, stop := context.WithCancel(t.Context())
	stop()
	insert := scripted(t, "LookupTableInsertV2", nil, optest.Tensors{table, second, second})
	if _, err := h.TryNode(stopped, insert.node, insert.inputs); !errors.Is(err, status.Canceled) {
		t.Errorf("got %v", err)
	}
	// It was stopped while it moved the keys to more buckets.
	h.Check(
		optest.Case{Op: "LookupTableSizeV2", In: optest.Tensors{table}, Want: optest.Tensors{tensor.Scalar(int64(count / 4))}},
		optest.Case{Op: "LookupTableFindV2", In: optest.Tensors{table, first, tensor.Scalar(int64(-1))}, Want: optest.Tensors{first}},
	)
}

func TestPatternsStayInBounds(t *testing.T) {
	outer := t.TempDir()
	own := filepath.Join(outer, "model")
	main := filepath.Join(own, "graph.pb")
	if err := errors.Join(os.Mkdir(own, 0o700), os.WriteFile(main, nil, 0o600), os.WriteFile(filepath.Join(outer, "other"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outer, filepath.Join(own, "up")); err != nil {
		t.Skip(err)
	}
	files, err := vfs.Confine(main)
	if err != nil {
		t.Fatal(err)
	}
	h := optest.With(t, ops.Builtin())
	h.Files = files
	for _, pattern := range []string{"/../*", "/up/*", "/*/*", "/*/other", "/../*/../other"} {
		names, err := h.Try("MatchingFiles", nil, tensor.Scalar(own+pattern))
		if err == nil && names[0].Len() > 0 || err != nil && !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v and %v", pattern, names, err)
		}
	}
	h.Check(
		optest.Case{Op: "MatchingFiles", In: optest.Tensors{tensor.Scalar(own + "/*.pb")}, Want: optest.Tensors{tensor.Vector(own + "/graph.pb")}},
		optest.Case{Op: "MatchingFiles", In: optest.Tensors{tensor.Scalar(own + strings.Repeat("/*", 1<<20))}, Code: status.InvalidArgument},
		optest.Case{Op: "ReadFile", In: optest.Tensors{tensor.Scalar(own + "/up/other")}, Code: status.PermissionDenied},
		optest.Case{Op: "WriteFile", In: optest.Tensors{tensor.Scalar(own + "/new"), tensor.Scalar("")}, Code: status.PermissionDenied},
	)
}
