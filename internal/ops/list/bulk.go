package list

import (
	"math"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// bulkOps are the ops that convert between a list and one tensor.
func bulkOps() []kernel.Op {
	return []kernel.Op{
		{Name: "TensorListFromTensor", Shape: cutShape(1), Run: making(1, fromTensor)},
		{Name: "TensorListSplit", Shape: cutShape(1), Run: making(1, splitIntoList)},
		{Name: "TensorListScatter", Shape: cutShape(2), Run: making(2, scatterIntoNew)},
		{Name: "TensorListScatterV2", Shape: cutShape(2), Run: making(2, scatterIntoNew)},
		{Name: "TensorListScatterIntoExistingList", Shape: kernel.ScalarOutputs, Run: editing(scatterIntoExisting)},
		{Name: "TensorListStack", Shape: stackListShape, Run: reading(stackList)},
		{Name: "TensorListGather", Shape: gatherListShape, Run: reading(gatherList)},
		{Name: "TensorListConcat", Shape: concatListShape, Run: reading(concatList)},
		{Name: "TensorListConcatV2", Shape: concatListShape, Run: reading(concatList)},
	}
}

// cutShape is the rule of an op that cuts input 0 into a new list.
func cutShape(shapeInput int) kernel.Rule {
	return func(s *kernel.Shapes) {
		s.MinRank(0, 1)
		elementShape(s, shapeInput)
		if s.NumInputs() > 3 {
			s.Scalars(3)
		}
		s.Set(0)
	}
}

func fromTensor(c *kernel.Context, l *tensorList) (err error) {
	if l.base, err = c.Keep(c.In(0)); err != nil {
		return err
	}
	l.length, l.baseRows = l.base.Dim(0), l.base.Dim(0)
	if err := checkLength(c, l.length); err != nil {
		return err
	}
	return l.admit(l.base.Shape()[1:])
}

func splitIntoList(c *kernel.Context, l *tensorList) error {
	if l.shape.Ranked && (len(l.shape.Dims) == 0 || !tail(l.shape).Admits(c.In(0).Shape()[1:])) {
		return status.Invalidf("parts of a tensor of shape %v do not fit a list of shape %v", c.In(0).Shape(), l.shape)
	}
	parts, err := split(c, c.In(0), c.In(2))
	for i, part := range parts {
		l.put(i, part)
	}
	return err
}

// split cuts whole along its first dimension, into parts that may be stored.
func split(c *kernel.Context, whole, lengths *tensor.Tensor) ([]*tensor.Tensor, error) {
	sizes := tensor.Ints(lengths)
	if lengths.Rank() != 1 || whole.Rank() == 0 || tensor.AddDims(sizes...) != whole.Dim(0) {
		return nil, status.Invalidf("lengths %v do not divide a tensor of shape %v", lengths, whole.Shape())
	}
	if err := reserveItems(len(sizes), whole.Rank()); err != nil {
		return nil, err
	}
	whole, err := c.Keep(whole)
	if err != nil {
		return nil, err
	}
	parts, offset := make([]*tensor.Tensor, len(sizes)), 0
	for i, size := range sizes {
		parts[i] = whole.Part(offset, append([]int{size}, whole.Shape()[1:]...)...)
		offset += parts[i].Len()
	}
	return parts, nil
}

func scatterIntoNew(c *kernel.Context, l *tensorList) error {
	if len(c.Inputs) > 3 && c.Int(3) != -1 {
		l.length = c.Int(3)
		if l.length < 0 {
			return status.Invalidf("a list cannot have %d items", l.length)
		}
		for _, i := range c.Ints(1) {
			if err := l.checkIndex(i); err != nil {
				return err
			}
		}
	}
	return l.scatter(c, c.In(0), c.In(1))
}

func scatterIntoExisting(c *kernel.Context, l *tensorList) error {
	return l.scatter(c, c.In(1), c.In(2))
}

func (l *tensorList) scatter(c *kernel.Context, rows, indices *tensor.Tensor) error {
	if err := checkScatter(rows, indices); err != nil {
		return err
	}
	rows, err := c.Keep(rows)
	if err != nil {
		return err
	}
	for row, i := range tensor.Data[int32](indices) {
		if i < 0 || i == math.MaxInt32 {
			return l.checkIndex(int(i))
		}
		l.put(int(i), rows.Row(row))
	}
	return nil
}

func checkScatter(rows, indices *tensor.Tensor) error {
	if rows.Rank() == 0 || indices.Rank() != 1 || indices.Len() != rows.Dim(0) {
		return status.Invalidf("indices of shape %v do not number the rows of shape %v", indices.Shape(), rows.Shape())
	}
	return reserveItems(indices.Len(), rows.Rank())
}

func stackListShape(s *kernel.Shapes) {
	s.SetPartial(0, prepend(max(s.Attr.Int("num_elements"), tensor.Unknown), elementShape(s, 1)))
}

func stackList(c *kernel.Context, l *tensorList) error {
	if want := c.Attr.Int("num_elements"); want != -1 && want != l.length {
		return status.Invalidf("the list has %d items, not %d", l.length, want)
	}
	shape, err := merge(l.shape, shapeAt(c, 1))
	if err != nil {
		return err
	}
	return stack(c, l.length, shape, l.present)
}

func gatherListShape(s *kernel.Shapes) { s.SetPartial(0, prepend(s.Rank(1, 1)[0], elementShape(s, 2))) }

func gatherList(c *kernel.Context, l *tensorList) error {
	shape, err := merge(l.shape, shapeAt(c, 2))
	if err != nil {
		return err
	}
	if err := reserveItems(c.In(1).Len(), len(shape.Dims)); err != nil {
		return err
	}
	indices := c.Ints(1)
	items := make(sequence, len(indices))
	for row, i := range indices {
		if err := l.checkIndex(i); err != nil {
			return err
		}
		items[row] = l.at(i)
	}
	return stack(c, len(items), shape, items.present)
}

// sequence is items of which some may be missing.
type sequence []*tensor.Tensor

func (s sequence) present(visit func(int, *tensor.Tensor) bool) {
	for i, item := range s {
		if item != nil && !visit(i, item) {
			return
		}
	}
}

// stack makes output 0 of count rows, which are the items, and zeros where there is none.
func stack(c *kernel.Context, count int, shape tensor.Partial, items func(func(int, *tensor.Tensor) bool)) error {
	found := 0
	for i, item := range items {
		if !shape.Admits(item.Shape()) {
			return status.Invalidf("item %d has shape %v, but the others have shape %v", i, item.Shape(), shape)
		}
		shape = tensor.Ranked(item.Shape()...)
		found++
	}
	if !shape.Known() {
		return status.Invalidf("there is no item to stack, and the element shape %v is not fully known", shape)
	}
	out, err := c.Alloc(0, prepend(count, shape).Dims...)
	if err != nil {
		return err
	}
	if found < count {
		clear(out.Bytes())
	}
	for i, item := range items {
		tensor.Copy(out, i*item.Len(), item, 0, item.Len())
	}
	return nil
}

func concatListShape(s *kernel.Shapes) {
	shape := s.Attr.Shape("element_shape")
	if s.NumInputs() > 1 {
		shape = elementShape(s, 1)
	}
	s.SetPartial(0, prepend(tensor.Unknown, tail(shape)))
	s.Set(1, tensor.Unknown)
}

func concatList(c *kernel.Context, l *tensorList) error {
	want, leading := c.Attr.Shape("element_shape"), []int(nil)
	if len(c.Inputs) > 1 {
		want, leading = shapeAt(c, 1), c.Ints(2)
	}
	if want.Ranked && len(want.Dims) == 0 || l.shape.Ranked && len(l.shape.Dims) == 0 {
		return status.Invalidf("scalars cannot be concatenated")
	}
	rest, err := merge(tail(l.shape), tail(want))
	if err != nil {
		return err
	}
	items, err := kernel.Make[*tensor.Tensor](c, l.length)
	if err != nil {
		return err
	}
	for i, item := range l.present {
		items[i] = item
	}
	usual := l.usualRows(want)
	return concat(c, items, rest, func(i int) int {
		if usual < 0 && i < len(leading) {
			return leading[i]
		}
		return usual
	})
}

// usualRows returns the first size of the items that were never set, if anything tells it.
func (l *tensorList) usualRows(want tensor.Partial) int {
	for _, shape := range []tensor.Partial{l.shape, want} {
		if shape.Ranked && shape.Dims[0] >= 0 {
			return shape.Dims[0]
		}
	}
	rows := tensor.Unknown
	if tail(l.shape).Known() || tail(want).Known() {
		return rows // TensorFlow consults the items only for want of their other sizes
	}
	for _, item := range l.present {
		if item.Rank() == 0 || rows >= 0 && rows != item.Dim(0) {
			return tensor.Unknown
		}
		rows = item.Dim(0)
	}
	return rows
}

// concat joins items, whose rows have the shape rest, into output 0, and gives their first
// sizes as output 1. A missing item counts as missingRows(i) rows of zeros.
func concat(c *kernel.Context, items sequence, rest tensor.Partial, missingRows func(i int) int) error {
	lengths, err := c.Alloc(1, len(items))
	if err != nil {
		return err
	}
	sizes, total := tensor.Data[int64](lengths), 0
	for i, item := range items {
		var rows int
		switch {
		case item == nil:
			if rows = missingRows(i); rows < 0 {
				return status.Invalidf("item %d was never set, and its first size is not known", i)
			}
		case item.Rank() == 0 || !rest.Admits(item.Shape()[1:]):
			return status.Invalidf("item %d has shape %v, which is not rows of shape %v", i, item.Shape(), rest)
		default:
			rows, rest = item.Dim(0), tensor.Ranked(item.Shape()[1:]...)
		}
		sizes[i], total = int64(rows), tensor.AddDims(total, rows)
	}
	if !rest.Known() {
		return status.Invalidf("there is no item to concatenate, and the shape %v of a row is not fully known", rest)
	}
	out, err := c.AllocZeros(0, prepend(total, rest).Dims...)
	if err != nil {
		return err
	}
	offset, width := 0, rest.Dims.Len()
	for i, item := range items {
		if item != nil {
			tensor.Copy(out, offset, item, 0, item.Len())
		}
		offset += int(sizes[i]) * width
	}
	return nil
}
