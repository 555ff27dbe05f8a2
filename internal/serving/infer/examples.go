package infer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// The methods of signatures, and the keys that those for tf.Examples must have.
const (
	predictMethod  = "tensorflow/serving/predict"
	classifyMethod = "tensorflow/serving/classify"
	regressMethod  = "tensorflow/serving/regress"

	examplesKey = "inputs"
	classesKey  = "classes"
	scoresKey   = "scores"
	valuesKey   = "outputs"
)

// Classify answers a Classify request.
func (s *Servable) Classify(ctx context.Context, request *servingpb.ExamplesRequest) (*servingpb.ClassificationResponse, error) {
	sig, examples, err := s.prepareExamples(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := s.classify(ctx, sig, examples)
	return &servingpb.ClassificationResponse{ModelSpec: s.Spec(sig.Key), Result: result}, err
}

// Regress answers a Regress request.
func (s *Servable) Regress(ctx context.Context, request *servingpb.ExamplesRequest) (*servingpb.RegressionResponse, error) {
	sig, examples, err := s.prepareExamples(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := s.regress(ctx, sig, examples)
	return &servingpb.RegressionResponse{ModelSpec: s.Spec(sig.Key), Result: result}, err
}

// MultiInference runs several signatures on the same examples.
func (s *Servable) MultiInference(ctx context.Context, request *servingpb.MultiInferenceRequest) (*servingpb.MultiInferenceResponse, error) {
	examples, err := s.serialize(ctx, request.GetInput())
	if err != nil {
		return nil, err
	}
	response, seen := new(servingpb.MultiInferenceResponse), map[*signature]bool{}
	for _, task := range request.GetTasks() {
		sig, err := s.signature(task.ModelSpec.GetSignatureName(), status.InvalidArgument)
		if err != nil {
			return nil, err
		}
		result := &servingpb.MultiInferenceResponse_Result{ModelSpec: s.Spec(sig.Key)}
		switch {
		case task.ModelSpec.GetName() != request.Tasks[0].ModelSpec.GetName():
			err = status.Invalidf("all the tasks of a request must name the same model")
		case seen[sig]:
			err = status.Invalidf("two tasks name signature %q", sig.Key)
		case task.MethodName == classifyMethod:
			result.ClassificationResult, err = s.classify(ctx, sig, examples)
		case task.MethodName == regressMethod:
			result.RegressionResult, err = s.regress(ctx, sig, examples)
		default:
			err = status.Errorf(status.Unimplemented, "a task's method must be %q or %q, not %.100q", classifyMethod, regressMethod, task.MethodName)
		}
		if err != nil {
			return nil, err
		}
		seen[sig], response.Results = true, append(response.Results, result)
	}
	return response, nil
}

func (s *Servable) prepareExamples(ctx context.Context, request *servingpb.ExamplesRequest) (*signature, *tensor.Tensor, error) {
	sig, err := s.signature(request.GetModelSpec().GetSignatureName(), status.InvalidArgument)
	if err != nil {
		return nil, nil, err
	}
	examples, err := s.serialize(ctx, request.GetInput())
	return sig, examples, err
}

// serialize puts the context before each example. Messages in a row merge, so the example's own features prevail.
func (s *Servable) serialize(ctx context.Context, input *servingpb.Input) (*tensor.Tensor, error) {
	list := cmp.Or(input.GetExampleList(), input.GetExampleListWithContext())
	if len(list.GetExamples()) == 0 {
		return nil, status.Invalidf("the request has no examples")
	}
	const headerBytes = 16 // of a string
	room := s.options.MaxInputBytes
	for _, example := range list.Examples {
		if room -= headerBytes + len(list.Context) + len(example); room < 0 {
			return nil, quota.TooLarge("its examples, each with the context,", s.options.MaxInputBytes)
		}
	}
	if err := quota.Of(ctx).Take(s.options.MaxInputBytes - room); err != nil {
		return nil, err
	}
	examples := make([]string, len(list.Examples))
	for i, example := range list.Examples {
		examples[i] = string(list.Context) + string(example)
	}
	if !s.warming {
		s.options.Metrics.Examples(s.Name, len(examples))
	}
	return tensor.Vector(examples...), nil
}

// runExamples computes those of the wanted outputs that the signature has.
func (s *Servable) runExamples(ctx context.Context, api string, sig *signature, examples *tensor.Tensor, wanted ...string) (map[string]*tensor.Tensor, error) {
	if len(sig.Inputs) != 1 || sig.Inputs[0].Key != examplesKey || sig.Inputs[0].DType != tensor.String {
		return nil, status.Invalidf("%s needs a signature whose one input is the strings %q, but %q has inputs %q", api, examplesKey, sig.Key, keys(sig.Inputs))
	}
	var present []string
	for _, key := range wanted {
		if _, found := indexOf(sig.Outputs, key); found {
			present = append(present, key)
		}
	}
	if len(present) == 0 {
		return nil, status.Invalidf("%s needs a signature with an output among %q, but %q has outputs %q", api, wanted, sig.Key, keys(sig.Outputs))
	}
	outputs, results, err := s.run(ctx, api, sig, []*tensor.Tensor{examples}, present)
	if err != nil {
		return nil, err
	}
	byKey := map[string]*tensor.Tensor{}
	for i, output := range outputs {
		const elementBytes = 96 // each becomes a message
		if err := limits.Reserve(results[i].Len()*elementBytes + results[i].TextBytes()); err != nil {
			return nil, fmt.Errorf("output %q: %w", output.Key, err)
		}
		byKey[output.Key] = results[i]
	}
	return byKey, nil
}

func (s *Servable) classify(ctx context.Context, sig *signature, examples *tensor.Tensor) (*servingpb.ClassificationResult, error) {
	results, err := s.runExamples(ctx, "Classify", sig, examples, classesKey, scoresKey)
	if err != nil {
		return nil, err
	}
	labels, scores := results[classesKey], results[scoresKey]
	shape := cmp.Or(labels, scores).Shape()
	for key, dtype := range map[string]tensor.DType{classesKey: tensor.String, scoresKey: tensor.Float32} {
		if t := results[key]; t != nil && (t.DType() != dtype || t.Rank() != 2 || t.Dim(0) != examples.Len() || !t.Shape().Equal(shape)) {
			return nil, status.Invalidf("output %q must be %v [%d,classes], but is %v %v", key, dtype, examples.Len(), t.DType(), t.Shape())
		}
	}
	result := new(servingpb.ClassificationResult)
	for row := range shape[0] {
		classes := make([]*servingpb.ClassificationResult_Class, shape[1])
		for i := range classes {
			classes[i] = new(servingpb.ClassificationResult_Class)
			if labels != nil {
				classes[i].Label = []byte(tensor.Data[string](labels)[row*shape[1]+i])
			}
			if scores != nil {
				classes[i].Score = tensor.Data[float32](scores)[row*shape[1]+i]
			}
		}
		result.Classifications = append(result.Classifications, &servingpb.ClassificationResult_Classes{Classes: classes})
	}
	return result, nil
}

func (s *Servable) regress(ctx context.Context, sig *signature, examples *tensor.Tensor) (*servingpb.RegressionResult, error) {
	results, err := s.runExamples(ctx, "Regress", sig, examples, valuesKey)
	if err != nil {
		return nil, err
	}
	values, count := results[valuesKey], examples.Len()
	if shape := values.Shape(); values.DType() != tensor.Float32 || !shape.Equal(tensor.Shape{count}) && !shape.Equal(tensor.Shape{count, 1}) {
		return nil, status.Invalidf("output %q must be float32 [%d] or [%[2]d,1], but is %v %v", valuesKey, count, values.DType(), shape)
	}
	result := new(servingpb.RegressionResult)
	for _, value := range tensor.Data[float32](values) {
		result.Regressions = append(result.Regressions, &servingpb.RegressionResult_Regression{Value: value})
	}
	return result, nil
}
