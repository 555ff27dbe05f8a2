package eager

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/unfuse"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Component is this task's part of a function that spans several. It runs here whatever devices its
// nodes name, and is apart from the context's functions, whose names its own callees may share.
type Component struct{ kernel *prepared }

// NewComponent returns a component, which is compiled when it first runs. library has all that def calls.
func (c *Context) NewComponent(def *pb.FunctionDef, library []*pb.FunctionDef) (*Component, error) {
	node, err := opdef.Bind(def.GetSignature(), def.GetSignature().GetName(), nil)
	if err != nil {
		return nil, err
	}
	def = &pb.FunctionDef{Signature: def.GetSignature(), NodeDef: unfuse.RestoreConcats(def.GetNodeDef()), Ret: def.GetRet(), ControlRet: def.GetControlRet()}
	k := &prepared{context: c, node: node}
	k.callInto(append(slices.Clip(library), def))
	return &Component{k}, nil
}

// Run runs the component on the caller's goroutine.
func (p *Component) Run(ctx context.Context, inputs []*Handle) ([]*tensor.Tensor, error) {
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		types[i] = input.dtype
	}
	if err := p.kernel.node.CheckInputs(types); err != nil {
		return nil, err
	}
	t := &task{promise: new(promise), ctx: ctx, kernel: p.kernel, inputs: inputs}
	err := t.run()
	return t.values, err
}
