package model_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// original is a model of the corpus, in memory, with its recorded inputs.
type original struct {
	recording
	dir    string
	files  fstest.MapFS
	main   string // the file that holds the graph
	inputs tensors
	size   int
}

func readOriginal(t *testing.T, dir string) original {
	o := original{recording: readCase(t, dir), dir: dir, files: fstest.MapFS{}}
	o.inputs, o.main = readTensors(t, dir, o.Inputs), path.Clean(o.Model)
	check(t, fs.WalkDir(os.DirFS(dir), o.main, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.HasPrefix(entry.Name(), "saved_model.pb") {
			o.main = name
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		o.files[name], o.size = &fstest.MapFile{Data: content}, o.size+len(content)
		return err
	}))
	return o
}

// with returns the files with one replaced, or removed if content is nil.
func (o original) with(name string, content []byte) fstest.MapFS {
	files := maps.Clone(o.files)
	if files[name] = (&fstest.MapFile{Data: content}); content == nil {
		delete(files, name)
	}
	return files
}

func (o original) run(ctx context.Context, files fs.FS, memory int) error {
	m, err := model.LoadFS(ctx, files, o.Model, model.Options{Tags: o.Tags, Limits: limits.Set{limits.Memory: memory}, Stdout: io.Discard, Stderr: io.Discard})
	if err != nil {
		return err
	}
	defer m.Close()
	signature, err := m.Signature(o.Signature)
	if err == nil {
		_, err = signature.Run(ctx, o.inputs, slices.Sorted(maps.Keys(o.Outputs))...)
	}
	return err
}

func eachOriginal(t *testing.T, test func(t *testing.T, o original)) {
	for _, dir := range slices.Concat(findCases(t, "RUNNEL_CORPUS", "models"), findCases(t, "RUNNEL_CORPUS", "features")) {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, readOriginal(t, dir)) })
	}
}

// damage returns the files with some bytes of one changed, or with a few changes to the graph that leave it well-formed.
func (o original) damage(source *mutate.Source) fstest.MapFS {
	content := o.files[o.main].Data
	saved, def := new(pb.SavedModel), new(pb.GraphDef)
	var root proto.Message = def
	if o.main != path.Clean(o.Model) {
		root = saved
	}
	if source.OneIn(4) || proto.Unmarshal(content, root) != nil {
		name := mutate.Pick(source, o.main, mutate.Pick(source, slices.Sorted(maps.Keys(o.files))...))
		if content = o.files[name].Data; len(content) > 0 {
			content = source.Bytes(content)
		}
		return o.with(name, content)
	}
	if len(saved.MetaGraphs) > 0 {
		def = saved.MetaGraphs[0].GraphDef
	}
	for range mutate.Pick(source, 1, 2, 4, 8) {
		source.Graph(def)
	}
	content, _ = proto.MarshalOptions{Deterministic: true}.Marshal(root) // a failure leaves it missing, which is damage too
	return o.with(o.main, content)
}

func TestDamagedModelsFailCleanly(t *testing.T) {
	codes := map[status.Code]int{}
	eachOriginal(t, func(t *testing.T, o original) {
		count := 4
		if o.size > 1<<20 {
			count = 1
		}
		for i := range uint64(count * *mutate.Effort) {
			files := o.damage(mutate.New(*mutate.Seed<<32+i, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
			describe := func() string { return fmt.Sprintf("%s, copy %d", t.Name(), i) }
			err, fault := mutate.Watch(300*time.Millisecond, describe, func(ctx context.Context) error {
				return o.run(ctx, files, 8*mutate.MemoryLimit())
			})
			if codes[status.CodeOf(err)]++; fault != nil || status.CodeOf(err) == status.Internal {
				t.Errorf("copy %d: %v; %v", i, fault, err)
			}
		}
	})
	t.Log(codes)
}

func TestDamageNamesTheFileAndTheCause(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n"
	eachOriginal(t, func(t *testing.T, o original) {
		for name, file := range o.files {
			isShard, isIndex := strings.Contains(name, "variables.data-"), strings.HasSuffix(name, "variables.index")
			if name != o.main && !isShard && !isIndex || len(file.Data) == 0 || o.size > 1<<20 && testing.Short() {
				continue
			}
			expect := func(content []byte, causes ...string) {
				t.Helper()
				err := o.run(t.Context(), o.with(name, content), 0)
				if err == nil || !strings.Contains(err.Error(), path.Base(name)) ||
					!slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(err.Error(), cause) }) {
					t.Errorf("with %d of the %d bytes of %s: got %v, want one of %q", len(content), len(file.Data), name, err, causes)
				}
			}
			expect([]byte(pointer), "Git LFS")
			expect(file.Data[:len(file.Data)/2], "truncated")
			expect([]byte{}, "truncated", "empty")
			if isShard {
				expect(nil, "missing", "not exist")
			}
			if isShard && len(file.Data) < 100_000 { // a large one is checked only where it is read
				flipped := slices.Clone(file.Data)
				flipped[len(flipped)/2] ^= 4
				expect(flipped, "checksum")
			}
		}
	})
}
