package grad_test

import (
	"context"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// symbolic builds p and its gradients in a graph, and runs them in a session. Unless all is
// hidden, the inputs whose types have no gradients are constants.
func symbolic(p problem, v veil) (tensors, error) {
	g := construct.NewGraph()
	b := g.Builder()
	var request construct.Request
	var feeds tensors
	var arguments values
	for i, t := range p.arguments() {
		if v != hideAll && !grad.Differentiable(t.DType()) {
			arguments = append(arguments, b.Const(t))
			continue
		}
		arguments = append(arguments, apply(b, "Placeholder", attrs{"dtype": t.DType(), "shape": v.cover(t.Shape())})...)
		request.Feeds, feeds = append(request.Feeds, arguments[i].(construct.Output)), append(feeds, t)
	}
	inputs := arguments[:len(p.inputs)]
	outputs := p.run(b, inputs)
	if b.Err() != nil {
		return nil, b.Err()
	}
	var err error
	request.Fetches, err = g.AddGradients("",
		asOutputs(pick(outputs, p.isWeighted)), asOutputs(pick(inputs, p.isWanted)), asOutputs(arguments[len(inputs):]))
	if err != nil {
		return nil, err
	}
	s, err := construct.NewSession(g, session.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	results := make([]*tensor.Tensor, len(request.Fetches))
	return results, s.Run(context.Background(), request, feeds, results)
}

func asOutputs(list values) (outputs []construct.Output) {
	for _, v := range list {
		outputs = append(outputs, v.(construct.Output))
	}
	return outputs
}
