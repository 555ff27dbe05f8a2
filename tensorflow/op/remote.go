package op

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/opdef"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// newRemoteVariable makes a variable on the device of an eager scope, without bringing its value to this task.
func newRemoteVariable(s *Scope, name string, initial tf.Output) *Variable {
	values := s.values("variable "+name, []tf.Output{initial})
	if s.Err() != nil {
		return new(Variable)
	}
	dtype, shape := values[0].DType(), values[0].Shape()
	handles, _ := s.execute("VarHandleOp", opdef.Values{"dtype": dtype, "shape": shape, "debug_name": name}, nil, nil)
	if s.Err() != nil {
		return new(Variable)
	}
	v := (*Variable)(binding.NewRemoteVariable(name, handles[0], dtype, shape))
	if AssignVariableOp(s, v.Handle(), initial); s.Err() != nil {
		return new(Variable)
	}
	return v
}
