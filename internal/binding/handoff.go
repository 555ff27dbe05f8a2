package binding

import "github.com/runnel-ml/runnel/internal/grad"

// BackwardRule converts the backward function of op.CustomGradient. Package op sets it when it is linked.
var BackwardRule func(backward any) grad.Backward
