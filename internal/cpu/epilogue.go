package cpu

import "math"

// ActKind names an activation function.
type ActKind uint8

// The activation functions. All of them turn NaN into NaN.
const (
	ActNone      ActKind = iota
	ActClamp             // min(max(x, Lo), Hi)
	ActLeakyRelu         // x if x > 0, else Alpha*x
	ActSigmoid           // 1 / (1 + exp(-x))
	ActTanh              // tanh(x)
	ActSwish             // x * sigmoid(x)
	ActHardSwish         // x * min(max(x+3, 0), 6) / 6
	ActGeluErf           // x/2 * (1 + erf(x/sqrt(2)))
	ActGeluTanh          // x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715*x^3)))
)

// An Activation is an element-wise function. The zero value is the identity.
type Activation struct {
	Kind   ActKind
	Lo, Hi float32 // the bounds of ActClamp
	Alpha  float32 // the slope of ActLeakyRelu
}

// Relu returns the activation max(x, 0).
func Relu() Activation { return Activation{Kind: ActClamp, Hi: float32(math.Inf(1))} }

// Relu6 returns the activation min(max(x, 0), 6).
func Relu6() Activation { return Activation{Kind: ActClamp, Hi: 6} }

// An Epilogue finishes a product or convolution as it is stored:
// out = Act(result + Bias + Residual). A nil *Epilogue does nothing.
type Epilogue struct {
	// Bias is nil, or has one value per output column or channel.
	Bias []float32
	// Residual is nil, or is laid out like the output, leading dimension included.
	// It may be the output itself.
	Residual []float32
	Act      Activation
}

func (e *Epilogue) orNone() Epilogue {
	if e == nil {
		return Epilogue{}
	}
	return *e
}

// check verifies the slices for an output of the given channels and extent.
func (e *Epilogue) check(channels, extent int) {
	needOrNil(e.Bias, channels)
	needOrNil(e.Residual, extent)
}

// part returns the epilogue for the part of the output that starts at the given
// channel and element.
func (e *Epilogue) part(channel, element int) Epilogue {
	return Epilogue{from(e.Bias, channel), from(e.Residual, element), e.Act}
}

// inStore reports whether the kernels apply the activation as they store. The
// others run afterwards, while the output is in cache.
func (a Activation) inStore() bool { return a.Kind <= ActClamp }

// bounds is the clamp argument of a kernel: how many of Lo and Hi to apply.
func (a Activation) bounds() int {
	switch {
	case a.Kind != ActClamp:
		return 0
	case a.Hi > math.MaxFloat32:
		return 1
	default:
		return 2
	}
}

// finishValue is the portable kernels' share of the activation.
func finishValue(x float32, clamp int, lo, hi float32) float32 {
	if clamp > 0 {
		x = max(x, lo)
	}
	if clamp > 1 {
		x = min(x, hi)
	}
	return x
}
