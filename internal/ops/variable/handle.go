package variable

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func handleOps() []kernel.Op {
	return []kernel.Op{
		{Name: "VarHandleOp", Shape: kernel.ScalarOutputs, Run: handle},
		{Name: "VariableV2", Shape: declaredShape, Run: handle},
		{Name: "Variable", Shape: legacyShape, Run: handle},
		{Name: "TemporaryVariable", Shape: declaredShape, Run: temporary},
		{Name: "DestroyTemporaryVariable", Shape: kernel.Unchanged, Run: destroyTemporary},
		{Name: "ReadVariableOp", Shape: kernel.UnknownOutputs, Run: read},
		{Name: "_ReadVariablesOp", Shape: kernel.UnknownOutputs, Run: read},
		{Name: "VarIsInitializedOp", Shape: kernel.ScalarOutputs, Run: isInitialized},
		{Name: "IsVariableInitialized", Shape: kernel.ScalarOutputs, Run: isInitialized},
		{Name: "VariableShape", Shape: func(s *kernel.Shapes) { s.Set(0, tensor.Unknown) }, Run: variableShape},
		{Name: "DisableCopyOnRead", Shape: kernel.ScalarOutputs, Run: checkHandle},
		{Name: "DestroyResourceOp", Shape: kernel.ScalarOutputs, Run: destroy},
	}
}

func declaredShape(s *kernel.Shapes) { s.SetPartial(0, s.Attr.Shape("shape")) }

// legacyShape allows for old graphs, which wrote an unknown shape as a scalar's.
func legacyShape(s *kernel.Shapes) {
	if len(s.Attr.Shape("shape").Dims) > 0 {
		declaredShape(s)
	}
}

func handle(c *kernel.Context) error {
	v, err := c.Resources.Variable(c.Node)
	if err != nil {
		return err
	}
	c.Set(0, tensor.Handle(v))
	return nil
}

func temporary(c *kernel.Context) error {
	shape, dtype := c.Attr.Shape("shape"), c.OutTypes[0].Base()
	if !shape.Known() {
		return status.Invalidf("a temporary variable needs a known shape, not %v", shape)
	}
	zeros, err := c.NewTensor(dtype, shape.Dims)
	if err != nil {
		return err
	}
	v := c.Resources.NewVariable(c.Name)
	v.Assign(zeros)
	c.Set(0, tensor.Handle(v))
	return nil
}

func destroyTemporary(c *kernel.Context) error {
	if err := read(c); err != nil {
		return err
	}
	v, err := variableAt(c, 0)
	if err == nil {
		v.Assign(nil)
	}
	return err
}

func read(c *kernel.Context) error {
	if len(c.OutTypes) != len(c.Inputs) {
		return status.Invalidf("%d variables cannot give %d values", len(c.Inputs), len(c.OutTypes))
	}
	for i, dtype := range c.OutTypes {
		v, err := variableAt(c, i)
		if err != nil {
			return err
		}
		value, err := v.Read()
		if err != nil {
			return err
		}
		if value.DType() != dtype {
			return wrongType(v, value.DType(), dtype)
		}
		c.Set(i, value)
	}
	return nil
}

func isInitialized(c *kernel.Context) error {
	initialized := false
	object, err := kernel.Object[tensor.Object](c, 0)
	if v, ok := object.(*kernel.Variable); ok {
		_, _, initialized = v.Describe()
	}
	kernel.Out[bool](c, 0)[0] = initialized
	return err
}

func variableShape(c *kernel.Context) error {
	v, err := variableAt(c, 0)
	if err != nil {
		return err
	}
	_, shape, initialized := v.Describe()
	if !initialized {
		return status.Errorf(status.FailedPrecondition, "variable %q has no value", v.Name)
	}
	out, err := c.Alloc(0, len(shape))
	if err != nil {
		return err
	}
	if out.DType() == tensor.Int32 && slices.ContainsFunc(shape, func(size int) bool { return size > math.MaxInt32 }) {
		return status.Invalidf("shape %v does not fit in int32", shape)
	}
	layout.SetInts(out, shape)
	return nil
}

func checkHandle(c *kernel.Context) error {
	_, err := variableAt(c, 0)
	return err
}

// destroy empties a variable, so that its name can serve again, and forgets any other resource.
func destroy(c *kernel.Context) error {
	object, err := kernel.Object[tensor.Object](c, 0)
	if err != nil {
		return err
	}
	var existed bool
	if v, ok := object.(*kernel.Variable); ok {
		_, _, existed = v.Describe()
		v.Assign(nil)
	} else {
		existed = c.Resources.Forget(object)
	}
	if !existed && !c.Attr.Bool("ignore_lookup_error") {
		return status.Errorf(status.NotFound, "the %s to destroy does not exist", object.TypeName())
	}
	return nil
}
