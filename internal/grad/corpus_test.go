package grad_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// firstOrderOnly lists the ops whose second derivatives are errors, here as in TensorFlow.
var firstOrderOnly = strings.Fields(`CTCLoss CTCLossV2 Igamma Igammac RandomGamma StatelessRandomGammaV2 StatelessRandomGammaV3`)

// conventional reports whether an op's gradient is, by definition, not its derivative.
func conventional(op string) bool {
	return strings.Contains(op, "Quant") || strings.Contains(op, "Random") || strings.Contains(op, "TruncatedNormal")
}

func TestCorpus(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(optest.CorpusDir(t, "gradients"), "*.jsonl.gz"))
	if err != nil || len(files) == 0 {
		t.Fatal("the corpus has no files", err)
	}
	total, passed := 0, 0
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".jsonl.gz"), func(t *testing.T) {
			cases, err := optest.ReadRecorded(file)
			if err != nil {
				t.Fatal(err)
			}
			h, failed := newBench(t), 0
			for _, c := range cases {
				if err := h.checkRecorded(c); err == nil {
					passed++
				} else if failed++; failed == 1 {
					t.Errorf("%s (%s): %.500v", c.ID, c.AttrsText, err)
				}
			}
			if total += len(cases); failed > 1 {
				t.Errorf("%d of %d cases fail", failed, len(cases))
			}
		})
	}
	t.Logf("%d of %d cases pass", passed, total)
}

func recordedProblem(c optest.Recorded) (p problem, want tensors, err error) {
	encoded, inputs, err := c.Decode()
	if err != nil {
		return p, nil, err
	}
	a := opdef.Values{}
	for name, value := range encoded {
		a[name] = value
	}
	p = problem{run: single(c.Op, a), inputs: inputs, hermitian: c.Op == "Cholesky"}
	p.upstream, want, err = c.DecodeGradients()
	for _, g := range want {
		p.wanted = append(p.wanted, g != nil)
	}
	return p, pick(want, p.isWanted), err
}

func (h *bench) checkRecorded(c optest.Recorded) error {
	p, want, err := recordedProblem(c)
	if err != nil {
		return err
	}
	matches := func(got tensors, err error) error {
		for i := 0; err == nil && i < len(want); i++ {
			if got[i] == nil {
				return fmt.Errorf("gradient %d is none", i)
			}
			err = optest.Compare(got[i], want[i], c.Rtol, c.Atol)
		}
		return err
	}
	for _, v := range veils {
		if err := matches(h.reverse(p, v)); err != nil {
			return fmt.Errorf("by tape, with %v: %w", v, err)
		}
		if err := matches(symbolic(p, v)); err != nil {
			return fmt.Errorf("in a graph, with %v: %w", v, err)
		}
	}
	double := !slices.ContainsFunc(p.arguments(), isSingle)
	if err := h.checkModes(p, showAll, map[bool]float64{false: 1e-4, true: 1e-10}[double]); err != nil {
		return err
	}
	return h.checkSecondOrder(c.Op, p, double && !conventional(c.Op))
}

func isSingle(t *tensor.Tensor) bool {
	return t.DType() == tensor.Float32 || t.DType() == tensor.Complex64
}

// checkSecondOrder requires second derivatives to exist, and if asked compares them with differences.
func (h *bench) checkSecondOrder(op string, p problem, compare bool) error {
	next, err := h.second(p)
	switch {
	case err != nil:
	case slices.Contains(firstOrderOnly, op):
		if _, err = h.reverse(next, showAll); errors.Is(err, status.Unimplemented) || errors.Is(err, status.NotFound) {
			return nil
		}
		err = fmt.Errorf("got %w, want no gradient", err)
	case compare:
		if strings.HasPrefix(op, "MaxPool") && strings.Contains(op, "Grad") {
			next.wanted[0], next.wanted[1] = false, false // the pool's input and output cannot move apart
		}
		// A gradient may jump where its op is smooth enough for the corpus, as at an exact zero.
		next.inputs = h.move(next.inputs, h.direction(next), 1e-5)
		err = h.checkDifferences(next, []float64{1e-6, 1e-8, 1e-4}, 1e-6)
	default:
		_, err = h.reverse(next, showAll)
	}
	if err != nil {
		return fmt.Errorf("second order: %w", err)
	}
	return nil
}
