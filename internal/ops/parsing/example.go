package parsing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// exampleParser is the kernel of a node that parses Examples or SequenceExamples.
type exampleParser struct {
	features []feature
	sequence bool
	// names and optional are the inputs of the examples' names and of the lists that may be missing, or negative.
	names, optional int
	workspaces      sync.Pool
}

const optionalLists = "feature_list_dense_missing_assumed_empty"

// workspace is the memory of one run of a parser.
type workspace struct {
	keys      []string // of each feature
	slot      []int    // of each feature in found; features with one key share a slot
	slots     [2]map[string]int
	found     [][]byte
	columns   []column
	unwatched int // roughly the bytes read since the last look at the run's context
}

func newExampleParser(n *kernel.Node) (kernel.Kernel, error) {
	features, err := featuresOf(n)
	p := &exampleParser{features: features, sequence: isSequence(n)}
	names, _ := n.InputRange("names")
	debugNames, _ := n.InputRange("debug_name")
	p.names = max(names, debugNames)
	p.optional, _ = n.InputRange(optionalLists)
	return p.run, err
}

func (f *feature) keyIn(c *kernel.Context) string {
	if f.keyInput < 0 {
		return f.key
	}
	return kernel.In[string](c, f.keyInput)[f.keyIndex]
}

// workspace returns an idle workspace if its keys are still right, as they nearly always are.
func (p *exampleParser) workspace(c *kernel.Context) *workspace {
	w, usable := p.workspaces.Get().(*workspace)
	for i := 0; usable && i < len(p.features); i++ {
		usable = w.keys[i] == p.features[i].keyIn(c)
	}
	if usable {
		return w
	}
	count := len(p.features)
	w = &workspace{slots: [2]map[string]int{{}, {}}, found: make([][]byte, count), columns: make([]column, count)}
	for i := range p.features {
		f, slots := &p.features[i], w.slots[0]
		if f.isList {
			slots = w.slots[1]
		}
		key := f.keyIn(c)
		if first, shared := slots[key]; shared {
			key = w.keys[first]
		} else {
			key = strings.Clone(key)
			slots[key] = i
		}
		w.keys, w.slot = append(w.keys, key), append(w.slot, slots[key])
		w.columns[i].dtype = c.OutTypes[f.values]
		w.columns[i].reset()
	}
	return w
}

func (p *exampleParser) run(c *kernel.Context) error {
	w := p.workspace(c)
	for i, example := range kernel.In[string](c, 0) {
		if err := p.parse(c, w, bytesOf(example)); err != nil {
			if status.CodeOf(err) == status.ResourceExhausted || c.Interrupted() != nil {
				return cmp.Or(c.Interrupted(), err)
			}
			name := ""
			if p.names >= 0 && c.In(p.names).Len() > i {
				name = fmt.Sprintf(" (%.1000s)", kernel.In[string](c, p.names)[i])
			}
			return status.Invalidf("example %d%s: %w", i, name, err)
		}
		// Rows cost memory even when empty, so many features of many empty examples must be bounded.
		if i%1024 == 1023 {
			if err := tensor.Reserve(tensor.Int64, tensor.Shape{i, len(p.features)}, c.MaxBytes()); err != nil {
				return err
			}
		}
	}
	for i := range p.features {
		if err := p.features[i].write(c, &w.columns[i]); err != nil {
			return err
		}
		w.columns[i].reset()
	}
	p.workspaces.Put(w)
	return nil
}

// parse adds one example to every column.
func (p *exampleParser) parse(c *kernel.Context, w *workspace, example []byte) error {
	err := findEntries(example, featuresField, w.slots[0], w.found)
	if err == nil && p.sequence {
		err = findEntries(example, listsField, w.slots[1], w.found)
	}
	if err != nil {
		return err
	}
	for i := range p.features {
		f, found := &p.features[i], w.found[w.slot[i]]
		const featureBytes, watchedBytes = 256, 1 << 20
		if w.unwatched += featureBytes + len(found); w.unwatched > watchedBytes {
			if w.unwatched = 0; c.Interrupted() != nil {
				return c.Interrupted()
			}
		}
		switch {
		case !f.isList:
			err = f.read(c, &w.columns[i], found)
		case found == nil && f.form == dense && !p.isOptional(c, f, w.keys[i]):
			err = errRequired
		default:
			err = f.readList(&w.columns[i], found)
		}
		if err != nil {
			return fmt.Errorf("feature %.1000q: %w", w.keys[i], err)
		}
	}
	clear(w.found)
	return nil
}

var errRequired = errors.New("it is required, but missing")

func (p *exampleParser) isOptional(c *kernel.Context, f *feature, key string) bool {
	switch {
	case p.optional < 0:
		return slices.Contains(c.Attr.Strings(optionalLists), key)
	case c.InTypes[p.optional] == tensor.Bool:
		return kernel.In[bool](c, p.optional)[f.position]
	}
	return slices.Contains(kernel.In[string](c, p.optional), key)
}

