package array

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func checkOps() []kernel.Op {
	return []kernel.Op{
		{Name: "ToBool", Shape: kernel.ScalarOutputs, Run: toBool},
		{Name: "CheckNumerics", Shape: kernel.Unchanged, Run: checkNumerics, Checks: true},
		{Name: "CheckNumericsV2", Shape: kernel.Unchanged, Run: checkNumerics, Checks: true},
	}
}

func toBool(c *kernel.Context) error {
	in, out := c.In(0), kernel.Out[bool](c, 0)
	switch dtype := in.DType(); {
	case in.Rank() > 0:
		out[0] = in.Len() > 0
	case dtype == tensor.String:
		out[0] = kernel.In[string](c, 0)[0] != ""
	case dtype.IsSigned() || dtype == tensor.Uint8 || dtype == tensor.Bool || dtype == tensor.Float32 || dtype == tensor.Float64:
		out[0] = truths(in)[0]
	default:
		return status.Invalidf("a %v scalar cannot be converted to a boolean", dtype)
	}
	return nil
}

func checkNumerics(c *kernel.Context) error {
	if c.InTypes[0].IsHalf() {
		if err := c.AdmitScratch(c.In(0).Len()); err != nil {
			return err
		}
	}
	var found string
	if in := tensor.Widen(c.In(0)); in.DType() == tensor.Float32 {
		found = nonFinite(tensor.Data[float32](in))
	} else {
		found = nonFinite(tensor.Data[float64](in))
	}
	if found != "" {
		return status.Invalidf("%s: the tensor had %s values", c.Attr.String("message"), found)
	}
	c.Set(0, c.In(0))
	return nil
}

// nonFinite names the kinds of values that are not finite.
func nonFinite[T tensor.Float](values []T) string {
	var kinds [3]string
	for _, v := range values {
		switch {
		case v*0 == 0:
		case v < 0:
			kinds[0] = "-Inf"
		case v > 0:
			kinds[1] = "+Inf"
		default:
			kinds[2] = "NaN"
		}
	}
	return strings.Join(slices.DeleteFunc(kinds[:], func(kind string) bool { return kind == "" }), " and ")
}
