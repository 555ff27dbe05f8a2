// Package optest runs single ops for tests, and holds them to the kernel contract.
package optest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Tensors is a list of inputs or outputs.
type Tensors = []*tensor.Tensor

// Attrs is a node's attributes. Those that follow from the input types may be left out.
type Attrs = opdef.Values

// Case is one run of an op, and either the outputs or the error that it must give.
type Case struct {
	Op    string
	Attrs Attrs
	In    Tensors
	Want  Tensors // a nil entry accepts anything
	Code  status.Code
	// Tol is the absolute and relative tolerance for floats. Zero means 1e-6.
	Tol float64
}

// Harness runs ops of one registry in one environment, so that state carries over between them.
type Harness struct {
	*kernel.Run
	// Lend, if set, makes the borrowed copy of input i that the kernel gets.
	Lend func(i int, input *tensor.Tensor) *tensor.Tensor

	registry *kernel.Registry
	tb       testing.TB
}

// New returns a harness with no resources and no file system for the ops of some families.
func New(tb testing.TB, families ...func(*kernel.Registry)) *Harness {
	return With(tb, kernel.NewRegistry(families...))
}

// With is New for the ops of a registry.
func With(tb testing.TB, registry *kernel.Registry) *Harness {
	return &Harness{Run: newRun(), registry: registry, tb: tb}
}

func newRun() *kernel.Run {
	return &kernel.Run{Env: kernel.NewEnv(nil), Ctx: context.Background(), Team: cpu.NewTeam(2)}
}

// Check runs each case, and reports those that fail.
func (h *Harness) Check(cases ...Case) {
	h.tb.Helper()
	for i, c := range cases {
		got, err := h.Try(c.Op, c.Attrs, c.In...)
		if c.Tol == 0 {
			c.Tol = 1e-6
		}
		if err := judge(got, err, c.Want, c.Code, c.Tol, c.Tol); err != nil {
			h.tb.Errorf("case %d, %s%v: %v", i, c.Op, c.In, err)
		}
	}
}

// Do runs an op that must succeed.
func (h *Harness) Do(op string, attrs Attrs, inputs ...*tensor.Tensor) Tensors {
	h.tb.Helper()
	outputs, err := h.Try(op, attrs, inputs...)
	if err != nil {
		h.tb.Fatal(err)
	}
	return outputs
}

// Try runs an op. A breach of the kernel contract is an Internal error.
func (h *Harness) Try(op string, attrs Attrs, inputs ...*tensor.Tensor) (Tensors, error) {
	n, err := NewNode(op, attrs, inputs)
	if err != nil {
		return nil, err
	}
	return h.execute(n, inputs)
}

// TryNode is Try for a node that is bound, and a context that may stop it.
func (h *Harness) TryNode(ctx context.Context, n *kernel.Node, inputs Tensors) (Tensors, error) {
	defer func(outer context.Context) { h.Ctx = outer }(h.Ctx)
	h.Ctx = ctx
	h.Team.Begin(ctx.Done())
	defer h.Team.End()
	return h.execute(n, inputs)
}

// Bench times an op as a warm plan runs it.
func (h *Harness) Bench(b *testing.B, op string, attrs Attrs, inputs ...*tensor.Tensor) {
	b.Helper()
	n, err := NewNode(op, attrs, inputs)
	if err != nil {
		b.Fatal(err)
	}
	impl, err := h.registry.Resolve(n)
	if err != nil {
		b.Fatal(err)
	}
	c := kernel.NewContext(n, impl)
	copy(c.Inputs, inputs)
	for i := range c.Outputs {
		c.Place(i, new(tensor.Buffer))
	}
	b.ReportAllocs()
	for b.Loop() {
		if err := c.Execute(h.Run); err != nil {
			b.Fatal(err)
		}
	}
}

// NewNode binds a node for these inputs. A handle passed to a reference argument
// says nothing of its type, so such a node's type attribute must be stated.
func NewNode(op string, attrs Attrs, inputs Tensors) (*kernel.Node, error) {
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		types[i] = input.DType()
	}
	n, err := opdef.New(op, op, attrs, types...)
	if n == nil || len(n.InTypes) != len(types) {
		return nil, err
	}
	for i, want := range n.InTypes {
		if want.IsRef() && types[i] == tensor.Resource {
			types[i] = want
		}
	}
	return n, n.CheckInputs(types)
}

func judge(got Tensors, err error, want Tensors, code status.Code, rtol, atol float64) error {
	switch {
	case errors.Is(err, status.ErrPanic) || err != nil && code == status.OK:
		return err
	case status.CodeOf(err) != code:
		return fmt.Errorf("got %v (%v), want %v", status.CodeOf(err), err, code) //nolint:errorlint // err may be nil
	case len(got) != len(want):
		return fmt.Errorf("got %d outputs, want %d: %v", len(got), len(want), got)
	}
	for i := range want {
		if want[i] == nil {
			continue
		}
		if err := Compare(got[i], want[i], rtol, atol); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}
