package files_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
	"github.com/runnel-ml/runnel/internal/vfs"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

var (
	text   = tensor.Scalar[string]
	texts  = tensor.Vector[string]
	floats = attrs{"dtypes": []tensor.DType{tensor.Float32}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHarness(t *testing.T) (h *optest.Harness, dir string) {
	h, dir = optest.New(t, files.Register), filepath.ToSlash(t.TempDir())
	h.Files = vfs.Local{}
	t.Cleanup(func() { must(t, h.Resources.Close()) })
	return h, dir
}

func grid() *tensor.Tensor {
	values := make([]float32, 400)
	for i := range values {
		values[i] = float32(i)
	}
	return tensor.Of(values, 200, 2)
}

func TestPlainFiles(t *testing.T) {
	h, dir := newHarness(t)
	a, b, n := dir+"/new/a.txt", dir+"/new/b.txt", tensor.Scalar[int32]
	h.Check([]optest.Case{
		{Op: "WriteFile", In: ts{text(b), text("bee")}},
		{Op: "WriteFile", In: ts{text(a), text("")}},
		{Op: "ReadFile", In: ts{text(b)}, Want: ts{text("bee")}},
		{Op: "ReadFile", In: ts{text(a)}, Want: ts{text("")}},
		{Op: "ReadFile", In: ts{text(dir + "/none")}, Code: status.NotFound},
		{Op: "ReadFile", In: ts{texts(a)}, Code: invalid},
		{Op: "MatchingFiles", In: ts{text(dir + "/*/?.txt")}, Want: ts{texts(a, b)}},
		{Op: "MatchingFiles", In: ts{texts(b, dir+"/none/*", a)}, Want: ts{texts(a, b)}},
		{Op: "ShardedFilename", In: ts{text("m"), n(1), n(12)}, Want: ts{text("m-00001-of-00012")}},
		{Op: "ShardedFilespec", In: ts{text("m"), n(12)}, Want: ts{text("m-?????-of-00012")}},
	}...)
	h.Limits[limits.Memory] = 2
	h.Check(optest.Case{Op: "ReadFile", In: ts{text(b)}, Code: status.ResourceExhausted})
}

// saveGrid saves the grid in two slices, one in each shard, beside whatever is already at others.
func saveGrid(h *optest.Harness, dir string, others ...string) (prefix *tensor.Tensor) {
	a, b, prefix := dir+"/parts/a", dir+"/parts/b", text(dir+"/ours")
	h.Do("SaveV2", nil, text(a), texts("grid"), texts("200 2 0,70:-"), grid().Part(0, 70, 2))
	h.Do("SaveV2", nil, text(b), texts("grid"), texts("200 2 70,130:-"), grid().Part(140, 130, 2))
	h.Do("MergeV2Checkpoints", nil, texts(append(others, a, b)...), prefix)
	return prefix
}

func TestCheckpointOps(t *testing.T) {
	h, dir := newHarness(t)
	prefix, name, one := saveGrid(h, dir), texts("grid"), tensor.Scalar[float32](1)
	if _, err := os.Stat(dir + "/parts"); err == nil {
		t.Error("merging left its sources' folder")
	}
	acrossShards, dt := tensor.Of([]float32{139, 141}, 2, 1), attrs{"dt": tensor.Float32}
	h.Check([]optest.Case{
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("")}, Want: ts{grid()}},
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("200 2 69,2:1,1")}, Want: ts{acrossShards}},
		{Op: "Restore", Attrs: dt, In: ts{prefix, text("grid")}, Want: ts{grid()}},
		{Op: "RestoreSlice", Attrs: dt, In: ts{prefix, text("grid"), text("200 2 69,2:1,1")}, Want: ts{acrossShards}},
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("100 2 -:-")}, Code: invalid},
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("200 2 199,2:-")}, Code: invalid},
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, texts("other"), texts("")}, Code: status.NotFound},
		{Op: "RestoreV2", Attrs: floats, In: ts{text(dir + "/none"), name, texts("")}, Code: status.NotFound},
		{Op: "RestoreV2", Attrs: attrs{"dtypes": []tensor.DType{tensor.Int32}}, In: ts{prefix, name, texts("")}, Code: invalid},
		{Op: "SaveV2", In: ts{prefix, texts("a", "a"), texts("", ""), one, one}, Code: invalid},
		{Op: "SaveV2", In: ts{prefix, texts("a", "b"), texts("", ""), one}, Code: invalid},
		{Op: "MergeV2Checkpoints", In: ts{texts(dir + "/none"), prefix}, Code: status.NotFound},
		{Op: "MergeV2Checkpoints", Attrs: attrs{"allow_missing_files": true}, In: ts{texts(dir + "/none"), prefix}, Code: invalid},
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("")}, Want: ts{grid()}},
		{Op: "SaveV2", In: ts{prefix, name, texts(""), one}},
		{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("")}, Want: ts{one}},
	}...)
	must(t, bundle.Write(vfs.Local{}, dir+"/ours", []bundle.Item{{Name: "grid", Value: acrossShards}}))
	h.Check(optest.Case{Op: "RestoreV2", Attrs: floats, In: ts{prefix, name, texts("")}, Want: ts{acrossShards}})
}

func TestLazyValuesOutliveTheirFiles(t *testing.T) {
	h, dir := newHarness(t)
	large := tensor.Vector(slices.Repeat([]float32{1, 2, 3}, 400_000)...)
	h.Do("SaveV2", nil, text(dir+"/c/large"), texts("w"), texts(""), large)
	node, err := opdef.New("RestoreV2", "restore", floats, tensor.String, tensor.String, tensor.String)
	must(t, err)
	c := kernel.NewContext(node, kernel.Impl{})
	c.Run = &kernel.Run{Env: h.Env, Ctx: context.Background()}
	copy(c.Inputs, ts{text(dir + "/c/large"), texts("w"), texts("")})
	values, err := files.RestoreLazily(c)
	must(t, err)
	if err := os.RemoveAll(dir + "/c"); err != nil {
		t.Skip("open files cannot be deleted here:", err)
	}
	h.Do("SaveV2", nil, text(dir+"/c/large"), texts("w"), texts(""), grid())
	got, err := values[0].Peek()
	must(t, err)
	must(t, optest.Compare(got, large, 0, 0))
	must(t, h.Resources.Close())
	if _, err := values[0].Peek(); err == nil {
		t.Error("closing the resources left the checkpoint open")
	}
}

func TestTensorFlowAgreesOnCheckpointsAndEvents(t *testing.T) {
	h, dir := newHarness(t)
	items := []bundle.Item{{Name: "words", Value: texts("", "two\x00words")}, {Name: "flags", Value: tensor.Vector(true, false)}}
	for i := range int32(12000) {
		items = append(items, bundle.Item{Name: fmt.Sprintf("many/%d/of/a/name/that/is/long", i), Value: tensor.Scalar(i)})
	}
	must(t, bundle.Write(vfs.Local{}, dir+"/parts/rest", items))
	saveGrid(h, dir, dir+"/parts/rest")
	writeEveryKind(h, dir)

	tftest.Run(t, "testdata/peer.py", dir)

	h.Check(optest.Case{Op: "RestoreV2", Attrs: floats, In: ts{text(dir + "/theirs"), texts("grid"), texts("")}, Want: ts{grid()}})
	if events := readEvents(t, dir+"/their_events"); len(events) != 2 || events[1].Step != 7 || events[1].GetSummary().Value[0].Tag != "loss" {
		t.Errorf("TensorFlow's events read as %v", events)
	}
}
