package model_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	legacyFile = "testdata/legacy/saved_model.pbtxt"
	shardFile  = "variables/variables.data-00000-of-00001"
)

var legacyFiles = []string{"saved_model.pbtxt", "assets/note.txt", "variables/variables.index", shardFile}

// legacy writes the old-style model, with these weights and with pairs of old and new text replaced.
func legacy(t *testing.T, weights *tensor.Tensor, edits ...string) (dir string) {
	t.Helper()
	text, err := os.ReadFile(legacyFile)
	check(t, err)
	dir = filepath.Join(t.TempDir(), "model")
	writeFile(t, dir+"/saved_model.pbtxt", strings.NewReplacer(edits...).Replace(string(text)))
	writeFile(t, dir+"/assets/note.txt", "from the asset")
	check(t, bundle.Write(vfs.Local{}, dir+"/variables/variables", []bundle.Item{{Name: "w", Value: weights}}))
	return dir
}

func expectLegacyAnswers(t *testing.T, path string) {
	t.Helper()
	s := open(t, path, "", model.Options{})
	expect(t, s, tensors{"x": row}, tensors{"y": tensor.Of([]float32{10, 21}, 1, 2), "z:0": tensor.Of([]float32{-10, -21}, 1, 2)})
	expect(t, s, nil, tensors{"w": floats(2, 3), "note": tensor.Scalar("from the asset")})
}

func TestEveryInitOpConvention(t *testing.T) {
	collection := `collection_def { key: "legacy_init_op" value { node_list { value: "init:0" } } }`
	for _, convention := range []string{
		collection,
		strings.Replace(collection, "legacy_init_op", "saved_model_main_op", 1),
		`signature_def { key: "__saved_model_init_op" value { outputs { key: "__saved_model_init_op" value { name: "init" } } } }`,
	} {
		expectLegacyAnswers(t, legacy(t, floats(2, 3), collection, convention))
	}
}

func TestPathOfTheMainFile(t *testing.T) {
	expectLegacyAnswers(t, legacy(t, floats(2, 3))+"/saved_model.pbtxt")
}

func TestCarelessSignatures(t *testing.T) {
	dir := legacy(t, floats(2, 3))
	s := open(t, dir, "", model.Options{})
	wantPorts(t, s.Inputs, "x float32<unknown>")
	wantPorts(t, s.Outputs, "note string<unknown>; w float32<unknown>; y float32<unknown>")
	_, err := s.Run(t.Context(), tensors{"x": row}, "z")
	wantError(t, err, status.InvalidArgument, `"note", "w", "y"`)

	s = open(t, dir, "midway", model.Options{})
	wantPorts(t, s.Inputs, "y float32<unknown> optional")
	expect(t, s, tensors{"y": floats(1)}, tensors{"z": floats(-1)})
	expect(t, s, nil, tensors{"z": floats(-4, -4, -4)})

	wantPorts(t, open(t, dir, "parts", model.Options{}).Outputs,
		"r/0 float32<unknown>; r/1 float32<unknown>; s/dense_shape int64[?]; s/indices int64[?,?]; s/values float32[?]")
}

func TestTagsAndSignaturesAreListedWhenWrong(t *testing.T) {
	dir := legacy(t, floats(2, 3))
	wantPorts(t, open(t, dir, "", model.Options{Tags: []string{"gpu", "train"}}).Inputs, "step int64<unknown>")
	for _, tags := range [][]string{{}, {"train"}} {
		_, err := model.Load(t.Context(), dir, model.Options{Tags: tags})
		wantError(t, err, status.NotFound, `["serve"], ["gpu" "train"]`)
	}
	m, err := model.Load(t.Context(), dir, model.Options{})
	check(t, err)
	defer m.Close()
	_, err = m.Signature("predict")
	wantError(t, err, status.NotFound, `"files", "midway", "parts", "serving_default"`)
}

func TestLoadingFailsClearly(t *testing.T) {
	load := func(dir string, options model.Options) error {
		_, err := model.Load(t.Context(), dir, options)
		return err
	}
	dir := legacy(t, floats(2, 3), `op: "ReadFile" input: "asset"`, `op: "ForInit"`, `op: "Neg"`, `op: "ForServing"`)
	wantError(t, load(dir, model.Options{}), status.Unimplemented, "ForInit, ForServing")

	dir = legacy(t, floats(2, 3))
	wantError(t, load(dir, model.Options{Limits: limits.Set{limits.Memory: 4}}), status.ResourceExhausted, "memory limit")
	writeFile(t, dir+"/"+shardFile, "12345678")
	wantError(t, load(dir, model.Options{}), status.DataLoss, shardFile, "checksum")
	check(t, os.RemoveAll(dir+"/variables"))
	wantError(t, load(dir, model.Options{}), status.NotFound, "variables.index")

	dir = legacy(t, floats(2, 3), `filename: "note.txt"`, `filename: "../../beside.txt"`)
	writeFile(t, dir+"/../beside.txt", "private")
	wantError(t, load(dir, model.Options{}), status.PermissionDenied, "own folder")
}

