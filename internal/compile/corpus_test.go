package compile_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/runnel-ml/runnel/internal/graph/graphtest"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// TestCorpusWithConstants runs the recorded cases of the ops that passes rewrite, with the
// data fed and the weights, axes and sizes constant, as they are in a model.
func TestCorpusWithConstants(t *testing.T) {
	dir := optest.CorpusDir(t, "ops")
	for op, fed := range map[string]int{
		"MatMul": 0, "BatchMatMul": 0, "BatchMatMulV2": 0, "BatchMatMulV3": 0, "Einsum": 0,
		"Conv2D": 0, "DepthwiseConv2dNative": 0, "Conv2DBackpropInput": 2,
		"Reshape": 0, "Squeeze": 0, "ExpandDims": 0, "Transpose": 0, "Cast": 0, "BroadcastTo": 0, "Tile": 0,
		"Pad": 0, "PadV2": 0, "EnsureShape": 0, "AddN": 0, "ConcatV2": 0, "Pack": 0, "Unpack": 0,
		"Shape": 0, "ShapeN": 0, "Size": 0, "Rank": 0, "StridedSlice": 0, "Slice": 0, "GatherV2": 0, "Prod": 0,
		"Mul": 0, "FloorDiv": 0, "Mean": 0, "FusedBatchNormV3": 0, "MaxPool": 0, "BatchToSpaceND": 0,
	} {
		t.Run(op, func(t *testing.T) {
			cases, err := optest.ReadRecorded(filepath.Join(dir, op+".jsonl.gz"))
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range cases {
				if op == "Unpack" && c.Outputs == nil {
					continue // with no output to fetch, the node does not run
				}
				if err := c.CheckWith(func(n *kernel.Node, inputs optest.Tensors) (optest.Tensors, error) {
					return runWithConstants(t, n, inputs, fed)
				}); err != nil {
					t.Errorf("%s: %.1000v", c.ID, err)
				}
			}
		})
	}
}

func runWithConstants(t *testing.T, n *kernel.Node, inputs optest.Tensors, fed int) (optest.Tensors, error) {
	b, def := graphtest.New(t), &pb.NodeDef{Name: "op", Op: n.Op, Attr: n.Attr.Given()}
	for i, input := range inputs {
		if i == fed {
			def.Input = append(def.Input, b.With("Placeholder", attrs{"dtype": input.DType()}).Name)
		} else {
			def.Input = append(def.Input, b.Const(input).Name)
		}
	}
	b.Def.Node = append(b.Def.Node, def)
	var fetches []string
	for i := range n.OutTypes {
		fetches = append(fetches, fmt.Sprint("op:", i))
	}
	s, err := session.New(b.Def, session.Options{Env: kernel.NewEnv(nil)})
	if err != nil {
		return nil, err
	}
	return s.Run(t.Context(), map[string]*tensor.Tensor{def.Input[fed]: inputs[fed]}, fetches, nil)
}
