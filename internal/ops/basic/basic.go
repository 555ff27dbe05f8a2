// Package basic holds constants, placeholders, identities and assertions.
package basic

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add([]kernel.Op{
		{Name: "Const", Shape: constShape, New: newConst},
		{Name: "HostConst", Shape: constShape, New: newConst},
		{Name: "Placeholder", Shape: declaredShape, Run: unfed},
		{Name: "PlaceholderV2", Shape: declaredShape, Run: unfed},
		{Name: "PlaceholderWithDefault", Shape: ensureShape, Run: kernel.View, View: true},
		{Name: "EnsureShape", Shape: ensureShape, Run: kernel.View, View: true, Checks: true},
		{Name: "RefIdentity", Shape: kernel.Unchanged, Run: forwardAll},
		{Name: "LoopCond", Shape: kernel.Unchanged, Run: kernel.View, View: true},
		{Name: "IdentityN", Shape: identityShapes, Run: forwardAll},
		{Name: "FakeParam", Shape: fakeShape, Run: fake},
		{Name: "DeviceIndex", Shape: kernel.ScalarOutputs, Run: deviceIndex},
		{Name: "NoOp", Shape: kernel.ScalarOutputs, Run: forwardAll},
		{Name: "Assert", Shape: assertShape, Run: assert},
	}...)
	for _, name := range Identities() {
		r.Add(kernel.Op{Name: name, Shape: kernel.Unchanged, Run: kernel.View, View: true})
	}
}

// Identities lists the ops whose output is their input, unchecked.
func Identities() []string {
	return []string{
		"Identity", "StopGradient", "PreventGradient", "Snapshot", "GuaranteeConst",
		"DeepCopy", "Copy", "CopyHost", "DebugGradientIdentity", "_EagerConst",
	}
}

func constShape(s *kernel.Shapes) {
	s.SetPartial(0, tensor.PartialFromProto(s.Attr.Value("value").GetTensor().GetTensorShape()))
}

func newConst(n *kernel.Node) (kernel.Kernel, error) {
	message := n.Attr.Value("value").GetTensor()
	if dtype := tensor.DType(message.GetDtype()); dtype != n.OutTypes[0] {
		return nil, status.Invalidf("the value has type %v, but dtype is %v", dtype, n.OutTypes[0])
	}
	// The value is decoded only once the rule has held its size against the memory limit.
	constant := kernel.LazyConstant(n.OutTypes[0], nil, func(*tensor.Buffer) (*tensor.Tensor, error) { return tensor.FromProto(message) })
	return func(c *kernel.Context) error {
		value, err := constant.Value()
		c.Set(0, value)
		return err
	}, nil
}

func declaredShape(s *kernel.Shapes) { s.SetPartial(0, s.Attr.Shape("shape")) }

func unfed(c *kernel.Context) error {
	return status.Invalidf("this placeholder, of type %v and shape %v, must be fed a value", c.OutTypes[0], c.Attr.Shape("shape"))
}

func ensureShape(s *kernel.Shapes) {
	shape, ok := s.Partial(0).Merge(s.Attr.Shape("shape"))
	if !ok {
		s.Fail("shape %v does not fit the expected shape %v", s.Partial(0), s.Attr.Shape("shape"))
	}
	s.SetPartial(0, shape)
}

// fakeShape is for the stand-in that a branch returns for a value that only the other branch makes.
func fakeShape(s *kernel.Shapes) {
	dims := s.Attr.Shape("shape").Dims
	for i, size := range dims {
		dims[i] = max(size, 0)
	}
	s.Set(0, dims...)
}

func fake(c *kernel.Context) error {
	c.Zeros(0)
	return nil
}

// deviceIndex finds the CPU among device types, or gives their number.
func deviceIndex(c *kernel.Context) error {
	kernel.Out[int32](c, 0)[0] = int32(slices.Index(append(c.Attr.Strings("device_names"), "CPU"), "CPU"))
	return nil
}

func identityShapes(s *kernel.Shapes) {
	for i := range s.NumInputs() {
		s.SetPartial(i, s.Partial(i))
	}
}

func forwardAll(c *kernel.Context) error {
	copy(c.Outputs, c.Inputs)
	return nil
}

func assertShape(s *kernel.Shapes) {
	if dims, _ := s.In(0); len(dims) > 1 || dims.Known() && dims.Len() != 1 {
		s.Fail("the condition must be a scalar, but has shape %v", dims)
	}
}

func assert(c *kernel.Context) error {
	if kernel.In[bool](c, 0)[0] {
		return nil
	}
	var message strings.Builder
	for _, t := range c.Inputs[1:] {
		message.WriteString(" [")
		summarize(&message, t, c.Attr.Int("summarize"))
		message.WriteString("]")
	}
	return status.Invalidf("assertion failed:%s", message.String())
}

// maxMessageBytes is where a failed assertion's message is cut short.
const maxMessageBytes = 1 << 20

// summarize lists at most limit elements, or all of them if limit is negative.
func summarize(message *strings.Builder, t *tensor.Tensor, limit int) {
	for i := range t.Len() {
		if i == limit || message.Len() >= maxMessageBytes {
			message.WriteString("...")
			return
		}
		if i > 0 {
			message.WriteByte(' ')
		}
		if t.DType() == tensor.String {
			text := tensor.Data[string](t)[i]
			message.WriteString(text[:min(len(text), maxMessageBytes)])
		} else {
			message.WriteString(t.Format(i))
		}
	}
}