func TestLargeWeightsAreReadLate(t *testing.T) {
	const count = 1 << 20
	weights := floats(slices.Repeat([]float32{2}, count)...)
	dir := legacy(t, weights, "size: 2", "size: "+strconv.Itoa(count))
	first, second := open(t, dir, "", model.Options{}), open(t, dir, "", model.Options{})
	expect(t, first, nil, tensors{"w": weights})

	shard, err := os.OpenFile(dir+"/"+shardFile, os.O_WRONLY, 0)
	check(t, err)
	defer shard.Close()
	_, err = shard.WriteAt([]byte{1}, 3*count)
	check(t, err)
	_, err = second.Run(t.Context(), tensors{"x": floats(1)}, "y")
	wantError(t, err, status.DataLoss, shardFile, "checksum")

	_, err = shard.WriteAt([]byte{0}, 3*count)
	check(t, err)
	_ = os.RemoveAll(dir) // where open files can be deleted
	expect(t, second, tensors{"x": floats(1)}, tensors{"y": weights})
}

func TestFileAccess(t *testing.T) {
	dir := legacy(t, floats(2, 3))
	outside, created := filepath.Join(dir, "..", "outside.txt"), filepath.Join(dir, "created.txt")
	writeFile(t, outside, "outside")
	for _, access := range []model.Access{model.ReadOwnFolder, model.ReadAnywhere, model.ReadWriteAnywhere} {
		s := open(t, dir, "files", model.Options{Files: access})
		for _, c := range []struct {
			path, output string
			needs        model.Access
		}{{dir + "/assets/note.txt", "content", model.ReadOwnFolder}, {outside, "content", model.ReadAnywhere}, {created, "written", model.ReadWriteAnywhere}} {
			_, err := s.Run(t.Context(), tensors{"path": tensor.Scalar(c.path)}, c.output)
			if access >= c.needs {
				check(t, err)
			} else {
				wantError(t, err, status.PermissionDenied, c.path)
			}
		}
		if _, err := os.Stat(created); (err == nil) != (access == model.ReadWriteAnywhere) {
			t.Errorf("with access %d, looking for the written file gave %v", access, err)
		}
	}
}

func TestFolderOfLinks(t *testing.T) {
	dir, blobs := legacy(t, floats(2, 3)), t.TempDir()
	link := func(i int) {
		name, blob := filepath.Join(dir, legacyFiles[i]), filepath.Join(blobs, strconv.Itoa(i))
		check(t, os.Rename(name, blob))
		if err := os.Symlink(blob, name); err != nil {
			t.Skip("no links here:", err)
		}
	}
	link(2)
	link(3)
	expectLegacyAnswers(t, dir)
	link(1)
	_, err := model.Load(t.Context(), dir, model.Options{})
	wantError(t, err, status.PermissionDenied, "link")
	link(0)
	expectLegacyAnswers(t, dir)
}

func FuzzLoad(f *testing.F) {
	read := func(name string) []byte {
		content, err := os.ReadFile(name)
		check(f, err)
		return content
	}
	const source = "testdata/keras_in_module/"
	for _, name := range []string{source + "saved_model.pb", legacyFile, frozen} {
		f.Add(read(name))
	}
	index, shard := read(source+"variables/variables.index"), read(source+shardFile)
	f.Fuzz(func(t *testing.T, content []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		files := fstest.MapFS{"saved_model.pb": {Data: content}, "variables/variables.index": {Data: index}, shardFile: {Data: shard}}
		m, err := model.LoadFS(ctx, files, ".", model.Options{Limits: limits.Set{limits.Memory: 1 << 20}, Stdout: io.Discard, Stderr: io.Discard})
		if err == nil {
			defer m.Close()
			s, inputs := m.Signatures()[0], tensors{}
			if len(s.Inputs) > 0 {
				inputs[s.Inputs[0].Key] = row
			}
			_, err = s.Run(ctx, inputs)
		}
		if errors.Is(err, status.ErrPanic) {
			t.Fatal(err)
		}
	})
}
