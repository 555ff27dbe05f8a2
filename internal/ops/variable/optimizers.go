package variable

import (
	"strings"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	maxVariables = 4
	maxScalars   = 6
	spanLen      = 1024
)

// optimizer is a formula, and which ops TensorFlow has for it.
type optimizer struct {
	name  string
	forms form
	// option names the attribute that the formula reads.
	option string
}

type form int

const (
	denseOnly    form = 0
	withSparse   form = 1
	resourceOnly form = 2
)

func optimizerOps() (ops []kernel.Op) {
	const nesterov, updateSlots, multiplyLinear = "use_nesterov", "update_slots", "multiply_linear_by_lr"
	for _, o := range []optimizer{
		{"GradientDescent", denseOnly, ""},
		{"Momentum", withSparse, nesterov},
		{"KerasMomentum", withSparse | resourceOnly, nesterov},
		{"Adagrad", withSparse, updateSlots},
		{"AdagradV2", withSparse, updateSlots},
		{"AdagradDA", withSparse, ""},
		{"Adadelta", withSparse, ""},
		{"RMSProp", withSparse, ""},
		{"CenteredRMSProp", withSparse, ""},
		{"Adam", denseOnly, nesterov},
		{"AdamWithAmsgrad", resourceOnly, ""},
		{"AdaMax", denseOnly, ""},
		{"AddSign", denseOnly, ""},
		{"PowerSign", denseOnly, ""},
		{"ProximalGradientDescent", withSparse, ""},
		{"ProximalAdagrad", withSparse, ""},
		{"Ftrl", withSparse, multiplyLinear},
		{"FtrlV2", withSparse, multiplyLinear},
	} {
		for _, prefix := range []string{"ResourceApply", "ResourceSparseApply", "Apply", "SparseApply"} {
			if (o.forms&withSparse != 0 || !strings.Contains(prefix, "Sparse")) &&
				(o.forms&resourceOnly == 0 || strings.HasPrefix(prefix, "Resource")) {
				ops = append(ops, kernel.Op{Name: prefix + o.name, Shape: optimizerShape, New: o.newKernel})
			}
		}
	}
	return ops
}

// inexactFormula returns an optimiser that needs no ordering, or nil.
func inexactFormula[T tensor.Inexact](name string) func(*span[T]) {
	return map[string]func(*span[T]){
		"GradientDescent": gradientDescent[T], "Momentum": momentum[T], "KerasMomentum": kerasMomentum[T],
		"Adagrad": adagrad[T], "AdagradV2": adagrad[T], "Adadelta": adadelta[T],
		"RMSProp": rmsProp[T], "CenteredRMSProp": centeredRMSProp[T], "Adam": adam[T],
	}[name]
}

func floatFormula[T tensor.Float](name string) func(*span[T]) {
	if formula := inexactFormula[T](name); formula != nil {
		return formula
	}
	return map[string]func(*span[T]){
		"AdamWithAmsgrad": amsgrad[T], "AdaMax": adaMax[T], "AddSign": addSign[T], "PowerSign": powerSign[T],
		"ProximalGradientDescent": proximalGradientDescent[T], "ProximalAdagrad": proximalAdagrad[T],
		"AdagradDA": adagradDA[T], "Ftrl": ftrl[T], "FtrlV2": ftrlV2[T],
	}[name]
}

// roles says what each of an optimiser's inputs is. The variables come first.
type roles struct {
	variables, grad int
	indices         int // zero for a dense op
	scalars         []int
}

func rolesOf(n *opdef.Node) (r roles) {
	for i, arg := range n.Def.GetInputArg() {
		switch {
		case arg.IsRef || tensor.DType(arg.Type) == tensor.Resource:
			r.variables++
		case arg.Name == "grad" || arg.Name == "delta":
			r.grad = i
		case arg.Name == "indices":
			r.indices = i
		default:
			r.scalars = append(r.scalars, i)
		}
	}
	return r
}

func optimizerShape(s *kernel.Shapes) {
	r := rolesOf(s.Node)
	s.Scalars(r.scalars...)
	if r.indices == 0 {
		return
	}
	count := s.Rank(r.indices, 1)[0]
	if grad, ok := s.MinRank(r.grad, 1); ok {
		s.Merge("the numbers of indices and of gradient rows", count, grad[0])
	}
}

// stepper updates the variables: the given rows of them for a sparse op, and otherwise everything.
type stepper func(c *kernel.Context, variables []*tensor.Tensor, rows []int)

func (o optimizer) newKernel(n *kernel.Node) (kernel.Kernel, error) {
	r, option := rolesOf(n), n.Attr.Bool(o.option)
	var step stepper
	switch n.Attr.Type("T") {
	case tensor.Float32, tensor.Float16, tensor.BFloat16:
		step = newStepper(r, option, float32Vectors(), floatFormula[float32](o.name), func(n int) float32 { return float32(n) })
	case tensor.Float64:
		step = newStepper(r, option, float64Vectors(), floatFormula[float64](o.name), func(n int) float64 { return float64(n) })
	case tensor.Complex64:
		step = newStepper(r, option, complexVectors[complex64](), inexactFormula[complex64](o.name), nil)
	case tensor.Complex128:
		step = newStepper(r, option, complexVectors[complex128](), inexactFormula[complex128](o.name), nil)
	}
	if step == nil {
		return nil, status.Invalidf("op %s has no kernel for T=%v", n.Op, n.Attr.Type("T"))
	}
	checksSigns := strings.HasPrefix(o.name, "Ftrl") || o.name == "ProximalAdagrad"
	return func(c *kernel.Context) error {
		if checksSigns {
			if err := r.checkSigns(c, option); err != nil {
				return err
			}
		}
		return r.run(c, step)
	}, nil
}

