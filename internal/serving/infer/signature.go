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

// maxOtherCalls bounds the plans that clients can make a signature keep, by choosing among its inputs and outputs.
const maxOtherCalls = 32

// signature is a model's signature with its calls. Clients reach only its keys, never the graph's other tensors.
type signature struct {
	*model.Signature
	whole *model.Call // with every input and output; of several keys for one tensor it has the first
	err   error       // why there is no such call

	mu     sync.Mutex
	others map[string]*model.Call
}

func newSignature(declared *model.Signature) *signature {
	sig := &signature{Signature: declared, others: map[string]*model.Call{}}
	var distinct []model.Port
	for _, input := range sig.Inputs {
		if !hasTensor(distinct, input) {
			distinct = append(distinct, input)
		}
	}
	sig.whole, sig.err = sig.bind(keys(distinct), nil)
	return sig
}

func hasTensor(ports []model.Port, port model.Port) bool {
	return slices.ContainsFunc(ports, func(other model.Port) bool { return other.Tensor == port.Tensor })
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
	call.AllowAnyShape()
	return call, nil
}

// call returns the call for the feeds that are not nil, and for the named outputs, or all if none is named.
//
// TensorFlow Serving runs feeds that do not have the signature's shapes, and clients rely on that.
// They get a call of their own, since a plan that has met them is more general and slower for good.
func (sig *signature) call(feeds []*tensor.Tensor, outputs []string) (*model.Call, error) {
	outputs, err := sig.sortOutputs(outputs)
	if err != nil {
		return nil, err
	}
	misshapen := false
	for i, feed := range feeds {
		misshapen = misshapen || feed != nil && !sig.Inputs[i].Shape.Admits(feed.Shape())
	}
	usual := sig.err == nil && !misshapen && len(feeds) == len(sig.whole.Inputs) && !slices.Contains(feeds, nil)
	if usual && (len(outputs) == 0 || len(outputs) == len(sig.Outputs)) {
		return sig.whole, nil
	}
	var given, missing []model.Port
	for i, input := range sig.Inputs {
		if feeds[i] != nil {
			given = append(given, input)
		} else if !input.Optional && len(outputs) == 0 { // otherwise the run shows which are needed
			missing = append(missing, input)
		}
	}
	if missing = slices.DeleteFunc(missing, func(p model.Port) bool { return hasTensor(given, p) }); len(missing) > 0 {
		return nil, status.Invalidf("the request lacks inputs %q of signature %q", keys(missing), sig.Key)
	}
	return sig.otherCall(keys(given), outputs, misshapen)
}

func (sig *signature) sortOutputs(outputs []string) ([]string, error) {
	outputs = slices.Clone(outputs)
	slices.Sort(outputs)
	for i, key := range outputs {
		if _, found := indexOf(sig.Outputs, key); !found {
			return nil, status.Invalidf("signature %q has no output %.100q; its outputs are %q", sig.Key, key, keys(sig.Outputs))
		} else if i > 0 && key == outputs[i-1] {
			return nil, status.Invalidf("output %q is asked for twice", key)
		}
	}
	return outputs, nil
}

func (sig *signature) otherCall(inputs, outputs []string, misshapen bool) (*model.Call, error) {
	key := fmt.Sprintf("%q%q%t", inputs, outputs, misshapen)
	sig.mu.Lock()
	defer sig.mu.Unlock()
	if call := sig.others[key]; call != nil {
		return call, nil
	}
	call, err := sig.bind(inputs, outputs)
	if err != nil {
		return nil, err
	}
	for other := range sig.others {
		if len(sig.others) >= maxOtherCalls {
			delete(sig.others, other)
		}
	}
	sig.others[key] = call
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
