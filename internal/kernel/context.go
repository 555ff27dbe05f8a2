package kernel

import (
	"bytes"
	"fmt"
	"math"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Context is a kernel's view of one node in one run. An executor keeps it
// from run to run, so that a warm node neither infers shapes nor allocates.
//
// An input or output of a reference type is a Resource tensor that holds the variable.
type Context struct {
	*Node
	*Run
	Inputs  []*tensor.Tensor
	Outputs []*tensor.Tensor

	impl    Impl
	slots   []slot
	shapes  Shapes
	checked bool // the rule has passed on the shapes in shapes.in and the values in seen
	large   bool // the outputs that the rule knows of must be admitted first
	seen    []byte
	ints    [][]int
}

// slot is where an output lives when the executor has planned memory for it.
type slot struct {
	buffer *tensor.Buffer
	header tensor.Tensor
	text   *tensor.Tensor // strings that the kernel is making, to be counted afterwards
}

// maxSeenBytes bounds the input values that are remembered to avoid running a rule again.
const maxSeenBytes = 256

// NewContext returns a context for a node. The executor fills Inputs, then calls Execute.
func NewContext(n *Node, impl Impl) *Context {
	c := new(Context)
	c.init(n, impl, make([]*tensor.Tensor, len(n.InTypes)+len(n.OutTypes)), make([]slot, len(n.OutTypes)))
	return c
}

func (c *Context) init(n *Node, impl Impl, tensors []*tensor.Tensor, slots []slot) {
	c.Node, c.impl, c.slots = n, impl, slots
	c.Inputs, c.Outputs = tensors[:len(n.InTypes):len(n.InTypes)], tensors[len(n.InTypes):]
	c.shapes = Shapes{Node: n, in: make([]Fact, len(n.InTypes)), out: make([]tensor.Partial, len(n.OutTypes))}
}

// Invoke runs a node once. The outputs may share memory with the inputs.
func Invoke(run *Run, n *Node, impl Impl, inputs ...*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	defer func() { err = n.Blame(err) }()
	defer status.Recover(&err)
	c := NewContext(n, impl)
	copy(c.Inputs, inputs)
	if err := c.Execute(run); err != nil {
		return nil, err
	}
	return c.Outputs, nil
}

// Place makes a numeric output live in buffer, where it is borrowed, and not on the heap.
func (c *Context) Place(output int, buffer *tensor.Buffer) { c.slots[output].buffer = buffer }

// Execute runs the rule, unless it has passed on such inputs before, and then the kernel.
func (c *Context) Execute(run *Run) error {
	c.Run = run
	if !c.checked || !c.sameInputs() {
		if err := c.infer(); err != nil {
			return c.Blame(err)
		}
	}
	clear(c.Outputs)
	if c.large || c.impl.Working != (Working{}) {
		if err := c.admit(); err != nil {
			return c.Blame(err)
		}
	}
	if err := c.impl.Run(c); err != nil {
		return c.Blame(err)
	}
	for i, output := range c.Outputs {
		if output == nil {
			return c.Blame(status.FromPanic(fmt.Sprintf("output %d was not set", i)))
		}
		if output != &c.slots[i].header {
			if err := c.adopt(i); err != nil {
				return c.Blame(err)
			}
		}
	}
	if run.memory.due {
		return c.Blame(run.Admit(0))
	}
	return nil
}

// adopt takes an output that is not in its planned buffer.
func (c *Context) adopt(i int) error {
	output, s := c.Outputs[i], &c.slots[i]
	if s.text != nil {
		c.chargeText(s.text)
		s.text = nil
	}
	if !output.Borrowed() {
		c.memory.note(headerBytes + output.Footprint())
		return nil
	}
	// The executor reuses an input's memory after this node, unless it knows of the view.
	if err := c.admitLarge(c.growth(i, output.Footprint())); err != nil {
		return err
	}
	tensor.Copy(c.place(i, output.DType(), output.Shape()), 0, output, 0, output.Len())
	s.text = nil
	return nil
}

// admit checks that there is room for the kernel to run.
func (c *Context) admit() error {
	if c.impl.Working != (Working{}) {
		if err := c.reserveWorking(); err != nil || !c.large {
			return err
		}
	}
	return c.admitOutputs()
}

// admitOutputs checks that there is room for the outputs whose shapes the rule gave.
func (c *Context) admitOutputs() error {
	total := 0
	for i, shape := range c.shapes.out {
		if shape.Known() && !c.OutTypes[i].IsRef() {
			size, err := tensor.SizeOf(c.OutTypes[i], shape.Dims, math.MaxInt)
			if err != nil {
				return err
			}
			total = tensor.AddDims(total, c.growth(i, size))
		}
	}
	return c.admitLarge(total)
}

// growth returns how many bytes must be allocated for an output of some size.
func (c *Context) growth(i, size int) int {
	if buffer := c.slots[i].buffer; buffer != nil && size <= buffer.Size() {
		return 0
	}
	return size
}

func (c *Context) sameInputs() bool {
	for i, input := range c.Inputs {
		if known := &c.shapes.in[i].Shape; known.Ranked && !known.Dims.Equal(input.Shape()) {
			return false
		}
	}
	seen := c.seen
	for _, i := range c.shapes.read {
		var same bool
		if seen, same = bytes.CutPrefix(seen, c.Inputs[i].Bytes()); !same {
			return false
		}
	}
	return true
}

func (c *Context) infer() error {
	s := &c.shapes
	for i, input := range c.Inputs {
		if !c.InTypes[i].IsRef() {
			s.in[i] = Fact{Shape: tensor.Ranked(input.Shape()...), Value: input}
		}
	}
	clear(s.out)
	s.read, s.err, c.seen, c.checked = s.read[:0], nil, c.seen[:0], false
	s.run, s.copied = c.Run, 0
	c.impl.Shape(s)
	s.run = nil
	for i := range s.in {
		s.in[i].Value = nil // or the context would keep it alive
	}
	if s.err != nil {
		return s.err
	}
	total := 0
	for i, shape := range s.out {
		if !shape.Known() || c.OutTypes[i].IsRef() {
			continue
		}
		size, err := tensor.SizeOf(c.OutTypes[i], shape.Dims, c.MaxBytes())
		if err != nil {
			return err
		}
		total += min(size, largeBytes)
	}
	c.large = total >= largeBytes && !c.impl.View
	c.memory.due = c.memory.due || c.memory.buffered+total > c.MaxBytes()
	c.memory.note(total)
	for _, i := range s.read {
		value := c.Inputs[i]
		if value.DType().Size() == 0 || len(c.seen)+len(value.Bytes()) > maxSeenBytes {
			return nil
		}
		c.seen = append(c.seen, value.Bytes()...)
	}
	c.checked = true
	return nil
}

// In returns an input.
func (c *Context) In(i int) *tensor.Tensor { return c.Inputs[i] }

// InList returns the tensors of a list argument.
func (c *Context) InList(arg string) []*tensor.Tensor {
	start, end := c.InputRange(arg)
	return c.Inputs[start:end]
}

// Ints returns the elements of an integer input, in memory that is valid until the kernel returns.
func (c *Context) Ints(i int) []int {
	if c.ints == nil {
		c.ints = make([][]int, len(c.Inputs))
	}
	c.ints[i] = tensor.AppendInts(c.ints[i][:0], c.Inputs[i])
	return c.ints[i]
}

// Int returns the first element of an integer input.
func (c *Context) Int(i int) int { return c.Ints(i)[0] }

// OutShape returns what the rule said of an output's shape.
func (c *Context) OutShape(i int) tensor.Shape { return c.shapes.out[i].Dims }

// Out makes an output with the shape that the rule gave. Numeric contents are
// unspecified: the kernel writes every element. Strings start empty.
//
// A rule leaves a size unknown when computing it overflows, so use Out only
// if the rule fails in that case, or cannot meet it. Otherwise use Alloc.
func (c *Context) Out(i int) *tensor.Tensor {
	if !c.shapes.out[i].Known() {
		panic(fmt.Sprintf("kernel: the rule left output %d as %v", i, c.shapes.out[i]))
	}
	return c.place(i, c.OutTypes[i], c.OutShape(i))
}

// Zeros is Out with every element zero.
func (c *Context) Zeros(i int) *tensor.Tensor { return zeroed(c.Out(i)) }

// Alloc is Out for a shape that depends on the data. It fails if that is invalid or too large.
func (c *Context) Alloc(i int, dims ...int) (*tensor.Tensor, error) {
	size, err := tensor.SizeOf(c.OutTypes[i], dims, c.MaxBytes())
	if err == nil {
		err = c.admitLarge(c.growth(i, size))
	}
	if err != nil {
		return nil, err
	}
	shape := c.slots[i].header.Shape()
	if !shape.Equal(dims) {
		c.memory.note(size)
		shape = tensor.Shape(dims).Clone()
	}
	return c.place(i, c.OutTypes[i], shape), nil
}

// AllocZeros is Alloc with every element zero.
func (c *Context) AllocZeros(i int, dims ...int) (*tensor.Tensor, error) {
	t, err := c.Alloc(i, dims...)
	if err != nil {
		return nil, err
	}
	return zeroed(t), nil
}

func zeroed(t *tensor.Tensor) *tensor.Tensor {
	if t.Borrowed() { // the heap's memory is zero already
		clear(t.Bytes())
	}
	return t
}

func (c *Context) place(i int, dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	if s := &c.slots[i]; s.buffer != nil && dtype.Size() > 0 {
		s.buffer.CountIn(&c.memory.buffered)
		s.buffer.Lend(&s.header, dtype, shape)
		c.Outputs[i] = &s.header
	} else {
		c.Outputs[i] = tensor.Zeros(dtype, shape)
		c.chargeTensor(c.Outputs[i])
		if dtype == tensor.String {
			s.text = c.Outputs[i]
		}
	}
	return c.Outputs[i]
}

// Set makes an existing tensor an output. An input, or a view of one, will do.
func (c *Context) Set(i int, t *tensor.Tensor) { c.Outputs[i] = t }

// View is the kernel of an op whose output is its first input with the shape that the rule gave.
func View(c *Context) error {
	switch input, header := c.Inputs[0], &c.slots[0].header; {
	case input.Borrowed() && c.impl.View:
		header.SetView(input, c.OutShape(0))
		c.Set(0, header)
	case input.Shape().Equal(c.OutShape(0)):
		c.Set(0, input)
	default:
		c.Set(0, input.Reshape(c.OutShape(0)...))
	}
	return nil
}

// In returns the elements of an input.
func In[T any](c *Context, i int) []T { return tensor.Data[T](c.Inputs[i]) }

// Out makes an output as Context.Out does, and returns its elements.
func Out[T any](c *Context, i int) []T { return tensor.Data[T](c.Out(i)) }

// Zeros makes an output as Context.Zeros does, and returns its elements.
func Zeros[T any](c *Context, i int) []T { return tensor.Data[T](c.Zeros(i)) }
