// Package strings holds the ops that hash, split, join, match, format and transcode strings.
package strings

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(elementOps()...)
	r.Add(hashOps()...)
	r.Add(joinOps()...)
	r.Add(splitOps()...)
	r.Add(regexOps()...)
	r.Add(formatOps()...)
	r.Add(unicodeOps()...)
}

// mapStrings fills output 0 with a function of each string of input 0.
func mapStrings[T any](c *kernel.Context, fn func(string) T) error {
	out := kernel.Out[T](c, 0)
	for i, text := range kernel.In[string](c, 0) {
		out[i] = fn(text)
	}
	return nil
}

// tryStrings is mapStrings for a function that may fail, or make strings much longer.
func tryStrings(c *kernel.Context, fn func(string) (string, error)) error {
	out, room := kernel.Out[string](c, 0), newBudget(c)
	for i, text := range kernel.In[string](c, 0) {
		var err error
		if out[i], err = fn(text); err != nil {
			return err
		}
		if err := room.spend(len(out[i])); err != nil {
			return err
		}
	}
	return nil
}

// budget keeps the text of an output within the memory limit.
type budget struct {
	run             *kernel.Run
	spent, admitted int
	joined          int // parts since the last look at the run's context, as empty ones spend nothing
}

func newBudget(c *kernel.Context) budget { return budget{run: c.Run} }

// spend takes some bytes from the budget. A negative count is one that overflowed.
func (b *budget) spend(count int) error {
	const step = 1 << 20
	b.spent = tensor.AddDims(b.spent, count)
	if err := b.run.Limits.Check(limits.Memory, b.spent, "the size of the output strings"); err != nil || b.spent-b.admitted < step {
		return err
	}
	b.admitted = b.spent
	return cmp.Or(b.run.Interrupted(), b.run.Admit(b.spent))
}

// join is strings.Join within the budget.
func (b *budget) join(parts []string, separator string) (string, error) {
	if b.joined += len(parts); b.joined > quickSteps {
		if b.joined = 0; b.run.Interrupted() != nil {
			return "", b.run.Interrupted()
		}
	}
	size := tensor.MulDims(max(len(parts)-1, 0), len(separator))
	for _, part := range parts {
		size = tensor.AddDims(size, len(part))
	}
	if err := b.spend(size); err != nil {
		return "", err
	}
	return strings.Join(parts, separator), nil
}

// bytesOf views text as bytes, for a function that only reads them.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// setVector makes a vector output, whose length depends on the data, from values.
func setVector[T any](c *kernel.Context, output int, values []T) error {
	t, err := c.Alloc(output, len(values))
	if err == nil {
		copy(tensor.Data[T](t), values)
	}
	return err
}

// setSplits fills an int32 or int64 output.
func setSplits(c *kernel.Context, output int, splits []int) {
	out := c.Out(output)
	for i, split := range splits {
		if out.DType() == tensor.Int32 {
			tensor.Data[int32](out)[i] = int32(split)
		} else {
			tensor.Data[int64](out)[i] = int64(split)
		}
	}
}

// checkSplits requires row splits to rise from 0 to count.
func checkSplits(splits []int, count int) error {
	if len(splits) > 0 && (splits[0] != 0 || splits[len(splits)-1] != count || !slices.IsSorted(splits)) {
		return status.Invalidf("the splits must rise from 0 to the number of values, %d, but are %v", count, splits[:min(len(splits), 20)])
	}
	return nil
}
