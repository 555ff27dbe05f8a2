package list

import (
	"cmp"
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// itemOps are the list ops that handle one item, or none.
func itemOps() []kernel.Op {
	return []kernel.Op{
		{Name: "EmptyTensorList", Shape: newListShape, Run: making(0, setLimit)},
		{Name: "TensorListReserve", Shape: newListShape, Run: making(0, resize)},
		{Name: "TensorListResize", Shape: indexedShape, Run: editing(resize)},
		{Name: "TensorListLength", Shape: kernel.ScalarOutputs, Run: reading(length)},
		{Name: "TensorListElementShape", Shape: kernel.UnknownOutputs, Run: reading(describeElements)},
		{Name: "TensorListGetItem", Shape: getItemShape, Run: reading(getItem)},
		{Name: "TensorListSetItem", Shape: indexedShape, Run: editing(setItem)},
		{Name: "TensorListPushBack", Shape: kernel.ScalarOutputs, Run: editing(pushBack)},
		{Name: "TensorListPopBack", Shape: popBackShape, Run: editing(popBack)},
		{Name: "TensorListPushBackBatch", Shape: pushBackBatchShape, Run: pushBackBatch},
		{Name: "TensorListConcatLists", Shape: func(s *kernel.Shapes) { s.SetPartial(0, s.Same(0, 1)) }, Run: concatLists},
	}
}

func newListShape(s *kernel.Shapes) {
	elementShape(s, 0)
	indexedShape(s)
}

// indexedShape is the rule of an op that takes a number as input 1 and gives a list.
func indexedShape(s *kernel.Shapes) {
	s.Scalars(1)
	s.Set(0)
}

func setLimit(c *kernel.Context, l *tensorList) error {
	l.limit = c.Int(1)
	return nil
}

func resize(c *kernel.Context, l *tensorList) error {
	size := c.Int(1)
	if size < 0 {
		return status.Invalidf("a list cannot have %d items", size)
	}
	if size < l.length-1 { // the items that stay are copied
		if err := limits.Reserve(l.items.nodes() * itemBytes); err != nil {
			return err
		}
	}
	l.resize(size)
	return nil
}

func length(c *kernel.Context, l *tensorList) error {
	kernel.Out[int32](c, 0)[0] = int32(l.length)
	return nil
}

func describeElements(c *kernel.Context, l *tensorList) error {
	sizes, shape := tensor.Shape{tensor.Unknown}, tensor.Shape{}
	if l.shape.Ranked {
		sizes, shape = l.shape.Dims, tensor.Shape{len(l.shape.Dims)}
	}
	out, err := c.Alloc(0, shape...)
	if err != nil {
		return err
	}
	layout.SetInts(out, sizes)
	return nil
}

func getItemShape(s *kernel.Shapes) {
	if index, _ := s.In(1); index.Known() && index.Len() != 1 {
		s.Fail("the index must be one number, but has shape %v", index)
	}
	s.SetPartial(0, elementShape(s, 2))
}

func getItem(c *kernel.Context, l *tensorList) error {
	return emitItem(c, 0, l, c.Int(1), shapeAt(c, 2))
}

// emitItem makes an item an output. One that was never set becomes zeros shaped like the others.
func emitItem(c *kernel.Context, output int, l *tensorList, i int, want tensor.Partial) error {
	if err := l.checkIndex(i); err != nil {
		return err
	}
	if item := l.at(i); item != nil {
		if !want.Admits(item.Shape()) {
			return status.Invalidf("item %d has shape %v, not %v", i, item.Shape(), want)
		}
		c.Set(output, item)
		return nil
	}
	shape, err := merge(l.shape, want)
	if err != nil {
		return err
	}
	if !shape.Known() {
		for _, item := range l.present {
			if shape, err = merge(shape, tensor.Ranked(item.Shape()...)); err != nil {
				return err
			}
			break
		}
	}
	if !shape.Known() {
		return status.Invalidf("item %d was never set, and its shape %v is not fully known", i, shape)
	}
	_, err = c.AllocZeros(output, shape.Dims...)
	return err
}

func setItem(c *kernel.Context, l *tensorList) error {
	i := c.Int(1)
	if i < 0 || i == math.MaxInt32 || i >= l.length && !c.Attr.Bool("resize_if_index_out_of_bounds") {
		return l.checkIndex(i)
	}
	item, err := c.Keep(c.In(2))
	if err != nil {
		return err
	}
	l.put(i, item)
	return l.admit(item.Shape())
}

func pushBack(c *kernel.Context, l *tensorList) error {
	item, err := c.Keep(c.In(1))
	if err != nil {
		return err
	}
	return l.push(item)
}

func popBackShape(s *kernel.Shapes) {
	s.Set(0)
	s.SetPartial(1, elementShape(s, 1))
}

func popBack(c *kernel.Context, l *tensorList) error {
	if l.length == 0 {
		return status.Invalidf("cannot pop from an empty list")
	}
	err := emitItem(c, 1, l, l.length-1, shapeAt(c, 1))
	l.resize(l.length - 1)
	return err
}

func pushBackBatchShape(s *kernel.Shapes) {
	batch := s.Rank(0, 1)[0]
	if items, ok := s.MinRank(1, 1); ok {
		batch = s.Merge("the numbers of lists and of items", batch, items[0])
	}
	s.Set(0, batch)
}

func pushBackBatch(c *kernel.Context) error {
	items, err := c.Keep(c.In(1))
	if err != nil {
		return err
	}
	return editEach(c, func(i int, l *tensorList) error { return l.push(items.Row(i)) })
}

func concatLists(c *kernel.Context) error {
	others := kernel.In[tensor.Object](c, 1)
	return editEach(c, func(i int, l *tensorList) (err error) {
		other, ok := others[i].(*tensorList)
		if !ok || other.dtype != l.dtype {
			return status.Invalidf("element %d of input_b is not a list of %v", i, l.dtype)
		}
		start := l.length
		if err := checkLength(c, start+other.length); err != nil {
			return err
		}
		if err := reserveItems(other.length, len(other.shape.Dims)); err != nil {
			return err
		}
		l.resize(start + other.length)
		for j, item := range other.present {
			if err := c.Interrupted(); err != nil {
				return err
			}
			l.put(start+j, item)
		}
		l.shape, err = merge(l.shape, other.shape)
		return err
	})
}

// editEach changes each list of input 0 into one of output 0.
func editEach(c *kernel.Context, edit func(i int, l *tensorList) error) error {
	const pathItems = 4 // about what a list and the path to one item take
	out := kernel.Out[tensor.Object](c, 0)
	for i, object := range kernel.In[tensor.Object](c, 0) {
		l, ok := object.(*tensorList)
		if !ok {
			return status.Invalidf("element %d of the input is not a list", i)
		}
		if err := l.checkType(c); err != nil {
			return err
		}
		if err := cmp.Or(reserveItems(pathItems, len(l.shape.Dims)), c.Interrupted()); err != nil {
			return err
		}
		changed := *l
		if err := edit(i, &changed); err != nil {
			return err
		}
		out[i] = &changed
	}
	return nil
}
