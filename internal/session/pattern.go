package session

import (
	"github.com/runnel-ml/runnel/internal/compile"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// pattern is the feed shapes that a plan serves. Sizes that share a symbol must be equal.
//
// It starts with the batch free and all else as first seen, and frees a size once
// it has varied. So a new batch size needs no compiling, and a model whose images or
// sequences vary is compiled once more for each size that does, not for each value.
type pattern struct {
	shapes []tensor.Partial
	firsts []position // by symbol: where it first occurs
}

type position struct{ feed, axis int }

// pair is a size of an older pattern and the size seen in its place.
type pair struct{ old, seen int }

func symbol(index int) int { return tensor.Unknown - 1 - index }

// freer hands out one symbol for each pair.
type freer struct {
	pattern
	symbols map[pair]int
}

func (f *freer) free(key pair, at position) int {
	if _, found := f.symbols[key]; !found {
		f.symbols[key], f.firsts = symbol(len(f.firsts)), append(f.firsts, at)
	}
	return f.symbols[key]
}

func firstPattern(feeds []*tensor.Tensor, declared []tensor.Partial) pattern {
	f := freer{symbols: map[pair]int{}}
	for i, feed := range feeds {
		dims := feed.Shape().Clone()
		if stated := declared[i].Dims; len(dims) > 0 && (len(stated) == 0 || stated[0] < 0) {
			dims[0] = f.free(pair{seen: dims[0]}, position{i, 0})
		}
		f.shapes = append(f.shapes, tensor.Ranked(dims...))
	}
	return f.pattern
}

// widen returns the narrowest pattern that matches both feeds and all that p matches.
func (p pattern) widen(feeds []*tensor.Tensor) pattern {
	f := freer{symbols: map[pair]int{}}
	for i, old := range p.shapes {
		if !old.Ranked || len(old.Dims) != feeds[i].Rank() {
			f.shapes = append(f.shapes, tensor.Partial{})
			continue
		}
		dims := old.Dims.Clone()
		for axis, seen := range feeds[i].Shape() {
			if dims[axis] != seen {
				dims[axis] = f.free(pair{dims[axis], seen}, position{i, axis})
			}
		}
		f.shapes = append(f.shapes, tensor.Ranked(dims...))
	}
	return f.pattern
}

func (p pattern) matches(feeds []*tensor.Tensor) bool {
	for i, shape := range p.shapes {
		if shape.Ranked && len(shape.Dims) != feeds[i].Rank() {
			return false
		}
		for axis, want := range shape.Dims {
			if want < 0 {
				first := p.firsts[symbol(want)] // symbol is its own inverse
				want = feeds[first.feed].Dim(first.axis)
			}
			if feeds[i].Dim(axis) != want {
				return false
			}
		}
	}
	return true
}

func (p pattern) assumptions(samples []*tensor.Tensor) []compile.Feed {
	feeds := make([]compile.Feed, len(samples))
	for i, sample := range samples {
		feeds[i] = compile.Feed{Shape: p.shapes[i], Sample: sample.Shape()}
	}
	return feeds
}
