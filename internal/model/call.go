package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxCalls bounds how many combinations of inputs and outputs a signature keeps ready.
const maxCalls = 64

// Call is a signature made ready for some of its inputs and outputs. It is safe for concurrent use.
type Call struct {
	// Inputs and Outputs are in the order of Run's arguments, under the names that Bind was given.
	Inputs, Outputs []Port

	signature *Signature
	callable  *session.Callable
	asked     []string         // the outputs as Bind was given them
	defaults  []*tensor.Tensor // fed after the caller's inputs
}

// CallFor returns the call for the keys of inputs and for outputs, binding it on first use.
// Afterwards it allocates nothing.
func CallFor[T any](s *Signature, inputs map[string]T, outputs []string) (*Call, error) {
	if call := findCall(s, inputs, outputs); call != nil {
		return call, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := findCall(s, inputs, outputs); call != nil {
		return call, nil
	}
	names := make([]string, 0, len(inputs))
	for name := range inputs { // not maps.Keys, through which the caller's map would escape to the heap
		names = append(names, name)
	}
	slices.Sort(names)
	call, err := s.Bind(names, slices.Clone(outputs))
	if err != nil {
		return nil, err
	}
	calls := []*Call{call}
	if earlier := s.calls.Load(); earlier != nil {
		calls = append(calls, (*earlier)[:min(len(*earlier), maxCalls-1)]...)
	}
	s.calls.Store(&calls)
	return call, nil
}

func findCall[T any](s *Signature, inputs map[string]T, outputs []string) *Call {
	calls := s.calls.Load()
	if calls == nil {
		return nil
	}
next:
	for _, call := range *calls {
		if len(call.Inputs) != len(inputs) || !slices.Equal(call.asked, outputs) {
			continue
		}
		for i := range call.Inputs {
			if _, given := inputs[call.Inputs[i].Key]; !given {
				continue next
			}
		}
		return call
	}
	return nil
}

// Bind prepares a call with the named inputs and outputs. No outputs means all of them.
func (s *Signature) Bind(inputs, outputs []string) (*Call, error) {
	c := &Call{signature: s, asked: outputs, Outputs: s.Outputs}
	var err error
	if c.Inputs, err = resolveAll(inputs, s.Input); err != nil {
		return nil, err
	}
	if len(outputs) > 0 {
		if c.Outputs, err = resolveAll(outputs, s.Output); err != nil {
			return nil, err
		}
	} else if len(s.Outputs) == 0 && s.Guessed {
		return nil, status.Invalidf("the model has no signature and no likely output: name the tensors to compute, or export it with a signature")
	}
	feeds, err := c.chooseFeeds()
	if err != nil {
		return nil, err
	}
	fetches := tensorsOf(c.Outputs)
	if c.callable, err = s.model.session.Prepare(feeds, fetches, nil); err != nil {
		missing, _ := s.model.session.MissingOps(feeds, fetches, nil)
		return nil, withAdvice(c.explain(err, nil), missing)
	}
	return c, nil
}

func resolveAll(names []string, resolve func(string) (Port, error)) ([]Port, error) {
	ports := make([]Port, len(names))
	for i, name := range names {
		port, err := resolve(name)
		if err != nil {
			return nil, err
		}
		port.Key = name
		ports[i] = port
	}
	return ports, nil
}

func tensorsOf(ports []Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Tensor
	}
	return names
}

// chooseFeeds returns the tensors of the given inputs, then those for which the signature has defaults.
func (c *Call) chooseFeeds() ([]string, error) {
	givenAs := map[graph.Endpoint]string{}
	for _, input := range c.Inputs {
		end := graph.ParseEndpoint(input.Tensor)
		if other, twice := givenAs[end]; twice {
			return nil, status.Invalidf("inputs %q and %q are the same tensor, so give only one of them", other, input.Key)
		}
		givenAs[end] = input.Key
	}
	feeds := tensorsOf(c.Inputs)
	for _, input := range c.omitted() {
		if input.fallback != nil {
			value, err := tensor.FromProto(input.fallback)
			if err != nil {
				return nil, fmt.Errorf("the default of input %q: %w", input.Key, err)
			}
			feeds, c.defaults = append(feeds, input.Tensor), append(c.defaults, value)
		}
	}
	return feeds, nil
}

// omitted returns the signature's inputs that the call is not given.
func (c *Call) omitted() []Port {
	given := map[graph.Endpoint]bool{}
	for _, input := range c.Inputs {
		given[graph.ParseEndpoint(input.Tensor)] = true
	}
	return slices.DeleteFunc(slices.Clone(c.signature.Inputs), func(p Port) bool { return given[graph.ParseEndpoint(p.Tensor)] })
}

// Callable returns what the call runs. Its feeds are the inputs, then any of the signature's defaults.
func (c *Call) Callable() *session.Callable { return c.callable }

// Room returns empty arguments for Run, made in one allocation.
func (c *Call) Room() (feeds, results []*tensor.Tensor) {
	room := make([]*tensor.Tensor, len(c.Inputs)+len(c.Outputs))
	return room[:len(c.Inputs):len(c.Inputs)], room[len(c.Inputs):]
}

// Run checks the feeds, one per input, and fills results, one per output.
func (c *Call) Run(ctx context.Context, feeds, results []*tensor.Tensor) error {
	if len(feeds) != len(c.Inputs) || len(results) != len(c.Outputs) {
		return status.Invalidf("the call has %d inputs and %d outputs, not %d and %d", len(c.Inputs), len(c.Outputs), len(feeds), len(results))
	}
	for i, feed := range feeds {
		if input := &c.Inputs[i]; feed == nil {
			return status.Invalidf("input %q is nil", input.Key)
		} else if feed.DType() != input.DType || !input.required.Admits(feed.Shape()) {
			return status.Invalidf("%s", input.mismatch(feed))
		}
	}
	all := feeds
	if len(c.defaults) > 0 {
		all = slices.Concat(feeds, c.defaults)
	}
	if err := c.callable.Run(ctx, all, results); err != nil {
		return c.explain(err, feeds)
	}
	return nil
}

func (p *Port) mismatch(feed *tensor.Tensor) string {
	if !p.Shape.Ranked {
		return fmt.Sprintf("input %q must be %v, but is %v", p.Key, p.DType, feed.DType())
	}
	return fmt.Sprintf("input %q must be %v %v, but is %v %v", p.Key, p.DType, p.Shape, feed.DType(), feed.Shape())
}

// explain adds to a failure what the caller can do about it. An input may be left out when
// the outputs do not need it, which only compiling shows, so that is judged here and not before.
func (c *Call) explain(err error, feeds []*tensor.Tensor) error {
	failure, coded := errors.AsType[*status.Error](err)
	switch {
	case !coded:
	case failure.Code == status.FailedPrecondition && c.signature.model.tablesErr != nil:
		return fmt.Errorf("%w; running %s had failed: %w", err, tableInitializer, c.signature.model.tablesErr)
	case failure.Code != status.InvalidArgument:
	case graph.IsPlaceholder(failure.Op):
		needed := slices.DeleteFunc(c.omitted(), func(p Port) bool { return p.Optional })
		if slices.ContainsFunc(needed, func(p Port) bool { return c.signature.node(p).GetName() == failure.Node }) {
			return fmt.Errorf("missing input: no value was given for %s: %w", keysOf(needed), err)
		}
	default:
		for i, feed := range feeds {
			if !c.Inputs[i].Shape.Admits(feed.Shape()) {
				return fmt.Errorf("%s: %w", c.Inputs[i].mismatch(feed), err)
			}
		}
	}
	return err
}
