package train

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// Variables is what a checkpoint holds, by path. A path is the route to a variable through
// Python's objects: "model/kernels/0" is model.kernels[0] in tf.train.Checkpoint(model=model).
type Variables map[string]*op.Variable

// ByName gives each variable its name as its path. A name that repeats gains "_1", "_2" and so on.
func ByName(variables ...*op.Variable) Variables {
	named := make(Variables, len(variables))
	for _, v := range variables {
		name := "nil" // which Save and Restore refuse
		if v != nil {
			name = v.Name()
		}
		path := name
		for n := 1; named[path] != nil; n++ {
			path = name + "_" + strconv.Itoa(n)
		}
		named[path] = v
	}
	return named
}

// With returns the variables together with others, whose paths it puts under a prefix.
func (vs Variables) With(prefix string, others Variables) Variables {
	joined := make(Variables, len(vs)+len(others))
	maps.Copy(joined, vs)
	for path, v := range others {
		joined[vfs.Join(prefix, path)] = v
	}
	return joined
}

// Save writes the checkpoint prefix.index and prefix.data-*, as tf.train.Checkpoint.write does.
// If it fails or is interrupted, one that was there before stays whole. s must be eager.
func (vs Variables) Save(s *op.Scope, prefix string) error {
	items, err := vs.items(s, nil)
	if err == nil {
		err = bundle.Write(vfs.System{}, prefix, items)
	}
	return binding.Error(err)
}

// items returns the content of a checkpoint of the variables, and of extras where their paths are free.
func (vs Variables) items(s *op.Scope, extras map[string]*checkpoint.Variable) ([]bundle.Item, error) {
	values, err := snapshot{}.takeAll(s, vs)
	if err != nil {
		return nil, err
	}
	for path, extra := range extras {
		if values[path] == nil {
			values[path] = extra
		}
	}
	tree, err := checkpoint.NewTree(values)
	if err != nil {
		return nil, err
	}
	return tree.Items()
}

// Restore sets every variable from the checkpoint with a prefix, or fails and changes none. It ignores what
// else the checkpoint holds. A path may also be a key of a name-based checkpoint, or the name of exactly
// one variable of an object-based one. s must be eager.
func (vs Variables) Restore(s *op.Scope, prefix string) error {
	values, err := vs.read(prefix)
	if err != nil {
		return binding.Error(err)
	}
	for v, value := range values {
		v.Assign(s, op.Const(s, (*tf.Tensor)(binding.NewTensor(value))))
	}
	return s.Err()
}

func (vs Variables) read(prefix string) (map[*op.Variable]*tensor.Tensor, error) {
	if err := vs.check(); err != nil {
		return nil, err
	}
	reader, err := bundle.Open(vfs.System{}, prefix)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	objects, err := checkpoint.ReadGraph(reader)
	if err != nil {
		return nil, err
	}
	values := map[*op.Variable]*tensor.Tensor{}
	var missing []string
	for _, path := range slices.Sorted(maps.Keys(vs)) {
		v, key := open(vs[path]), objects.Find(reader, path)
		if key == "" {
			missing = append(missing, path)
			continue
		}
		value, err := reader.Read(key)
		if err != nil {
			return nil, err
		}
		if value.DType() != v.DType() || !v.Shape().Admits(value.Shape()) {
			return nil, status.Invalidf("%q is %v%v in checkpoint %s, but the variable is %v%v",
				path, value.DType(), value.Shape(), prefix, v.DType(), v.Shape())
		}
		values[vs[path]] = value
	}
	if len(missing) > 0 {
		return nil, status.Errorf(status.NotFound, "checkpoint %s has nothing for %s; it holds %s", prefix, few(missing), few(reader.Names()))
	}
	return values, nil
}

func few(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%q", names)
}

func (vs Variables) check() error {
	for path, v := range vs {
		if v == nil {
			return status.Invalidf("the variable at %q is nil", path)
		}
	}
	return nil
}

func open(v *op.Variable) *binding.Variable { return (*binding.Variable)(v) }

func isFloat(v *op.Variable) bool { return open(v).DType().IsFloat() }

func isTrainable(v *op.Variable) bool { return open(v).Trainable() && isFloat(v) }

// snapshot holds the value of each variable that has been read.
type snapshot map[*op.Variable]*checkpoint.Variable

// take reads through an op, so that it follows whatever an asynchronous context has queued.
func (taken snapshot) take(s *op.Scope, v *op.Variable) (*checkpoint.Variable, error) {
	if taken[v] != nil {
		return taken[v], nil
	}
	read := v.Read(s)
	if err := s.Err(); err != nil {
		return nil, err
	}
	public, err := read.Tensor()
	if err != nil {
		return nil, fmt.Errorf("reading variable %q: %w", v.Name(), err)
	}
	value, err := (*binding.Tensor)(public).Open()
	taken[v] = &checkpoint.Variable{Name: v.Name(), Value: value, Trainable: isTrainable(v)}
	return taken[v], err
}

func (taken snapshot) takeAll(s *op.Scope, vs Variables) (map[string]*checkpoint.Variable, error) {
	values := make(map[string]*checkpoint.Variable, len(vs))
	err := cmp.Or(s.Err(), vs.check())
	for path, v := range vs {
		if err != nil {
			break
		}
		values[path], err = taken.take(s, v)
	}
	return values, err
}

// Checkpoints is a folder of numbered checkpoints, with the file named "checkpoint" that lists them,
// as tf.train.CheckpointManager keeps it. Only one writer may use a folder at a time.
type Checkpoints struct {
	// Dir is made if need be. Empty means the working directory.
	Dir string
	// Keep is how many of the newest to keep. Zero keeps all.
	Keep int
}

func (c Checkpoints) series() checkpoint.Series {
	return checkpoint.Series{Files: vfs.System{}, Dir: cmp.Or(c.Dir, "."), Keep: c.Keep}
}

// Save writes the next checkpoint, deletes those that are too old, and returns the new one's prefix.
// If it fails or is interrupted, Latest still names a whole checkpoint. s must be eager.
func (c Checkpoints) Save(s *op.Scope, variables Variables) (prefix string, err error) {
	prefix, err = c.series().Append(func(number int64) ([]bundle.Item, error) {
		const counter = "save_counter" // from which TensorFlow numbers its next checkpoint
		return variables.items(s, map[string]*checkpoint.Variable{counter: {Name: counter, Value: tensor.Scalar(number)}})
	})
	return prefix, binding.Error(err)
}

// Latest returns the prefix of the newest checkpoint, or "" if there is none yet.
func (c Checkpoints) Latest() (prefix string, err error) {
	prefix, err = c.series().Latest()
	return prefix, binding.Error(err)
}
