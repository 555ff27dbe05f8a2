package parallel

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
)

// Diagonal is the attribute that lets PackOp's inputs be parallel: component i is then that of input i.
const Diagonal = "is_packed"

var gradients sync.Once

// RegisterGradients makes packing and unpacking each other's gradients, unless a user has given them others.
func RegisterGradients() {
	gradients.Do(func() {
		_ = grad.Register(PackOp, packGradient)
		_ = grad.Register(UnpackOp, unpackGradient)
	})
}

func packGradient(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
	result := make([]grad.Gradient, len(op.Inputs))
	whole := upstream[0].Dense(b)
	if whole == nil {
		return result
	}
	if h, ok := whole.(*eager.Handle); ok && h.Device().Custom() == nil { // it stands for every component
		for i := range result {
			result[i].Values = whole
		}
	} else if parts := b.Apply(UnpackOp, opdef.Values{"num_replicas": len(result)}, whole); parts != nil {
		for i := range result {
			result[i].Values = parts.Outputs[i]
		}
	}
	return result
}

// unpackGradient packs. A builder names no device, so each part gets there in the company of a value that is on it.
func unpackGradient(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
	rank := b.Apply("Rank", nil, op.Inputs[0])
	if rank == nil {
		return nil
	}
	parts := make([]grad.Value, len(upstream))
	for i, g := range upstream {
		part := g.Dense(b)
		if g.None() {
			part = grad.Zeros(b, op.Outputs[i])
		}
		if b.Err() != nil {
			return nil
		}
		placed := b.Apply("IdentityN", nil, part, rank.Outputs[0])
		if placed == nil {
			return nil
		}
		parts[i] = placed.Outputs[0]
	}
	packed := b.Apply(PackOp, opdef.Values{Diagonal: true}, parts...)
	if packed == nil {
		return nil
	}
	return []grad.Gradient{{Values: packed.Outputs[0]}}
}
