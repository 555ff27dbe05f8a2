package eager

import (
	"context"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Builder is a grad.Builder whose values are handles. It serves one goroutine at a time.
type Builder struct {
	Context *Context
	// Ctx, Device and Executor are as for Context.Execute, and may each be nil.
	Ctx      context.Context
	Device   *Device
	Executor *Executor

	err error
}

// applied is an operation with room for the usual number of outputs.
type applied struct {
	grad.Operation
	room [1]grad.Value
}

// Apply implements grad.Builder.
func (b *Builder) Apply(name string, attrs opdef.Values, inputs ...grad.Value) *grad.Operation {
	if b.err != nil {
		return nil
	}
	var inputRoom [8]*Handle
	var outputRoom [4]*Handle
	handles := inputRoom[:0]
	for i, input := range inputs {
		h, ok := input.(*Handle)
		if !ok {
			b.err = status.Invalidf("input %d of %s is not an eager value", i, name)
			return nil
		}
		handles = append(handles, h)
	}
	ctx := b.Ctx
	if ctx == nil {
		ctx = context.Background()
	}
	op := Op{Name: name, Attrs: attrs, Inputs: handles, Device: b.Device, Executor: b.Executor}
	outputs, node, err := b.Context.Execute(ctx, &op, outputRoom[:0])
	if b.err = err; err != nil {
		return nil
	}
	a := &applied{Operation: grad.Operation{Node: node, Inputs: inputs}}
	a.Outputs = a.room[:0]
	for _, output := range outputs {
		a.Outputs = append(a.Outputs, output)
	}
	return &a.Operation
}

// Const implements grad.Builder.
func (b *Builder) Const(t *tensor.Tensor) grad.Value { return NewHandle(t) }

// Fail implements grad.Builder.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Err implements grad.Builder.
func (b *Builder) Err() error { return b.err }