func (f *feature) read(c *kernel.Context, col *column, message []byte) error {
	count, err := col.addRow(message)
	if err != nil || f.form != dense {
		return err
	}
	switch size := f.block.Len(); {
	case f.repeated:
		if count > 0 && (size == 0 || count%size != 0) {
			return fmt.Errorf("%d values do not make whole blocks of shape %v", count, f.block)
		}
	case len(message) == 0:
		if c.In(f.fallback).Len() == 0 {
			return errRequired
		}
	case count != size:
		return fmt.Errorf("%d values do not fit shape %v", count, f.block)
	}
	return nil
}

func (f *feature) readList(col *column, list []byte) error {
	err := eachMessage(list, repeatedField, func(step []byte) error {
		count, err := col.addRow(step)
		if err == nil && f.form == dense && count != f.block.Len() {
			return fmt.Errorf("a step's %d values do not fit shape %v", count, f.block)
		}
		return err
	})
	col.steps = append(col.steps, len(col.rows)-1)
	return err
}

// write makes a feature's outputs from its column.
func (f *feature) write(c *kernel.Context, col *column) error {
	if f.form == dense {
		return f.writeDense(c, col)
	}
	values, err := c.Alloc(f.values, col.len())
	if err != nil {
		return err
	}
	col.copyTo(values, 0, 0, col.len())
	if f.form == sparse {
		return f.writeIndices(c, col)
	}
	if omitsSplits(c.Node, c.In(0).Shape()) {
		return writeSplits(c, f.rowSplits, nil)
	}
	if err := writeSplits(c, f.rowSplits, col.rows); err != nil || !f.isList {
		return err
	}
	return writeSplits(c, f.stepSplits, col.steps)
}

func writeSplits(c *kernel.Context, output int, splits []int) error {
	out, err := c.Alloc(output, len(splits))
	switch {
	case err != nil:
	case out.DType() == tensor.Int32:
		convert(tensor.Data[int32](out), splits)
	default:
		convert(tensor.Data[int64](out), splits)
	}
	return err
}

func convert[T tensor.Signed](dst []T, values []int) {
	for i, value := range values {
		dst[i] = T(value)
	}
}

// rowsOf returns the range of a column's rows that belongs to an example.
func (f *feature) rowsOf(col *column, example int) (start, end int) {
	if f.isList {
		return col.steps[example], col.steps[example+1]
	}
	return example, example + 1
}

func (f *feature) writeIndices(c *kernel.Context, col *column) error {
	batch := c.In(0).Shape()
	rank := f.sparseRank(batch)
	out, err := c.Alloc(f.indices, col.len(), rank)
	if err != nil {
		return err
	}
	indices := tensor.Data[int64](out)
	for example := range c.In(0).Len() {
		start, end := f.rowsOf(col, example)
		for row := start; row < end; row++ {
			for i := range col.rows[row+1] - col.rows[row] {
				indices[0] = int64(example) // overwritten if there is no batch
				if f.isList {
					indices[rank-2] = int64(row - start)
				}
				indices[rank-1], indices = int64(i), indices[rank:]
			}
		}
	}
	shape := kernel.Out[int64](c, f.denseShape)
	shape[0] = int64(c.In(0).Len())
	if f.isList {
		shape[rank-2] = int64(widest(col.steps))
	}
	shape[rank-1] = int64(widest(col.rows))
	return nil
}

func (f *feature) writeDense(c *kernel.Context, col *column) error {
	blocks, size, examples := 1, f.block.Len(), c.In(0).Len()
	if f.isList {
		blocks = widest(col.steps)
	} else if f.repeated {
		blocks = widest(col.rows) / max(size, 1)
	}
	var dims [8]int
	out, err := c.Alloc(f.values, f.denseDims(dims[:0], c.In(0).Shape(), blocks)...)
	if err != nil {
		return err
	}
	if f.lengths >= 0 {
		lengths := kernel.Out[int64](c, f.lengths)
		for i := range lengths {
			lengths[i] = int64(col.steps[i+1] - col.steps[i])
		}
	}
	if col.len() == out.Len() {
		col.copyTo(out, 0, 0, col.len())
		return nil
	}
	if f.isList {
		clear(out.Bytes())
	}
	for example, stride := 0, blocks*size; example < examples; example++ {
		first, last := f.rowsOf(col, example)
		start, end := col.rows[first], col.rows[last]
		col.copyTo(out, example*stride, start, end)
		// The default is a whole value for a feature of fixed size, and otherwise one element of padding.
		for at := end - start; at < stride && !f.isList; at += c.In(f.fallback).Len() {
			tensor.Copy(out, example*stride+at, c.In(f.fallback), 0, c.In(f.fallback).Len())
		}
	}
	return nil
}
