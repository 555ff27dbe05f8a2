package ir

import (
	"fmt"
	"slices"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// Symbols names the sizes that are unknown until a run, such as the batch, and their
// products. With them one plan serves every batch size and still knows which shapes agree.
type Symbols struct {
	terms   []Term
	hints   []int
	symbols map[string]int
}

// Term is a known factor times some unknown sizes.
type Term struct {
	Factor int
	Bases  []int // sorted symbols
}

const firstSymbol = tensor.Unknown - 1

// IsSymbol reports whether a size is a symbol.
func IsSymbol(size int) bool { return size <= firstSymbol }

// Fresh returns a new symbol. hint is its likely size, or zero.
func (s *Symbols) Fresh(hint int) int {
	symbol := firstSymbol - len(s.terms)
	s.terms, s.hints = append(s.terms, Term{1, []int{symbol}}), append(s.hints, hint)
	return symbol
}

// Hint returns the likely value of a size, or zero if there is none.
func (s *Symbols) Hint(size int) int {
	if !IsSymbol(size) {
		return max(size, 0)
	}
	return s.hints[firstSymbol-size]
}

// Product multiplies sizes, unless one is plain Unknown or the factor overflows.
func (s *Symbols) Product(sizes ...int) (Term, bool) {
	product := Term{Factor: 1}
	for _, size := range sizes {
		if IsSymbol(size) {
			term := s.terms[firstSymbol-size]
			size, product.Bases = term.Factor, append(product.Bases, term.Bases...)
		}
		product.Factor = tensor.MulDims(product.Factor, size)
	}
	slices.Sort(product.Bases)
	return product, product.Factor >= 0 && len(product.Bases) <= tensor.MaxRank
}

// Size returns the size or symbol that stands for a term.
func (s *Symbols) Size(term Term) int {
	switch {
	case len(term.Bases) == 0 || term.Factor == 0:
		return term.Factor
	case len(term.Bases) == 1 && term.Factor == 1:
		return term.Bases[0]
	}
	key := fmt.Sprint(term)
	if symbol, found := s.symbols[key]; found {
		return symbol
	}
	hint := term.Factor
	for _, base := range term.Bases {
		hint = tensor.MulDims(hint, s.Hint(base))
	}
	symbol := s.Fresh(max(hint, 0))
	s.terms[firstSymbol-symbol] = term
	if s.symbols == nil {
		s.symbols = map[string]int{}
	}
	s.symbols[key] = symbol
	return symbol
}

// Mul returns the size that stands for a product, or Unknown.
func (s *Symbols) Mul(sizes ...int) int {
	if product, ok := s.Product(sizes...); ok {
		return s.Size(product)
	}
	return tensor.Unknown
}

// Div returns the size that stands for an exact quotient of two products, or Unknown.
func (s *Symbols) Div(dividend, divisor []int) int {
	top, topKnown := s.Product(dividend...)
	bottom, bottomKnown := s.Product(divisor...)
	if !topKnown || !bottomKnown || bottom.Factor == 0 || top.Factor%bottom.Factor != 0 {
		return tensor.Unknown
	}
	for _, base := range bottom.Bases {
		i := slices.Index(top.Bases, base)
		if i < 0 {
			return tensor.Unknown
		}
		top.Bases = slices.Delete(top.Bases, i, i+1)
	}
	return s.Size(Term{top.Factor / bottom.Factor, top.Bases})
}
