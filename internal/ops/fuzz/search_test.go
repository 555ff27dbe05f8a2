package fuzz

import (
	"context"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// world is the state that the trials of one op share.
type world struct {
	*mutate.Source
	t       *testing.T
	harness *optest.Harness
	family  ops.Family
	// handles holds the tables, lists, queues and so on that trials have made, by type.
	handles map[tensor.DType][]*tensor.Tensor
	faults  map[string]bool
}

func newWorld(t *testing.T, family ops.Family, op string, seed uint64) *world {
	stream := fnv.New64()
	_, _ = io.WriteString(stream, op)
	w := &world{
		Source: mutate.New(seed, stream.Sum64()), t: t, harness: optest.With(t, ops.Builtin()), family: family,
		handles: map[tensor.DType][]*tensor.Tensor{}, faults: map[string]bool{},
	}
	env := w.harness.Env
	env.Files, env.Stdout, env.Stderr, env.Limits[limits.Memory] = vfs.NewMemory(), io.Discard, io.Discard, mutate.MemoryLimit()
	if err := vfs.WriteFile(env.Files, "file", []byte("a\t1\nb\t2\n")); err != nil {
		t.Fatal(err)
	}
	w.harness.Lend = w.Fence
	t.Cleanup(func() { _ = env.Resources.Close() })
	return w
}

var (
	digits   = regexp.MustCompile(`\[.*?\]|".*"|-?\d[\w.+-]*`)
	faultLog = regexp.MustCompile(`(?m)^panic\(.*\n.*\n(?:runtime.*\n.*\n)*.*\n.*`)
)

// try runs a trial, and reports its fault if it has a new one.
func (w *world) try(t trial) ([]*tensor.Tensor, error) {
	inputs, size := slices.Clone(t.inputs), 0
	for i, input := range inputs {
		if size += input.Footprint() + input.TextBytes(); size > mutate.MemoryLimit() {
			return nil, errors.New("the inputs alone are above the memory limit")
		}
		if want := t.node.InTypes[i]; input.DType() != want && input.DType() != tensor.Resource {
			v := w.harness.Resources.NewVariable("v")
			v.Assign(input.Clone())
			inputs[i] = tensor.Handle(v)
		}
	}
	deadline := 20 * time.Millisecond
	if ops.Builtin().Lookup(t.def.Name).Blocks {
		deadline = 50 * time.Microsecond
	}
	var outputs []*tensor.Tensor
	before := allocated()
	err, fault := mutate.Watch(deadline, t.String, func(ctx context.Context) (err error) {
		outputs, err = w.harness.TryNode(ctx, t.node, inputs)
		return err
	})
	if fault == nil && allocated()-before > spareBytes {
		fault = w.checkAppetite(t.node, inputs)
	}
	if fault != nil {
		kind := faultLog.FindString(fault.Error())
		if kind == "" {
			kind = fault.Error()
		}
		if kind = digits.ReplaceAllString(kind, ""); !w.faults[kind] {
			w.faults[kind] = true
			w.t.Errorf("%v\n%v", t, fault)
		}
	}
	for _, output := range outputs {
		if dtype := output.DType(); dtype.Storage() == tensor.Variant && output.Len() < 100 {
			w.handles[dtype] = keep(w.Source, w.handles[dtype], output, 12)
		}
	}
	return outputs, err
}

// keep adds to a list, or replaces one of its items if it is full.
func keep[T any](s *mutate.Source, list []T, item T, most int) []T {
	if len(list) < most {
		return append(list, item)
	}
	list[s.IntN(most)] = item
	return list
}

// search explores one op.
type search struct {
	*world
	def          *pb.OpDef
	passed, near []trial
	errors       map[string]bool
	unscripted   bool // its family's script has no call of the op
}

func (w *world) newSearch(op string) *search {
	return &search{world: w, def: opdef.Lookup(op), errors: map[string]bool{}}
}

// vary alters a trial that is valid, or now and then makes it large.
func (s *search) vary(t trial) (trial, bool) {
	if s.OneIn(32) {
		return s.inflate(t, mutate.MemoryLimit()/40), true
	}
	return s.alter(t)
}

// step runs one trial, and then its repairs.
func (s *search) step() {
	var t trial
	var ok bool
	switch {
	case len(s.passed) > 0 && !s.OneIn(5):
		t, ok = s.vary(mutate.Pick(s.Source, s.passed...))
	case len(s.near) > 0 && !s.OneIn(3):
		t, ok = s.alter(mutate.Pick(s.Source, s.near...))
	default:
		t, ok = s.fresh(s.def)
	}
	for repairs := 0; ok && repairs < 16; repairs++ {
		_, err := s.try(t)
		if err == nil {
			if !slices.ContainsFunc(t.inputs, func(input *tensor.Tensor) bool { return input.Len() > 1000 }) || s.OneIn(8) {
				s.passed = keep(s.Source, s.passed, t, 48)
			}
			return
		}
		if kind := digits.ReplaceAllString(err.Error(), ""); !s.errors[kind] {
			s.errors[kind], s.near = true, append(s.near, t)
		}
		if t, ok = s.repair(t, err.Error()); len(s.passed) > 0 && s.OneIn(2) {
			return
		}
	}
}

// recall starts the search from TensorFlow's recorded cases, if there are any.
func (s *search) recall() {
	root := os.Getenv("RUNNEL_CORPUS")
	if root == "" {
		return
	}
	recorded, _ := optest.ReadRecorded(filepath.Join(root, "ops", s.def.Name+".jsonl.gz")) // not every op has a file
	for _, c := range recorded {
		attrs, inputs, err := c.Decode()
		if t := (trial{def: s.def, attrs: attrs, inputs: inputs}); err == nil && c.Error == "" && s.bind(&t) {
			s.passed = keep(s.Source, s.passed, t, 32)
		}
	}
}

func hasHandle(args []*pb.OpDef_ArgDef) bool {
	return slices.ContainsFunc(args, func(arg *pb.OpDef_ArgDef) bool {
		return tensor.DType(arg.Type).Storage() == tensor.Variant || arg.IsRef
	})
}

// explore runs trials of an op, and reports whether any succeeded. If the op takes handles,
// trials of the rest of its family come between, to make those and to fill them.
func explore(t *testing.T, family ops.Family, op string, seed uint64, steps int) bool {
	w := newWorld(t, family, op, seed)
	target := w.newSearch(op)
	target.recall()
	var others []*search
	if hasHandle(target.def.InputArg) && family.Name != "variable" {
		for _, name := range kernel.NewRegistry(family.Register).Names() {
			other := w.newSearch(name)
			if hasHandle(other.def.GetInputArg()) {
				others = append(others, other)
			} else if hasHandle(other.def.GetOutputArg()) {
				others = append(others, other)
				for try := 0; try < 20 && len(other.passed) < 2; try++ {
					other.step()
				}
			}
		}
	}
	for range steps {
		if script := scripts[family.Name]; script != nil && w.OneIn(4) {
			target.play(script)
		}
		if target.step(); len(others) > 0 && w.OneIn(2) {
			mutate.Pick(w.Source, others...).step()
		}
	}
	return len(target.passed) > 0
}

type subject struct {
	family ops.Family
	op     string
}

func subjects() (all []subject) {
	for _, family := range ops.Families() {
		for _, op := range kernel.NewRegistry(family.Register).Names() {
			if opdef.Lookup(op) != nil {
				all = append(all, subject{family, op})
			}
		}
	}
	return all
}

func TestEveryOp(t *testing.T) {
	tried, unreached := 0, []string{}
	for _, s := range subjects() {
		t.Run(s.family.Name+"/"+s.op, func(t *testing.T) {
			if tried++; !explore(t, s.family, s.op, *mutate.Seed, 60**mutate.Effort) {
				unreached = append(unreached, s.op)
			}
		})
	}
	t.Logf("no trial succeeded for %d of %d ops: %v", len(unreached), tried, unreached)
	if tried > 500 && len(unreached) > tried/4 {
		t.Error("too few trials get past validation for the search to mean much")
	}
}

func FuzzOps(f *testing.F) {
	all := subjects()
	f.Add(uint16(0), uint64(0))
	f.Fuzz(func(t *testing.T, index uint16, seed uint64) {
		// The engine varies a number by small steps, so the seed spreads the choice over all ops.
		s := all[mutate.New(seed, uint64(index)).IntN(len(all))]
		explore(t, s.family, s.op, seed, 200)
	})
}
