package binding

import (
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// ErrPending is the answer of what has no body yet.
var ErrPending = status.Errorf(status.Unimplemented, "not built yet")

// Operation is behind tensorflow.Operation.
type Operation struct{}

// Spec describes an input or a result of a function.
type Spec struct {
	Name  string
	DType tensor.DType
	Shape tensor.Partial
}

// Function is behind op.Function.
type Function struct{}

// Export traces a function that was made with declared inputs, if it has not been yet.
func (f *Function) Export() (*Exported, error) { return nil, ErrPending }

// Exported is one trace of a function.
type Exported struct {
	// Def takes the inputs, then a resource handle for each of Variables. Other captured values are constants in it.
	Def *pb.FunctionDef
	// Library is every other function that Def needs.
	Library         []*pb.FunctionDef
	Inputs, Outputs []Spec
	Variables       []*Variable
}

// Model is behind op.Model.
type Model struct{}

// File returns the file that the model came from.
func (m *Model) File() *savedmodel.File { return nil }

// MetaGraph returns the graph that was loaded. The caller must not change it.
func (m *Model) MetaGraph() *pb.MetaGraphDef { return nil }

// Variable returns the variable that a node of the MetaGraph makes, or nil.
func (m *Model) Variable(node string) *Variable { return nil }
