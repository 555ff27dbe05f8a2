package model_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// recording is a case.json: a model, its inputs, and the outputs that TensorFlow gave.
type recording struct {
	Model, Signature string
	Tags             []string
	Inputs, Outputs  map[string]string
	Rtol, Atol       float64
}

func TestPublishedModels(t *testing.T) { replayAll(t, "RUNNEL_CORPUS", "models") }
func TestFeatureModels(t *testing.T)   { replayAll(t, "RUNNEL_CORPUS", "features") }
func TestZoo(t *testing.T)             { replayAll(t, "RUNNEL_ZOO", ".") }

func findCases(tb testing.TB, variable, folder string) (dirs []string) {
	if os.Getenv(variable) == "" {
		tb.Skip(variable, "is not set")
	}
	cases, _ := filepath.Glob(filepath.Join(os.Getenv(variable), folder, "*", "case.json"))
	if len(cases) == 0 {
		tb.Fatalf("%s names a folder with no cases", variable)
	}
	for _, name := range cases {
		dirs = append(dirs, filepath.Dir(name))
	}
	return dirs
}

func replayAll(t *testing.T, variable, folder string) {
	for _, dir := range findCases(t, variable, folder) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			c := readCase(t, dir)
			inputs, outputs := readTensors(t, dir, c.Inputs), readTensors(t, dir, c.Outputs)
			for _, config := range configurations() {
				check(t, cpu.SetISA(config.isa))
				got := c.firstAnswer(t, dir, inputs, config.Options)
				for name, want := range outputs {
					if err := optest.Compare(got[name], want, c.Rtol, c.Atol); err != nil {
						t.Errorf("%s, %d threads, passes off: %t; output %q: %v", config.isa, config.Threads, config.NoOptimize, name, err)
					}
				}
			}
		})
	}
}

type configuration struct {
	model.Options
	isa string
}

// configurations covers every instruction set, several thread counts, and the passes on and off.
// The last has the instruction set that was in use.
func configurations() []configuration {
	var all []configuration
	if !testing.Short() {
		for _, isa := range cpu.ISAs() {
			all = append(all, configuration{model.Options{Threads: 3}, isa})
		}
		all = append(all, configuration{model.Options{Threads: 1}, cpu.ISA()}, configuration{model.Options{NoOptimize: true}, cpu.ISA()})
	}
	return append(all, configuration{isa: cpu.ISA()})
}

func BenchmarkFirstAnswer(b *testing.B) {
	for _, dir := range findCases(b, "RUNNEL_ZOO", ".") {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			c := readCase(b, dir)
			inputs := readTensors(b, dir, c.Inputs)
			for b.Loop() {
				c.firstAnswer(b, dir, inputs, model.Options{})
			}
		})
	}
}

func (c recording) firstAnswer(tb testing.TB, dir string, inputs tensors, options model.Options) tensors {
	options.Tags = c.Tags
	m, err := model.Load(tb.Context(), filepath.Join(dir, c.Model), options)
	check(tb, err)
	defer m.Close()
	signature, err := m.Signature(c.Signature)
	check(tb, err)
	got, err := signature.Run(tb.Context(), inputs, slices.Sorted(maps.Keys(c.Outputs))...)
	check(tb, err)
	return got
}

func readCase(tb testing.TB, dir string) (c recording) {
	content, err := os.ReadFile(filepath.Join(dir, "case.json"))
	check(tb, err)
	check(tb, json.Unmarshal(content, &c))
	return c
}

func readTensors(tb testing.TB, dir string, files map[string]string) tensors {
	read := tensors{}
	for name, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file))
		check(tb, err)
		if filepath.Ext(file) == ".npy" {
			read[name], err = npy.Decode(content)
		} else {
			encoded := new(pb.TensorProto)
			check(tb, proto.Unmarshal(content, encoded))
			read[name], err = tensor.FromProto(encoded)
		}
		check(tb, err)
	}
	return read
}
