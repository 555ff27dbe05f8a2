package fscheck

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	opfiles "github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Upload copies a local folder to another file system.
func Upload(t *testing.T, local, dir string) {
	t.Helper()
	f, source := folder{t, dir}, os.DirFS(local)
	f.ok(fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(source, name)
		f.write(name, string(content))
		return err
	}))
}

func weights(value int64) []bundle.Item {
	return []bundle.Item{{Name: "w", Value: tensor.Scalar(value)}}
}

func (f folder) restores(prefix string, want int64) {
	f.Helper()
	reader, err := bundle.Open(files, prefix)
	f.ok(err)
	defer reader.Close()
	selection, err := reader.Select("w", nil)
	f.ok(err)
	value, err := selection.Read()
	f.ok(err)
	if got := tensor.Data[int64](value)[0]; got != want {
		f.Errorf("restored %d, want %d", got, want)
	}
}

func checkpoints(f folder) {
	f.ok(bundle.Write(files, f.at("one/c"), weights(1)))
	f.ok(bundle.Write(files, f.at("one/c"), weights(2)))
	f.restores(f.at("one/c"), 2)
	f.ok(bundle.Write(files, f.at("parts/0"), weights(3)))
	f.ok(bundle.Merge(files, []string{f.at("parts/0")}, f.at("one/c"), false))
	f.restores(f.at("one/c"), 3)
	f.lists("one", "c.data-00000-of-00001", "c.index")

	series := checkpoint.Series{Files: files, Dir: f.at("series"), Keep: 1}
	for range 2 {
		f.ok(errorOf(series.Append(func(number int64) ([]bundle.Item, error) { return weights(number), nil })))
	}
	latest, err := series.Latest()
	f.ok(err)
	f.restores(latest, 2)
	f.lists("series", "checkpoint", "ckpt-2.data-00000-of-00001", "ckpt-2.index")
}

func summary(f folder) {
	events, err := opfiles.CreateEventFile(files, f.at("logs"))
	f.ok(err)
	f.ok(events.Close())
	names, err := vfs.Glob(files, f.at("logs/events.out.tfevents.*"))
	if f.ok(err); len(names) != 1 {
		f.Fatalf("the event files are %q", names)
	}
	if info, err := files.Stat(names[0]); err != nil || info.Size() == 0 {
		f.Errorf("the event file is empty: %v", err)
	}
}

// savedModel runs a model that has variables, and a table that is filled from an asset.
func savedModel(f folder, local string) {
	Upload(f.T, local, f.dir)
	model, err := runnel.Load(f.dir + "/")
	f.ok(err)
	defer model.Close()
	out, err := model.Run(f.Context(), runnel.Tensors{"features": runnel.FromSlice([]float32{1, 1, 1}, 1, 3)})
	f.ok(err)
	if scores, _ := runnel.Data[float32](out["score"]); !slices.Equal(scores, []float32{6.5}) {
		f.Errorf("the scores are %v", scores)
	}
	words, err := model.Signature("rank_words")
	f.ok(err)
	out, err = words.Run(f.Context(), runnel.Tensors{"words": runnel.FromStrings("good", "other")})
	f.ok(err)
	if ranks, _ := runnel.Data[int64](out["rank"]); !slices.Equal(ranks, []int64{2, -1}) {
		f.Errorf("the ranks are %v", ranks)
	}
}

const (
	nameInput = `node { name: "name" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }`
	reader    = nameInput + `node { name: "out" op: "ReadFile" input: "name" }`
	// writer puts a file's name in the file.
	writer = nameInput + `node { name: "write" op: "WriteFile" input: "name" input: "name" }
		node { name: "out" op: "ReadFile" input: "name" input: "^write" }`
)

// runGraph loads a graph from the folder "model", and returns a function that runs it on a file's name.
func (f folder) runGraph(graph string, options ...runnel.Option) func(name string) error {
	f.write("model/graph.pbtxt", graph)
	model, err := runnel.Load(f.at("model/graph.pbtxt"), options...)
	f.ok(err)
	f.Cleanup(func() { f.ok(model.Close()) })
	return func(name string) error {
		return errorOf(model.Run(f.Context(), runnel.Tensors{"name": runnel.Scalar(name)}))
	}
}

func fileOps(f folder) {
	f.ok(f.runGraph(writer, runnel.WithFileAccess(runnel.ReadWriteAnywhere))(f.at("deep/er/file")))
	f.holds("deep/er/file", f.at("deep/er/file"))
}

func confinement(f folder) {
	for _, name := range []string{"model/own", "model2/other", "other"} {
		f.write(name, "x")
	}
	read := f.runGraph(reader)
	f.ok(read(f.at("model/own")))
	f.ok(read(f.at("model2/../model/own")))
	for _, name := range []string{f.at("other"), f.at("model2/other"), f.at("model/../other"), "ram://other", "fscheck.go"} {
		f.fails(read(name), fs.ErrPermission)
	}
	f.fails(f.runGraph(writer)(f.at("model/new")), fs.ErrPermission)
	f.ok(f.runGraph(reader, runnel.WithFileAccess(runnel.ReadAnywhere))(f.at("other")))
	f.fails(f.runGraph(writer, runnel.WithFileAccess(runnel.ReadAnywhere))(f.at("new")), fs.ErrPermission)
}
