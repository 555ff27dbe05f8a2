package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// branches differentiates an If or a Case with another, which takes the same branch.
func (d *derivation) branches() (emit, error) {
	if len(d.sites) == 0 {
		return nil, status.Invalidf("there must be at least one branch")
	}
	count, args := len(d.sites), where(d.wanted, isTrue)
	forwards, builders, gradients := make([]*Body, count), make([]*Builder, count), make([][]grad.Gradient, count)
	flowing := make([]bool, len(args))
	var outputs []int
	for k, s := range d.sites {
		var err error
		if forwards[k], err = d.forward(s, d.args); err != nil {
			return nil, err
		}
		var seeds []fact
		outputs, seeds = d.seeds()
		if builders[k], gradients[k], err = backprop(forwards[k], outputs, seeds, args); err != nil {
			return nil, err
		}
		for _, i := range where(gradients[k], flows) {
			flowing[i] = true
		}
	}
	kept := where(flowing, isTrue)
	if args = pick(args, kept); len(args) == 0 {
		return func() []grad.Gradient { return nil }, nil
	}
	backwards := make([]traced, count)
	for k, b := range builders {
		var err error
		if backwards[k], err = denseResults(b, pick(gradients[k], kept), pick(forwards[k].params, args)); err != nil {
			return nil, err
		}
	}
	captures := allCaptures(backwards...)
	sources, known, err := saveInBranches(forwards, captures)
	if err != nil {
		return nil, err
	}
	return func() []grad.Gradient {
		results := applyBranches(d.b, d.kind, d.inputs[0], backwards, captures, append(d.denseUpstream(outputs), d.fetch(sources)...))
		return d.scatter(args, results)
	}, d.extend(forwards, nil, known)
}

// denseResults ends the body of a gradient with one tensor for each of params.
func denseResults(b *Builder, gradients []grad.Gradient, params []Output) (t traced, err error) {
	dense := make([]grad.Value, len(params))
	for i, param := range params {
		dense[i] = denseOrZeros(b, gradients[i], param)
	}
	if t.Body = b.Graph.body; b.err != nil {
		return t, b.err
	}
	t.results, err = t.captureAll(dense)
	return t, err
}

// scatter returns a gradient per argument, given those of some.
func (d *derivation) scatter(args []int, results []grad.Value) []grad.Gradient {
	gradients := make([]grad.Gradient, len(d.args))
	for i, arg := range args {
		gradients[arg].Values = nth(results, i)
	}
	return gradients
}

// saveInBranches makes each branch return the captures that are its own, and fillers for those of
// the others. It returns the captures' sources, and what is known of the new results.
func saveInBranches(forwards []*Body, captures []grad.Value) (sources []source, known []fact, err error) {
	for _, v := range captures {
		o, _ := v.(Output)
		owner := forwards[max(slices.IndexFunc(forwards, func(b *Body) bool { return o.Node != nil && o.Node.graph == b.Graph }), 0)]
		before := len(owner.results)
		if sources = append(sources, owner.sourceOf(v)); len(owner.results) == before {
			continue
		}
		either := outline(v)
		for _, other := range forwards {
			if other != owner {
				filler, err := other.filler(v)
				if err != nil {
					return nil, nil, err
				}
				other.results, either.Shape = append(other.results, filler), either.Shape.Union(filler.Shape())
			}
		}
		known = append(known, either)
	}
	return sources, known, nil
}

// filler adds the cheapest value of v's type and rank.
func (b *Body) filler(v grad.Value) (Output, error) {
	spec := Spec{Op: "Const", Name: "filler", Unique: true}
	switch dtype := v.DType().Base(); dtype {
	case tensor.Variant:
		spec.Op = "OptionalNone"
	case tensor.Resource:
		spec.Op, spec.Attrs = "VarHandleOp", opdef.Values{"dtype": tensor.Float32, "shape": tensor.Ranked(), "shared_name": "unused_filler"}
	default:
		spec.Attrs = opdef.Values{"dtype": dtype, "value": tensor.Zeros(dtype, make(tensor.Shape, len(v.Shape().Dims)))}
	}
	n, err := b.Add(spec)
	return Output{n, 0}, err
}
