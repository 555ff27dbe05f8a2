// Package files holds the ops that read and write files: checkpoints, summaries and plain ones.
package files

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	for _, op := range slices.Concat(plainOps(), checkpointOps(), summaryOps(), writerOps()) {
		if inputs := nameInputs[op.Name]; inputs != nil {
			op.Run = withShortNames(op.Run, inputs)
		}
		r.Add(op)
	}
}

// nameInputs lists the inputs that name files, or tensors in them.
var nameInputs = map[string][]int{
	"ReadFile": {0}, "WriteFile": {0}, "MatchingFiles": {0}, "CreateSummaryFileWriter": {1, 4}, "MergeV2Checkpoints": {0, 1},
	"SaveV2": {0, 1}, "RestoreV2": {0, 1}, "Restore": {0, 1}, "RestoreSlice": {0, 1},
}

// withShortNames refuses a huge name, which paths and errors would copy many times.
func withShortNames(run kernel.Kernel, inputs []int) kernel.Kernel {
	return func(c *kernel.Context) error {
		for _, i := range inputs {
			for _, name := range kernel.In[string](c, i) {
				if err := vfs.CheckName(name); err != nil {
					return err
				}
			}
		}
		return run(c)
	}
}

func plainOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ReadFile", Shape: scalars(0), Run: readFile},
		{Name: "WriteFile", Shape: scalars(0, 1), Run: writeFile},
		{Name: "MatchingFiles", Shape: matchingShape, Run: matchingFiles},
		{Name: "ShardedFilename", Shape: scalars(0, 1, 2), Run: shardedFilename},
		{Name: "ShardedFilespec", Shape: scalars(0, 1), Run: shardedFilespec},
	}
}

// scalars is the rule of an op whose outputs, and the given inputs, are scalars.
func scalars(inputs ...int) kernel.Rule {
	return func(s *kernel.Shapes) {
		s.Scalars(inputs...)
		kernel.ScalarOutputs(s)
	}
}

// text returns a string input that has one element.
func text(c *kernel.Context, i int) string { return kernel.In[string](c, i)[0] }

func setText(c *kernel.Context, value string) error {
	kernel.Out[string](c, 0)[0] = value
	return nil
}

func readFile(c *kernel.Context) error {
	content, err := vfs.ReadFile(c.Files, text(c, 0), c.MaxBytes())
	if err != nil {
		return err
	}
	return setText(c, unsafe.String(unsafe.SliceData(content), len(content)))
}

func writeFile(c *kernel.Context) error {
	dir, _ := vfs.Split(text(c, 0))
	if err := c.Files.MkdirAll(dir); err != nil {
		return fmt.Errorf("writing %s: %w", text(c, 0), err)
	}
	if _, isLocal := vfs.LocalPath(text(c, 0)); isLocal {
		return vfs.WriteFile(c.Files, text(c, 0), []byte(text(c, 1)))
	}
	// Elsewhere a draft may cost a second copy, and plugins expect the name itself.
	file, err := c.Files.Create(text(c, 0))
	if err != nil {
		return err
	}
	return vfs.Finish(file, []byte(text(c, 1)))
}

func matchingShape(s *kernel.Shapes) {
	if dims, _ := s.In(0); len(dims) > 1 {
		s.Fail("the patterns must be a scalar or a vector, but have shape %v", dims)
	}
	s.Set(0, tensor.Unknown)
}

// watchedFiles lists nothing once the run is stopped.
type watchedFiles struct {
	vfs.FS
	run *kernel.Run
}

func (w watchedFiles) List(dir string) ([]string, error) {
	if err := w.run.Interrupted(); err != nil {
		return nil, err
	}
	return w.FS.List(dir)
}

func matchingFiles(c *kernel.Context) error {
	const nameBytes = 128
	var names []string
	files := c.Files
	if _, isSystem := files.(vfs.System); !isSystem { // which may match patterns by itself
		files = watchedFiles{files, c.Run}
	}
	for _, pattern := range kernel.In[string](c, 0) {
		matches, err := vfs.Glob(files, pattern)
		if err = cmp.Or(err, c.Interrupted()); err != nil {
			return err
		}
		names = append(names, matches...)
		if err := c.Admit(len(names) * nameBytes); err != nil {
			return err
		}
	}
	slices.Sort(names)
	c.Set(0, tensor.Vector(names...))
	return nil
}

func shardedFilename(c *kernel.Context) error {
	return setText(c, fmt.Sprintf("%s-%05d-of-%05d", text(c, 0), c.Int(1), c.Int(2)))
}

func shardedFilespec(c *kernel.Context) error {
	return setText(c, fmt.Sprintf("%s-?????-of-%05d", text(c, 0), c.Int(1)))
}
