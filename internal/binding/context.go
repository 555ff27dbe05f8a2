package binding

import (
	"cmp"
	"slices"

	"github.com/runnel-ml/runnel/internal/autodiff"
	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/status"
)

// Context is behind tensorflow.Context.
type Context struct {
	engine      *eager.Context
	interpreter *autodiff.Interpreter
}

// NewContext wraps an eager context.
func NewContext(engine *eager.Context) *Context {
	return &Context{engine, autodiff.NewInterpreter(engine)}
}

// Open returns the context, or an error if c is nil or zero.
func (c *Context) Open() (*eager.Context, error) {
	if c == nil || c.engine == nil {
		return nil, status.Invalidf("there is no eager context: it is nil or was never made")
	}
	return c.engine, nil
}

// Interpreter returns what runs the context's functions under a tape.
func (c *Context) Interpreter() *autodiff.Interpreter { return c.interpreter }

// Register makes a function and its callees known to the context. Equal names must mean equal functions.
func (c *Context) Register(f *construct.Function) error {
	if c.engine.Function(f.Name()) != nil {
		return nil
	}
	for _, def := range slices.Backward(f.Library()) { // f comes last, since it stands for the rest
		if err := c.engine.AddFunction(def); err != nil {
			return err
		}
	}
	return nil
}

// CopyFunction adds a registered function, and those that it calls, to a graph.
func (c *Context) CopyFunction(name string, to *construct.Graph) error {
	def := c.engine.Function(name)
	if def == nil || to.Function(name) != nil {
		return nil
	}
	f, err := construct.NewFunction(def)
	if err == nil {
		err = to.AddFunction(f, nil)
	}
	if err != nil {
		return err
	}
	for _, node := range def.NodeDef {
		err = cmp.Or(err, c.CopyFunction(node.GetOp(), to))
		for _, value := range node.GetAttr() {
			for _, callee := range append(slices.Clip(value.GetList().GetFunc()), value.GetFunc()) {
				err = cmp.Or(err, c.CopyFunction(callee.GetName(), to))
			}
		}
	}
	return err
}
