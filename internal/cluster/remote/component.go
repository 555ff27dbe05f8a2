package remote

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// component is this task's part of a function that another has split.
type component struct {
	*eager.Component
	partners []cluster.TaskID // the tasks that it sends to or receives from
}

// register asks for no kernels: a client sends every function to every task, whether or not it will run there.
func (w *worker) register(request *clusterpb.RegisterFunctionOp) (err error) {
	def, library := request.GetFunctionDef(), request.GetLibrary().GetFunction()
	if !request.GetIsComponentFunction() {
		for _, function := range append(slices.Clip(library), def) {
			if err := w.engine.AddFunction(function); err != nil {
				return err
			}
		}
		return nil
	}
	c := new(component)
	if c.Component, err = w.engine.NewComponent(def, library); err != nil {
		return err
	}
	for _, node := range def.GetNodeDef() {
		for _, attr := range []string{"send_device", "recv_device"} {
			if name := node.GetAttr()[attr].GetS(); name != nil {
				if task, err := cluster.ParseTask(string(name)); err == nil && !slices.Contains(c.partners, task) {
					c.partners = append(c.partners, task)
				}
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.components[def.GetSignature().GetName()] = c
	return nil
}

func (w *worker) unregister(name string) error {
	w.mu.Lock()
	_, isComponent := w.components[name]
	delete(w.components, name)
	w.mu.Unlock()
	if isComponent {
		return nil
	}
	return w.engine.RemoveFunction(name)
}

func (w *worker) serveComponent(ctx context.Context, request *clusterpb.RunComponentFunctionRequest) (*clusterpb.RunComponentFunctionResponse, error) {
	operation := request.GetOperation()
	w.mu.Lock()
	c := w.components[operation.GetName()]
	w.mu.Unlock()
	if c == nil {
		return nil, status.Errorf(status.NotFound, "%v has no component function %q", w.self, operation.GetName())
	}
	inputs, err := w.inputs(operation)
	if err != nil {
		return nil, err
	}
	ctx, release := w.bound(ctx)
	defer release()
	results, err := w.runComponent(ctx, operation.FuncStepId, c.Component, inputs)
	if err != nil {
		return nil, w.explain(err)
	}
	w.mu.Lock()
	w.steps[operation.FuncStepId] = c
	w.mu.Unlock()
	if ctx.Err() != nil { // the step's clean-up may have come already
		w.cleanUp(operation.FuncStepId)
		return nil, w.explain(status.FromContext(ctx))
	}
	outputs := make([]*eager.Handle, len(results))
	for i, result := range results {
		outputs[i] = eager.NewHandle(result)
	}
	response := new(clusterpb.RunComponentFunctionResponse)
	response.Shape, response.Tensor, err = w.deliver(operation.Id, request.OutputNum, outputs)
	return response, err
}

func (w *worker) cleanUp(step int64) {
	w.mu.Lock()
	delete(w.steps, step)
	w.mu.Unlock()
	w.endStep(step)
}