// checkSigns wants a positive learning rate, no positive power of it, and no negative penalty.
func (r roles) checkSigns(c *kernel.Context, allowZeroRate bool) error {
	for _, i := range r.scalars {
		var value float64
		if t := tensor.Widen(c.In(i)); t.DType() == tensor.Float32 {
			value = float64(tensor.Data[float32](t)[0])
		} else {
			value = tensor.Data[float64](t)[0]
		}
		name, valid := c.Def.GetInputArg()[i].Name, value >= 0
		if name == "lr_power" {
			valid = value <= 0
		} else if name == "lr" && !allowZeroRate {
			valid = value > 0
		}
		if !valid {
			return status.Invalidf("%s cannot be %v", name, value)
		}
	}
	return nil
}

func (r roles) run(c *kernel.Context, step stepper) (err error) {
	var variables [maxVariables]*kernel.Variable
	for i := range r.variables {
		if variables[i], err = variableAt(c, i); err != nil {
			return err
		}
	}
	forwardReference(c)
	return kernel.Update(func(values []*tensor.Tensor) error {
		grad, shape := c.In(r.grad), values[0].Shape()
		for i, value := range values {
			if value.DType() != grad.DType() {
				return wrongType(variables[i], value.DType(), grad.DType())
			}
			if !value.Shape().Equal(shape) {
				return status.Invalidf("variable %q has shape %v, but the weights have shape %v", variables[i].Name, value.Shape(), shape)
			}
		}
		rows, err := r.rows(c, shape)
		if err == nil && grad.DType().IsHalf() {
			err = limits.Reserve(2 * grad.Footprint()) // it is widened
		}
		if err == nil && grad.Len() > 0 {
			step(c, values, rows)
		}
		return err
	}, variables[:r.variables]...)
}

// rows checks the gradient against the variables' shape, and returns a sparse op's indices.
func (r roles) rows(c *kernel.Context, shape tensor.Shape) ([]int, error) {
	grad := c.In(r.grad).Shape()
	switch {
	case r.indices == 0 && grad.Equal(shape):
		return nil, nil
	case r.indices > 0 && len(shape) > 0 && grad[1:].Equal(shape[1:]):
		rows := c.Ints(r.indices)
		return rows, layout.CheckRows(rows, shape[0])
	}
	return nil, status.Invalidf("a gradient of shape %v does not fit a variable of shape %v", grad, shape)
}

func newStepper[T tensor.Inexact](r roles, option bool, v vectors[T], formula func(*span[T]), fromInt func(int) T) stepper {
	if formula == nil {
		return nil
	}
	spans := sync.Pool{New: func() any { return &span[T]{vectors: v, option: option, work: make([]T, 2*spanLen)} }}
	return func(c *kernel.Context, variables []*tensor.Tensor, rows []int) {
		var hyper [maxScalars]T
		for k, i := range r.scalars {
			if c.InTypes[i] == tensor.Int64 {
				hyper[k] = fromInt(c.Int(i))
			} else {
				hyper[k] = tensor.Data[T](tensor.Widen(c.In(i)))[0]
			}
		}
		grad := tensor.Data[T](tensor.Widen(c.In(r.grad)))
		sweep := func(offset int, grad []T) {
			s := spans.Get().(*span[T])
			s.hyper = hyper
			for start := 0; start < len(grad); start += spanLen {
				s.grad = grad[start:min(start+spanLen, len(grad))]
				s.apply(formula, variables, offset+start)
			}
			spans.Put(s)
		}
		if rows == nil {
			c.Team.For(len(grad), len(variables), func(lo, hi int) { sweep(lo, grad[lo:hi]) })
			return
		}
		// In order and on one thread, since an index may repeat.
		width := len(grad) / len(rows)
		for i, row := range rows {
			sweep(row*width, grad[i*width:][:width])
		}
	}
}

// apply runs a formula on the variables' elements from offset on. 16-bit floats are rounded once, at the end.
func (s *span[T]) apply(formula func(*span[T]), variables []*tensor.Tensor, offset int) {
	var (
		parts [maxVariables][]T
		wide  [maxVariables]*tensor.Tensor
	)
	count := len(s.grad)
	for i, v := range variables {
		if v.DType().IsHalf() {
			wide[i] = tensor.Widen(v.Part(offset, count))
			parts[i] = tensor.Data[T](wide[i])
		} else {
			parts[i] = tensor.Data[T](v)[offset:][:count]
		}
	}
	s.weights, s.slots, s.work = parts[0], [maxVariables - 1][]T(parts[1:]), s.work[:count]
	formula(s)
	for i, v := range variables {
		if wide[i] != nil {
			tensor.Narrow(v.Part(offset, count), tensor.Data[float32](wide[i]))
		}
	}
}
