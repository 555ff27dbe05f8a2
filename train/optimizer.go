// Package train fits models that are written with package op: optimisers, checkpoints, export
// as a SavedModel, and summaries for TensorBoard. Its files are TensorFlow's, in both directions.
//
// What only computes records its errors in the scope that it is given, as ops do. What reads or
// writes files returns an error, a *runnel.Error, and writes nothing if its scope has already failed.
package train

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// Rule is a way to turn gradients into steps: an [SGD], an [Adam] or an [AdamW].
type Rule interface {
	formula() (formula, error)
}

// formula is a rule with its defaults filled in.
type formula struct {
	rate float64
	// slots names what is kept for each variable, as Keras's checkpoints do.
	slots []string
	// begin starts a step for the variables of one type, and returns what updates each.
	begin func(step) update
}

type update func(v *op.Variable, slots []tf.Output, g op.Gradient)

// step is what the updates of one step share. Its values have the type of the variables.
type step struct {
	*op.Scope
	rate   tf.Output
	number func() tf.Output // counts from one
}

func (s step) constant(value float64) tf.Output {
	if s.rate.DataType() == tf.Float {
		return op.Const(s.Scope, float32(value))
	}
	return cast(s.Scope, op.Const(s.Scope, value), s.rate.DataType())
}

func cast(s *op.Scope, x tf.Output, to tf.DataType) tf.Output {
	if s.Err() != nil || x.DataType() == to {
		return x
	}
	return op.Cast(s, x, to)
}

// Optimizer updates a fixed list of variables. The same one serves eager scopes and traces.
type Optimizer struct {
	formula          formula
	variables        []*op.Variable
	slots            [][]tf.Output
	rate, iterations *op.Variable
	state            Variables
	replicas         Replicas // nil within one process
}

// NewOptimizer makes an optimiser, and all its state, for some floating-point variables.
// Make it once, outside the function that is traced as a step.
func NewOptimizer(s *op.Scope, rule Rule, variables ...*op.Variable) *Optimizer {
	o := &Optimizer{variables: slices.Clone(variables), state: Variables{}}
	if s.Err() != nil {
		return o
	}
	if err := o.check(rule); err != nil {
		s.UpdateErr("NewOptimizer", err)
		return o
	}
	eager := s.Eager()
	keep := func(path, name string, initial tf.Output) *op.Variable {
		o.state[path] = op.NewVariable(eager, name, initial)
		return o.state[path]
	}
	o.rate = keep("_learning_rate", "learning_rate", op.Const(eager, float32(o.formula.rate)))
	o.iterations = keep("_iterations", "iteration", op.Const(eager, int64(0)))
	o.slots = make([][]tf.Output, len(variables))
	for i, v := range variables {
		eager = eager.WithDevice(open(v).RemoteDevice()) // one op updates a variable and its slots, so they share a task
		for _, slot := range o.formula.slots {
			zeros := op.ZerosLike(eager, v.Read(eager))
			o.slots[i] = append(o.slots[i], keep(slot+"/"+strconv.Itoa(i), v.Name()+"/"+slot, zeros).Handle())
		}
	}
	return o
}

func (o *Optimizer) check(rule Rule) (err error) {
	if rule == nil || len(o.variables) == 0 {
		return status.Invalidf("an optimiser needs a rule and at least one variable")
	}
	seen := map[*op.Variable]bool{}
	for i, v := range o.variables {
		switch {
		case v == nil:
			return status.Invalidf("variable %d is nil", i)
		case seen[v]:
			return status.Invalidf("variable %q is listed twice", v.Name())
		case !isFloat(v):
			return status.Invalidf("variable %q holds %v, which cannot be trained", v.Name(), open(v).DType())
		}
		seen[v] = true
	}
	o.formula, err = rule.formula()
	return err
}

