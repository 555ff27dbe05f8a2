package files

import (
	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

func checkpointOps() []kernel.Op {
	return []kernel.Op{
		{Name: "RestoreV2", Shape: restoreV2Shape, Run: restore},
		{Name: "Restore", Shape: restoreShape, Run: restore},
		{Name: "RestoreSlice", Shape: restoreShape, Run: restore},
		{Name: "SaveV2", Shape: func(s *kernel.Shapes) { checkLists(s, s.NumInputs()-3) }, Run: save},
		{Name: "MergeV2Checkpoints", Shape: mergeShape, Run: merge},
	}
}

// checkLists checks the prefix, names and slices of an op that saves or restores count tensors.
func checkLists(s *kernel.Shapes, count int) {
	s.Scalars(0)
	s.Want(1, count)
	s.Want(2, count)
}

func restoreV2Shape(s *kernel.Shapes) {
	checkLists(s, len(s.OutTypes))
	sliceShapes(s)
}

func restoreShape(s *kernel.Shapes) {
	for i := range s.NumInputs() {
		s.Scalars(i)
	}
	if s.NumInputs() > 2 {
		sliceShapes(s)
	}
}

// sliceShapes gives a shape to each output that is a slice. Only the checkpoint knows the others.
func sliceShapes(s *kernel.Shapes) {
	specs := s.Value(2)
	if specs == nil || s.Failed() {
		return
	}
	for i, spec := range tensor.Data[string](specs) {
		if slice, err := bundle.ParseSlice(spec); s.Check(err) && slice != nil {
			s.Set(i, slice.Shape()...)
		}
	}
}

func restore(c *kernel.Context) error {
	values, err := RestoreLazily(c)
	for i := 0; err == nil && i < len(values); i++ {
		if c.Outputs[i], err = values[i].Peek(); err == nil {
			err = c.Interrupted()
		}
	}
	return err
}

// RestoreLazily does the work of a RestoreV2, Restore or RestoreSlice node, whose
// inputs c holds, short of reading the values. The constants can be read until c's
// resources are closed, even if the checkpoint has been deleted or replaced.
func RestoreLazily(c *kernel.Context) ([]*kernel.Constant, error) {
	names, specs := kernel.In[string](c, 1), []string{""}
	if len(c.Inputs) > 2 {
		specs = kernel.In[string](c, 2)
	}
	if count := len(c.OutTypes); c.In(0).Len() != 1 || len(names) != count || len(specs) != count {
		return nil, status.Invalidf("restoring %d tensors takes one prefix, and a name and a slice for each", count)
	}
	reader, err := checkpointsOf(c.Resources).open(c.Files, text(c, 0))
	if err != nil {
		return nil, err
	}
	values := make([]*kernel.Constant, len(names))
	for i, name := range names {
		if values[i], err = Lazily(c.Env, reader, name, specs[i], c.OutTypes[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Lazily returns a tensor of a checkpoint, or the slice of it that spec gives, to be read when it is needed.
func Lazily(env *kernel.Env, reader *bundle.Reader, name, spec string, dtype tensor.DType) (*kernel.Constant, error) {
	slice, err := bundle.ParseSlice(spec)
	if err != nil {
		return nil, err
	}
	found, err := reader.Select(name, slice)
	if err != nil {
		return nil, err
	}
	if found.DType != dtype {
		return nil, status.Invalidf("%q has type %v in the checkpoint, not %v", name, found.DType, dtype)
	}
	if _, err := tensor.SizeOf(dtype, found.Shape, env.Limits.AtLoad()); err != nil {
		return nil, err
	}
	return kernel.LazyConstant(dtype, found.Shape, found.ReadInto), nil
}

func save(c *kernel.Context) error {
	names, specs := kernel.In[string](c, 1), kernel.In[string](c, 2)
	items := make([]bundle.Item, len(names))
	for i, value := range c.Inputs[3:] {
		slice, err := bundle.ParseSlice(specs[i])
		if err != nil {
			return err
		}
		items[i] = bundle.Item{Name: names[i], Value: value, Slice: slice}
	}
	defer checkpointsOf(c.Resources).forget()
	return bundle.Write(c.Files, text(c, 0), items)
}

func mergeShape(s *kernel.Shapes) {
	s.Rank(0, 1)
	s.Scalars(1)
}

func merge(c *kernel.Context) error {
	defer checkpointsOf(c.Resources).forget()
	prefixes, target := kernel.In[string](c, 0), text(c, 1)
	if err := bundle.Merge(c.Files, prefixes, target, c.Attr.Bool("allow_missing_files")); err != nil {
		return err
	}
	if c.Attr.Bool("delete_old_dirs") {
		for _, prefix := range prefixes {
			dir, _ := vfs.Split(prefix)
			_ = c.Files.Remove(dir) // a folder that still holds something stays
		}
	}
	return nil
}
