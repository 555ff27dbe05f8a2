// Package einsum parses the equations of the Einsum op.
package einsum

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
)

// Ellipsis stands in a term for any number of dimensions, which broadcast.
const Ellipsis = "..."

// maxTerm is above the length of any term that fits a tensor.
const maxTerm = 512

// Equation is a parsed equation such as "...ij,jk->...ik". A term has a
// one-byte label for each dimension, and at most one Ellipsis.
type Equation struct {
	Inputs []string
	Output string
}

// Parse reads an equation with one or two inputs and an explicit output.
func Parse(text string) (Equation, error) {
	inputs, output, found := strings.Cut(text, "->")
	e := Equation{Inputs: strings.Split(inputs, ","), Output: output}
	// TensorFlow.js tells Einsum's errors apart by phrases in their messages.
	if !found || strings.Contains(output, "->") {
		return Equation{}, status.Invalidf("the equation %q is malformed. Expecting exactly one arrow", text)
	}
	if len(e.Inputs) > 2 {
		return Equation{}, status.Invalidf("the equation %q has more than 2 input tensors", text)
	}
	for _, term := range append([]string{output}, e.Inputs...) {
		if len(term) > maxTerm {
			return Equation{}, status.Invalidf("a term of %d bytes has more labels than a tensor has dimensions", len(term))
		}
		if strings.ContainsAny(Named(term), ".,") {
			return Equation{}, status.Invalidf("the term %q of equation %q may have only labels and one ellipsis", term, text)
		}
	}
	for _, label := range []byte(Named(output)) {
		if strings.IndexByte(inputs, label) < 0 {
			return Equation{}, status.Invalidf("the output label %q of equation %q is in no input", label, text)
		}
	}
	return e, nil
}

func (e Equation) String() string { return strings.Join(e.Inputs, ",") + "->" + e.Output }

// Named returns a term without its ellipsis.
func Named(term string) string { return strings.Replace(term, Ellipsis, "", 1) }

// Label identifies a dimension: by its byte in the equation or, under
// an ellipsis, by its place from the end of it, counting down from -1.
type Label int

// Broadcasts reports whether the label is under an ellipsis, where a size of one fits any other.
func (l Label) Broadcasts() bool { return l < 0 }

// Labels gives a label to each dimension of inputs of these ranks, and of the output.
func (e Equation) Labels(ranks ...int) (inputs [][]Label, output []Label, err error) {
	if len(ranks) != len(e.Inputs) {
		return nil, nil, status.Invalidf("the equation %q does not fit. Expected %d inputs but got: %d", e, len(e.Inputs), len(ranks))
	}
	widest := 0
	for i, term := range e.Inputs {
		hidden := ranks[i] - len(Named(term))
		if hidden < 0 || hidden > 0 && !strings.Contains(term, Ellipsis) {
			return nil, nil, status.Invalidf("input %d has rank %d, which does not fit the term %q", i, ranks[i], term)
		}
		inputs, widest = append(inputs, expand(term, hidden)), max(widest, hidden)
	}
	if widest > 0 && !strings.Contains(e.Output, Ellipsis) {
		return nil, nil, status.Invalidf("the output of equation %q has no ellipsis for %d broadcast dimensions", e, widest)
	}
	return inputs, expand(e.Output, widest), nil
}

func expand(term string, hidden int) []Label {
	var labels []Label
	for _, label := range []byte(Named(term)) {
		labels = append(labels, Label(label))
	}
	for place := 1; place <= hidden; place++ {
		labels = slices.Insert(labels, strings.Index(term, Ellipsis), Label(-place))
	}
	return labels
}
