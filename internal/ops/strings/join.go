package strings

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func joinOps() []kernel.Op {
	return []kernel.Op{
		{Name: "StringJoin", Shape: joinShape, Run: join},
		{Name: "ReduceJoin", Shape: reduceJoinShape, Run: reduceJoin},
		{Name: "UnsortedSegmentJoin", Shape: segmentJoinShape, Run: segmentJoin},
		{Name: "StringNGrams", Shape: ngramsShape, Run: ngrams},
	}
}

func joinShape(s *kernel.Shapes) {
	var arrays []int
	allScalars := true
	for i := range s.NumInputs() {
		dims, ranked := s.In(i)
		if len(dims) > 0 {
			arrays = append(arrays, i)
		}
		allScalars = allScalars && ranked && len(dims) == 0
	}
	s.SetPartial(0, s.Same(arrays...))
	if allScalars {
		s.Set(0)
	}
}

func join(c *kernel.Context) (err error) {
	out, room, separator := kernel.Out[string](c, 0), newBudget(c), c.Attr.String("separator")
	parts := make([]string, len(c.Inputs))
	for i := 0; i < len(out) && err == nil; i++ {
		for j := range parts {
			texts := kernel.In[string](c, j)
			parts[j] = texts[min(i, len(texts)-1)]
		}
		out[i], err = room.join(parts, separator)
	}
	return err
}

func reduceJoinShape(s *kernel.Shapes) {
	dims, ranked := s.In(0)
	axes, known := s.Ints(1)
	if !ranked || !known {
		return
	}
	reduced := make([]bool, len(dims))
	for _, axis := range axes {
		if axis < -len(dims) || axis >= len(dims) {
			s.Check(status.Errorf(status.OutOfRange, "axis %d is out of range for rank %d", axis, len(dims)))
			return
		}
		if axis = (axis + len(dims)) % len(dims); reduced[axis] {
			s.Fail("axis %d is reduced twice", axis)
		}
		reduced[axis] = true
	}
	var out []int
	for axis, size := range dims {
		if !reduced[axis] {
			out = append(out, size)
		} else if s.Attr.Bool("keep_dims") {
			out = append(out, 1)
		}
	}
	s.Set(0, out...)
}

func reduceJoin(c *kernel.Context) (err error) {
	texts, shape, out := kernel.In[string](c, 0), c.In(0).Shape(), kernel.Out[string](c, 0)
	if len(texts) == 0 {
		return nil
	}
	var reduced, kept []int
	for _, axis := range slices.Backward(c.Ints(1)) { // the first axis listed varies fastest
		reduced = append(reduced, (axis+len(shape))%len(shape))
	}
	for axis := range shape {
		if !slices.Contains(reduced, axis) {
			kept = append(kept, axis)
		}
	}
	within, room, separator := offsets(shape, reduced), newBudget(c), c.Attr.String("separator")
	parts := make([]string, len(within))
	for i, base := range offsets(shape, kept) {
		for j, offset := range within {
			parts[j] = texts[base+offset]
		}
		if out[i], err = room.join(parts, separator); err != nil {
			return err
		}
	}
	return nil
}

// offsets lists the elements that some axes span, with the last axis varying fastest.
func offsets(shape tensor.Shape, axes []int) []int {
	all, strides := []int{0}, shape.Strides()
	for _, axis := range axes {
		finer := make([]int, 0, len(all)*shape[axis])
		for _, base := range all {
			for i := range shape[axis] {
				finer = append(finer, base+i*strides[axis])
			}
		}
		all = finer
	}
	return all
}

func segmentJoinShape(s *kernel.Shapes) {
	s.Scalars(2)
	count := s.Size(2)
	dims, ranked := s.In(0)
	ids, idsRanked := s.In(1)
	if !ranked || !idsRanked {
		return
	}
	if len(ids) > len(dims) || !ids.Compatible(dims[:len(ids)]) {
		s.Fail("the shape of segment_ids, %v, must start that of the inputs, %v", ids, dims)
		return
	}
	s.Set(0, append([]int{count}, dims[len(ids):]...)...)
}

