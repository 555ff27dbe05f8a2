package nn_test

import (
	"math"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestCellValues(t *testing.T) {
	// With no weights the gates follow the biases: sigmoid(ln 3) is 3/4, and tanh(ln 2) is 3/5.
	const ln3 = 1.0986123
	one := func(x float32) *tensor.Tensor { return vec(x).Reshape(1, 1) }
	zeros := func(shape ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, shape) }
	lstm := func(bias ...float32) ts { return ts{one(2), one(0), zeros(2, 4), vec(0), vec(0), vec(0), vec(bias...)} }
	step := ts{tensor.Scalar[int64](1), zeros(1, 1, 1)}
	cell := ts{nil, one(1.8).Reshape(1, 1, 1), nil, nil, nil, nil, nil}
	newHarness(t).Check([]optest.Case{
		{
			Op: "LSTMBlockCell", Attrs: attrs{"forget_bias": ln3, "cell_clip": math.Ln2}, In: append(ts{one(0)}, lstm(0, math.Ln2, 0, 0)...),
			Want: ts{one(0.5), one(math.Ln2), one(0.75), one(0.5), one(0.6), one(0.6), one(0.3)},
		},
		{Op: "BlockLSTM", Attrs: attrs{"forget_bias": 0.0}, In: slices.Concat(step, lstm(0, math.Ln2, ln3, 0)), Want: cell},
		{Op: "BlockLSTMV2", In: slices.Concat(step, lstm(0, ln3, math.Ln2, 0)), Want: cell},
		{Op: "BlockLSTMV2", In: slices.Concat(ts{tensor.Scalar[int64](2), step[1]}, lstm(0, 0, 0, 0)), Code: invalid},
		{
			Op: "GRUBlockCell", In: ts{one(0), one(2), zeros(2, 2), zeros(2, 1), vec(0, ln3), vec(math.Ln2)},
			Want: ts{one(0.5), one(0.75), one(0.6), one(1.65)},
		},
	}...)
}

func TestCellGradients(t *testing.T) {
	const steps, batch, depth, units = 3, 2, 3, 4
	h := newHarness(t)
	state := func() *tensor.Tensor { return h.random(batch, units) }
	shared := ts{state(), state(), h.random(depth+units, 4*units), h.random(units), h.random(units), h.random(units), h.random(4 * units)}
	peephole := attrs{"use_peephole": true}
	for _, version := range []string{"", "V2"} {
		in := append(ts{tensor.Scalar[int64](steps), h.random(steps, batch, depth)}, shared...)
		dCell, dHidden := h.random(steps, batch, units), h.random(steps, batch, units)
		trace := h.Do("BlockLSTM"+version, peephole, in...)
		for i, grad := range h.Do("BlockLSTMGrad"+version, peephole, slices.Concat(in, trace, ts{dCell, dHidden})...) {
			h.checkGradient("BlockLSTM"+version, peephole, in, ts{1: dCell, 6: dHidden}, i+1, grad)
		}
	}

	in, dCell, dHidden := append(ts{h.random(batch, depth)}, shared...), state(), state()
	grads := h.Do("LSTMBlockCellGrad", peephole, slices.Concat(in, h.Do("LSTMBlockCell", peephole, in...)[:6], ts{dCell, dHidden})...)
	for input, grad := range map[int]*tensor.Tensor{1: grads[0], 4: grads[2], 5: grads[3], 6: grads[4], 7: h.one("BiasAddGrad", nil, grads[1])} {
		h.checkGradient("LSTMBlockCell", peephole, in, ts{1: dCell, 6: dHidden}, input, grad)
	}

	in = ts{in[0], state(), h.random(depth+units, 2*units), h.random(depth+units, units), h.random(2 * units), h.random(units)}
	grads = h.Do("GRUBlockCellGrad", nil, slices.Concat(in, h.Do("GRUBlockCell", nil, in...)[:3], ts{dHidden})...)
	for input, grad := range map[int]*tensor.Tensor{0: grads[0], 1: grads[1], 4: h.one("BiasAddGrad", nil, grads[3]), 5: h.one("BiasAddGrad", nil, grads[2])} {
		h.checkGradient("GRUBlockCell", nil, in, ts{3: dHidden}, input, grad)
	}
}

func TestCTC(t *testing.T) {
	// At both steps the label has probability 0.4 and the blank 0.6. The best
	// single path is two blanks (0.36), but three paths spell the label (0.64).
	log := func(p float64) float32 { return float32(math.Log(p)) }
	logits, two, origin := vec(log(0.4), log(0.6), log(0.4), log(0.6)).Reshape(2, 1, 2), ints(2), longs(0, 0).Reshape(1, 2)
	none := longs().Reshape(0, 2)
	h := newHarness(t)
	h.Check([]optest.Case{
		{Op: "CTCLoss", In: ts{logits, origin, ints(0), two}, Want: ts{vec(-log(0.64)), nil}},
		{Op: "CTCLoss", Attrs: attrs{"ctc_merge_repeated": false}, In: ts{logits, origin, ints(0), two}, Want: ts{vec(-log(0.48)), nil}},
		{Op: "CTCLoss", In: ts{logits, origin, ints(0), ints(3)}, Code: invalid},
		{Op: "CTCLossV2", In: ts{logits, origin, ints(1), two}, Want: ts{vec(-log(0.84)), nil}},
		{Op: "CTCGreedyDecoder", In: ts{logits, two}, Want: ts{none, longs(), longs(1, 0), vec(-log(0.36)).Reshape(1, 1)}},
		{Op: "CTCGreedyDecoder", Attrs: attrs{"blank_index": 0, "merge_repeated": true}, In: ts{logits, two}, Want: ts{origin, longs(1), longs(1, 1), nil}},
		{Op: "CTCGreedyDecoder", In: ts{logits, ints(3)}, Code: status.FailedPrecondition},
		{
			Op: "CTCBeamSearchDecoder", Attrs: attrs{"beam_width": 2, "top_paths": 2}, In: ts{logits, two},
			Want: ts{origin, none, longs(0), longs(), longs(1, 1), longs(1, 0), vec(log(0.64), log(0.36)).Reshape(1, 2)},
		},
		{Op: "CTCBeamSearchDecoder", Attrs: attrs{"beam_width": 1, "top_paths": 2}, In: ts{logits, two}, Code: invalid},
	}...)
	in := ts{h.random(6, 2, 4), longs(0, 0, 0, 1, 0, 2, 1, 0).Reshape(4, 2), ints(1, 1, 2, 0), ints(6, 4)}
	h.checkGradient("CTCLoss", nil, in, ts{vec(1, 1)}, 0, h.Do("CTCLoss", nil, in...)[1])
}
