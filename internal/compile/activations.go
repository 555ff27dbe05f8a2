package compile

import (
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/compile/fused"
	"github.com/runnel-ml/runnel/internal/compile/ir"
	"github.com/runnel-ml/runnel/internal/cpu"
)

const elementwiseOp = "_Elementwise"

// activationOf returns the activation that a node applies, and what it applies it to.
func activationOf(n *ir.Node) (act cpu.Activation, x ir.Value, ok bool) {
	if !isFloat32(n) || len(n.Inputs) == 0 {
		return act, x, false
	}
	inf := float32(math.Inf(1))
	switch x = n.Inputs[0]; n.Op {
	case "Relu":
		return cpu.Relu(), x, true
	case "Relu6":
		return cpu.Relu6(), x, true
	case "Sigmoid":
		return cpu.Activation{Kind: cpu.ActSigmoid}, x, true
	case "Tanh":
		return cpu.Activation{Kind: cpu.ActTanh}, x, true
	case "LeakyRelu":
		return cpu.Activation{Kind: cpu.ActLeakyRelu, Alpha: n.Attr.Float("alpha")}, x, true
	case "Maximum", "Minimum":
		bound, known := scalarOf(n.Inputs[1])
		if act = (cpu.Activation{Kind: cpu.ActClamp, Lo: bound, Hi: inf}); n.Op == "Minimum" {
			act.Lo, act.Hi = -inf, bound
		}
		return act, x, known && act.Lo <= act.Hi && sameShape(x, n.Out(0))
	case "ClipByValue":
		lo, loKnown := scalarOf(n.Inputs[1])
		hi, hiKnown := scalarOf(n.Inputs[2])
		return cpu.Activation{Kind: cpu.ActClamp, Lo: lo, Hi: hi}, x, loKnown && hiKnown && lo <= hi && sameShape(x, n.Out(0))
	case elementwiseOp:
		expr := n.Fused.(*fused.Elementwise).Expr
		return expr.Act, x, expr.Size() == 1 && expr.Act.Kind != cpu.ActNone
	}
	return act, x, false
}

func activationExpr(act cpu.Activation, x *fused.Expr) *fused.Expr {
	return &fused.Expr{Name: fused.ActivationName(act), Act: act, X: x}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// compoundActivations are those that exporters build out of several ops.
var compoundActivations = []struct {
	kind cpu.ActKind
	at   func(x float64) float64
}{
	{cpu.ActSwish, func(x float64) float64 { return x * sigmoid(x) }},
	{cpu.ActHardSwish, func(x float64) float64 { return x * min(max(x+3, 0), 6) / 6 }},
	{cpu.ActGeluErf, func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) }},
	{cpu.ActGeluTanh, func(x float64) float64 { return x * sigmoid(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)) }},
}

var (
	scalarUnary = map[string]func(float64) float64{
		"Neg": func(x float64) float64 { return -x }, "Square": func(x float64) float64 { return x * x },
		"Relu": func(x float64) float64 { return max(x, 0) }, "Relu6": func(x float64) float64 { return min(max(x, 0), 6) },
		"Sigmoid": sigmoid, "Tanh": math.Tanh, "Erf": math.Erf, "Erfc": math.Erfc, "Exp": math.Exp,
	}
	scalarBinary = map[string]func(x, y float64) float64{
		"Add": func(x, y float64) float64 { return x + y }, "AddV2": func(x, y float64) float64 { return x + y },
		"Sub": func(x, y float64) float64 { return x - y }, "Mul": func(x, y float64) float64 { return x * y },
		"RealDiv": func(x, y float64) float64 { return x / y }, "Pow": math.Pow, "Maximum": math.Max, "Minimum": math.Min,
	}
)

// recognizeActivations finds swish, hard swish and GELU. Exporters spell each in many
// ways, so it compares what a group of scalar ops computes, not how it is wired.
func (c *compiler) recognizeActivations(g *ir.Graph) {
	c.sweep(g, func(r *rewriter, n *ir.Node) {
		if n.Op != "Mul" && n.Op != "RealDiv" || !isFloat32(n) {
			return
		}
		for _, x := range soleSources(n) {
			for _, known := range compoundActivations {
				if agrees(n.Out(0), x, known.at) {
					expr := activationExpr(cpu.Activation{Kind: known.kind}, new(fused.Expr))
					r.become(r.fuse(elementwiseOp, &fused.Elementwise{Expr: expr}, 1, x))
					return
				}
			}
		}
	})
}

func isScalarFunction(n *ir.Node) bool {
	return !n.Anchored() && (scalarUnary[n.Op] != nil || scalarBinary[n.Op] != nil)
}

// soleSources returns the nearby values of which n is a function through scalar ops and constants alone.
func soleSources(n *ir.Node) []ir.Value {
	const maxDepth = 8
	var search func(v ir.Value, depth int) (sources []ir.Value, constant bool)
	search = func(v ir.Value, depth int) ([]ir.Value, bool) {
		if _, isScalar := scalarOf(v); isScalar {
			return nil, true
		}
		var common []ir.Value
		for first, i := true, 0; depth < maxDepth && isScalarFunction(v.Node) && i < len(v.Node.Inputs); i++ {
			switch sources, constant := search(v.Node.Inputs[i], depth+1); {
			case constant:
			case first:
				common, first = sources, false
			default:
				common = slices.DeleteFunc(common, func(x ir.Value) bool { return !slices.Contains(sources, x) })
			}
		}
		return append(common, v), false
	}
	sources, _ := search(n.Out(0), 0)
	return slices.DeleteFunc(sources, func(x ir.Value) bool {
		return x.Node == n || x.Constant() != nil || !sameShape(x, n.Out(0))
	})
}

// agrees reports whether v, as a function of x, equals f as nearly as constants rounded to float32 allow.
func agrees(v, x ir.Value, f func(float64) float64) bool {
	const tolerance = 3e-7
	near := func(at float64) bool {
		want := f(at)
		return math.Abs(evaluateAt(v, x, at)-want) <= tolerance*max(math.Abs(want), min(math.Abs(at), 8))
	}
	for at := 1.0 / 16; at <= 8; at += 1.0 / 8 {
		if !near(at) || !near(-at) {
			return false
		}
	}
	for at := 0x1p-20; at < math.MaxFloat32; at *= 16 {
		if !near(at) || !near(-at) {
			return false
		}
	}
	return true
}

func evaluateAt(v, x ir.Value, at float64) float64 {
	if v == x {
		return at
	}
	if constant, isScalar := scalarOf(v); isScalar {
		return float64(constant)
	}
	if f := scalarUnary[v.Node.Op]; f != nil {
		return f(evaluateAt(v.Node.Inputs[0], x, at))
	}
	return scalarBinary[v.Node.Op](evaluateAt(v.Node.Inputs[0], x, at), evaluateAt(v.Node.Inputs[1], x, at))
}