func segmentJoin(c *kernel.Context) (err error) {
	texts, ids, count := kernel.In[string](c, 0), c.Ints(1), c.Int(2)
	members := map[int][]int{}
	for row, id := range ids {
		if id < 0 || id >= count {
			return status.Invalidf("segment id %d is outside [0, %d)", id, count)
		}
		members[id] = append(members[id], row)
	}
	out, room, separator := kernel.Out[string](c, 0), newBudget(c), c.Attr.String("separator")
	var parts []string
	for id, rows := range members {
		width := len(out) / count
		for column := range width {
			parts = parts[:0]
			for _, row := range rows {
				// No separator follows the empty strings that start a segment.
				if text := texts[row*width+column]; text != "" || len(parts) > 0 {
					parts = append(parts, text)
				}
			}
			if out[id*width+column], err = room.join(parts, separator); err != nil {
				return err
			}
		}
	}
	return nil
}

func ngramsShape(s *kernel.Shapes) {
	s.Rank(0, 1)
	for _, width := range s.Attr.Ints("ngram_widths") {
		if width < 1 || width > math.MaxInt32/2 {
			s.Fail("an n-gram width must be positive and below 2^30, but is %d", width)
		}
	}
	s.Set(0, tensor.Unknown)
	s.Set(1, s.Rank(1, 1)...)
}

// ngramRun is the n-grams of one width over one padded sequence.
type ngramRun struct {
	tokens     []string
	width, pad int
}

func (r ngramRun) count() int { return max(0, len(r.tokens)+2*r.pad-r.width+1) }

// manyWidths is how many widths a row may try before it takes long enough to be watched.
const manyWidths = 64

// growthOf returns about the bytes that appending so many runs would allocate.
func growthOf(runs []ngramRun, count int) int {
	if len(runs)+count <= cap(runs) {
		return 0
	}
	return (len(runs) + len(runs)/4 + count) * int(unsafe.Sizeof(ngramRun{}))
}

// ngramRuns plans the output, and returns its row splits.
func ngramRuns(c *kernel.Context) (runs []ngramRun, outSplits []int, err error) {
	tokens, splits := kernel.In[string](c, 0), c.Ints(1)
	if err := checkSplits(splits, len(tokens)); err != nil {
		return nil, nil, err
	}
	widths, pad, preserve := c.Attr.Ints("ngram_widths"), c.Attr.Int("pad_width"), c.Attr.Bool("preserve_short_sequences")
	outSplits = make([]int, len(splits))
	for i := 1; i < len(splits) && len(tokens) > 0; i++ {
		row, total := tokens[splits[i-1]:splits[i]], outSplits[i-1]
		if len(runs)+len(widths) >= cap(runs) || len(widths) > manyWidths {
			if err := cmp.Or(limits.Reserve(growthOf(runs, len(widths)+1)), c.Interrupted()); err != nil {
				return nil, nil, err
			}
			runs = slices.Grow(runs, len(widths)+1)
		}
		for _, width := range widths {
			run := ngramRun{row, width, width - 1}
			if pad >= 0 {
				run.pad = min(pad, run.pad)
			}
			if run.count() > 0 {
				runs, total = append(runs, run), tensor.AddDims(total, run.count())
			}
		}
		if preserve && len(row) > 0 && total == outSplits[i-1] {
			if pad < 0 || pad > (math.MaxInt32-len(row))/2 {
				return nil, nil, status.Invalidf("pad_width %d cannot pad a short sequence", pad)
			}
			runs, total = append(runs, ngramRun{row, len(row) + 2*pad, pad}), total+1
		}
		outSplits[i] = total
	}
	return runs, outSplits, nil
}

func ngrams(c *kernel.Context) error {
	runs, splits, err := ngramRuns(c)
	if err != nil {
		return err
	}
	setSplits(c, 1, splits)
	total := 0
	if len(splits) > 0 {
		total = splits[len(splits)-1]
	}
	result, err := c.Alloc(0, total)
	if err != nil {
		return err
	}
	out, room := tensor.Data[string](result), newBudget(c)
	separator, left, right := c.Attr.String("separator"), c.Attr.String("left_pad"), c.Attr.String("right_pad")
	for _, run := range runs {
		padded := run.tokens
		if run.pad > 0 {
			if padded, err = kernel.Make[string](c, len(run.tokens)+2*run.pad); err != nil {
				return err
			}
			copy(padded[run.pad:], run.tokens)
			for i := range run.pad {
				padded[i], padded[len(padded)-1-i] = left, right
			}
		}
		for i := range run.count() {
			if out[i], err = room.join(padded[i:i+run.width], separator); err != nil {
				return err
			}
			if i%1024 == 1023 && c.Interrupted() != nil {
				return c.Interrupted()
			}
		}
		out = out[run.count():]
	}
	return nil
}
