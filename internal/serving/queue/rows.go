package queue

import "github.com/runnel-ml/runnel/internal/tensor"

func hasRows(t *tensor.Tensor, rows int) bool { return t.Rank() > 0 && t.Dim(0) == rows }

// concatenate returns so many rows: those of the pieces, and then copies of the first, which the model is known to take.
func concatenate(pieces []*tensor.Tensor, rows int) (*tensor.Tensor, error) {
	shape := pieces[0].Shape().Clone()
	shape[0] = rows
	whole, err := tensor.New(pieces[0].DType(), shape)
	if err != nil {
		return nil, err
	}
	filled := 0
	for _, piece := range pieces {
		tensor.Copy(whole, filled, piece, 0, piece.Len())
		filled += piece.Len()
	}
	for row := shape[1:].Len(); filled < whole.Len(); filled += row {
		tensor.Copy(whole, filled, pieces[0], 0, row)
	}
	return whole, nil
}

// rowsOf returns views of the same rows of each tensor.
func rowsOf(tensors []*tensor.Tensor, first, count int) []*tensor.Tensor {
	views := make([]*tensor.Tensor, len(tensors))
	for i, t := range tensors {
		shape := t.Shape().Clone()
		shape[0] = count
		views[i] = t.Part(first*shape[1:].Len(), shape...)
	}
	return views
}
