package array

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The hypothesis and the truth are sparse tensors: indices, values and shape, from these inputs on.
const hypothesisInput, truthInput = 0, 3

func editDistanceShape(s *kernel.Shapes) {
	needComparable(s)
	rank := tensor.Unknown
	for _, first := range []int{hypothesisInput, truthInput} {
		indices := s.Want(first, s.Rank(first+1, 1)[0], s.Rank(first+2, 1)[0])
		rank = s.Merge("the ranks of the hypothesis and the truth", rank, indices[1])
	}
	if rank == 0 || rank == 1 {
		s.Fail("the sequences must have rank 2 or more, but have rank %d", rank)
	}
	hypothesis, hypothesisKnown := s.AsShape(hypothesisInput + 2)
	truth, truthKnown := s.AsShape(truthInput + 2)
	if s.Failed() || !hypothesisKnown || !truthKnown || len(truth) != rank || len(hypothesis) != rank {
		return
	}
	dims := tensor.UnknownDims(rank - 1)
	for i := range dims {
		if min(hypothesis[i], truth[i]) >= 0 {
			dims[i] = max(hypothesis[i], truth[i])
		}
	}
	s.Set(0, dims...)
}

// sequences groups a sparse input's symbols by their place in the output.
func sequences(c *kernel.Context, first int, symbols []int) (map[int][]int, error) {
	dims, indices := c.OutShape(0), c.Ints(first)
	groups := map[int][]int{}
	for i, symbol := range symbols {
		place, err := layout.RowsNd(indices[i*(len(dims)+1):], 1, dims, false)
		if err != nil {
			return nil, status.Errorf(status.Internal, "a sequence lies outside the result: %w", err)
		}
		groups[place[0]] = append(groups[place[0]], symbol)
	}
	return groups, nil
}

func editDistance(c *kernel.Context) error {
	symbols, count := identify(c.In(hypothesisInput+1), c.In(truthInput+1)), c.In(hypothesisInput+1).Len()
	hypotheses, err := sequences(c, hypothesisInput, symbols[:count])
	if err != nil {
		return err
	}
	truths, err := sequences(c, truthInput, symbols[count:])
	if err != nil {
		return err
	}
	out, normalize := kernel.Out[float32](c, 0), c.Attr.Bool("normalize")
	for i := range out {
		distance, err := levenshtein(c, hypotheses[i], truths[i])
		if err != nil {
			return err
		}
		if out[i] = float32(distance); normalize && distance > 0 {
			out[i] /= float32(len(truths[i]))
		}
	}
	return nil
}

func levenshtein(c *kernel.Context, a, b []int) (int, error) {
	costs := make([]int, len(b)+1) // of turning the part of a seen so far into each prefix of b
	for j := range costs {
		costs[j] = j
	}
	for i, x := range a {
		if err := c.Interrupted(); err != nil {
			return 0, err
		}
		diagonal := i
		costs[0] = i + 1
		for j, y := range b {
			if x != y {
				diagonal++
			}
			diagonal, costs[j+1] = costs[j+1], min(diagonal, costs[j]+1, costs[j+1]+1)
		}
	}
	return costs[len(b)], nil
}
