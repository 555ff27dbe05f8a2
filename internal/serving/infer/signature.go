package infer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxPartialCalls bounds the plans that clients can make a signature keep, by choosing among its inputs and outputs.
const maxPartialCalls = 32

// signature is a model's signature with its calls. Clients reach only its keys, never the graph's other tensors.
type signature struct {
	*model.Signature
	whole *model.Call // with every input and output
	err   error       // why there is no such call

	mu      sync.Mutex
	partial map[string]*model.Call
}

func newSignature(declared *model.Signature) *signature {
	sig := &signature{Signature: declared, partial: map[string]*model.Call{}}
	sig.whole, sig.err = sig.bind(keys(sig.Inputs), nil)
	return sig
}

func keys(ports []model.Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Key
	}
	return names
}

func indexOf(ports []model.Port, key string) (index int, found bool) {
	return slices.BinarySearchFunc(ports, key, func(p model.Port, key string) int { return strings.Compare(p.Key, key) })
}

func (sig *signature) bind(inputs, outputs []string) (*model.Call, error) {
	call, err := sig.Bind(inputs, outputs)
	if err != nil {
		return nil, fmt.Errorf("signature %q: %w", sig.Key, err)
	}
	call.AllowAnyBatch()
	return call, nil
}

// call returns the call for the feeds that are not nil, and for the named outputs, or all if none is named.
func (sig *signature) call(feeds []*tensor.Tensor, outputs []string) (*model.Call, error) {
	if len(outputs) == 0 && !slices.Contains(feeds, nil) {
		return sig.whole, sig.err
	}
	var inputs, missing []string
	for i, input := range sig.Inputs {
		if feeds[i] != nil {
			inputs = append(inputs, input.Key)
		} else if !input.Optional {
			missing = append(missing, input.Key)
		}
	}
	if len(missing) > 0 {
		return nil, status.Invalidf("the request lacks inputs %q of signature %q", missing, sig.Key)
	}
	outputs = slices.Sorted(slices.Values(outputs))
	for i, key := range outputs {
		if _, found := indexOf(sig.Outputs, key); !found {
			return nil, status.Invalidf("signature %q has no output %.100q; its outputs are %q", sig.Key, key, keys(sig.Outputs))
		} else if i > 0 && key == outputs[i-1] {
			return nil, status.Invalidf("output %q is asked for twice", key)
		}
	}
	if len(outputs) == len(sig.Outputs) && len(inputs) == len(sig.Inputs) {
		return sig.whole, sig.err
	}
	return sig.partialCall(inputs, outputs)
}

func (sig *signature) partialCall(inputs, outputs []string) (*model.Call, error) {
	key := fmt.Sprintf("%q%q", inputs, outputs)
	sig.mu.Lock()
	defer sig.mu.Unlock()
	if call := sig.partial[key]; call != nil {
		return call, nil
	}
	call, err := sig.bind(inputs, outputs)
	if err != nil {
		return nil, err
	}
	for other := range sig.partial {
		if len(sig.partial) >= maxPartialCalls {
			delete(sig.partial, other)
		}
	}
	sig.partial[key] = call
	return call, nil
}

// describe makes a definition for a signature that was guessed.
func (sig *signature) describe() *pb.SignatureDef {
	infos := func(ports []model.Port) map[string]*pb.TensorInfo {
		byKey := map[string]*pb.TensorInfo{}
		for _, p := range ports {
			byKey[p.Key] = &pb.TensorInfo{Encoding: &pb.TensorInfo_Name{Name: p.Tensor}, Dtype: pb.DataType(p.DType), TensorShape: p.Shape.Proto()}
		}
		return byKey
	}
	return &pb.SignatureDef{Inputs: infos(sig.Inputs), Outputs: infos(sig.Outputs), MethodName: predictMethod}
}

// signature finds a signature by its key. TensorFlow Serving's code for a missing one depends on the request.
func (s *Servable) signature(key string, ifMissing status.Code) (*signature, error) {
	const longest = 1000 // of a key that an error repeats
	if sig := s.signatures[key]; sig != nil && key != "" {
		return sig, nil
	}
	found, err := s.model.Signature(key[:min(len(key), longest)])
	if err != nil {
		return nil, status.Errorf(ifMissing, "%s", err.Error())
	}
	return s.signatures[found.Key], nil
}

// Inputs returns the inputs of a signature, sorted by key.
func (s *Servable) Inputs(signature string) ([]model.Port, error) {
	sig, err := s.signature(signature, status.InvalidArgument)
	if err != nil {
		return nil, err
	}
	return sig.Inputs, nil
}

// run computes outputs from a feed, or nil, for each of the signature's inputs. The api labels the metrics.
func (s *Servable) run(ctx context.Context, api string, sig *signature, feeds []*tensor.Tensor, outputs []string) ([]model.Port, []*tensor.Tensor, error) {
	call, err := sig.call(feeds, outputs)
	if err != nil {
		return nil, nil, err
	}
	feeds = slices.DeleteFunc(feeds, func(feed *tensor.Tensor) bool { return feed == nil })
	results := make([]*tensor.Tensor, len(call.Outputs))
	if s.warming {
		return call.Outputs, results, call.Run(ctx, feeds, results)
	}
	start := time.Now()
	if err := s.queue.Run(ctx, call, feeds, results); err != nil {
		return nil, nil, err
	}
	s.options.Metrics.Run(s.Name, api, time.Since(start))
	return call.Outputs, results, nil
}