// Minimize takes one step against the gradient of the loss that compute returns, and returns that loss.
// compute must use the scope that it is given.
func (o *Optimizer) Minimize(s *op.Scope, compute func(s *op.Scope) tf.Output) tf.Output {
	if compute == nil {
		s.UpdateErr("Minimize", status.Invalidf("the function that computes the loss is nil"))
	}
	if !o.usable(s, "Minimize") {
		return tf.Output{}
	}
	handles := op.Handles(o.variables...)
	tape := op.NewTape(s, handles...)
	loss := compute(tape.Scope())
	o.Apply(s, tape.SparseGradients(s, []tf.Output{loss}, handles))
	return loss
}

// Apply takes one step, given a gradient for each variable, in order. A variable whose gradient
// is absent stays as it is, but it is an error if all are.
func (o *Optimizer) Apply(s *op.Scope, gradients []op.Gradient) {
	if !o.usable(s, "Apply") {
		return
	}
	if err := o.checkGradients(gradients); err != nil {
		s.UpdateErr("Apply", err)
		return
	}
	if o.replicas != nil {
		gradients = o.average(s, gradients)
	}
	rate, updates := o.rate.Read(s), map[tf.DataType]update{}
	count := op.AddV2(s, o.iterations.Read(s), op.Const(s, int64(1)))
	for i, v := range o.variables {
		if gradients[i].Values.Op == nil || s.Err() != nil {
			continue
		}
		dtype := v.DataType()
		if updates[dtype] == nil {
			updates[dtype] = o.formula.begin(step{s, cast(s, rate, dtype), func() tf.Output { return cast(s, count, dtype) }})
		}
		updates[dtype](v, o.slots[i], gradients[i])
	}
	o.iterations.Assign(s, count)
}

func (o *Optimizer) usable(s *op.Scope, method string) bool {
	if s.Err() == nil && (o == nil || o.iterations == nil) {
		s.UpdateErr(method, status.Errorf(status.FailedPrecondition, "the optimiser was not made by a successful NewOptimizer"))
	}
	return s.Err() == nil
}

// checkGradients finds what it can before any variable changes, so that a step is not left half done.
func (o *Optimizer) checkGradients(gradients []op.Gradient) error {
	if len(gradients) != len(o.variables) {
		return status.Invalidf("got %d gradients for %d variables", len(gradients), len(o.variables))
	}
	if !slices.ContainsFunc(gradients, func(g op.Gradient) bool { return g.Values.Op != nil }) {
		return status.Invalidf("no variable has a gradient: the loss must be computed from them in the tape's scope")
	}
	for i, g := range gradients {
		if v := o.variables[i]; g.Values.Op != nil && (g.Values.DataType() != v.DataType() || !fits(g, v.Shape())) {
			return status.Invalidf("a gradient of type %v and shape %v does not fit variable %q, of type %v and shape %v",
				g.Values.DataType(), g.Values.Shape(), v.Name(), v.DataType(), v.Shape())
		}
	}
	return nil
}

func fits(g op.Gradient, variable tf.Shape) bool {
	values := g.Values.Shape()
	if values.NumDimensions() < 0 || variable.NumDimensions() < 0 {
		return true
	}
	for axis := range values.NumDimensions() {
		a, b := values.Size(axis), variable.Size(axis)
		if a >= 0 && b >= 0 && a != b && (axis > 0 || !isSparse(g)) {
			return false
		}
	}
	return values.NumDimensions() == variable.NumDimensions()
}

// LearningRate returns the float32 variable that holds the learning rate.
// To follow a schedule, assign it between steps or within one.
func (o *Optimizer) LearningRate() *op.Variable { return o.rate }

// Iterations returns the int64 variable that counts the steps taken.
func (o *Optimizer) Iterations() *op.Variable { return o.iterations }

// State returns the optimiser's own variables, to be saved beside the model's.
// Their paths are those of the Keras optimiser that was built for the same list of variables.
func (o *Optimizer) State() Variables { return maps.Clone(o.state) }

// checkRange returns an error unless a setting is at least zero and below a limit.
func checkRange(name string, value, limit float64) error {
	switch {
	case value >= 0 && value < limit:
		return nil
	case math.IsInf(limit, 1):
		return status.Invalidf("%s must be finite and not negative, but is %v", name, value)
	}
	return status.Invalidf("%s must be at least 0 and below %v, but is %v", name, limit, value)
}
