package main

// #include "internal.h"
import "C"

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// call is the arguments of one run. Calls are pooled, so that converting them allocates nothing.
type call struct {
	construct.Request
	loans          []loan
	feeds, results []*tensor.Tensor
	outputs        []*C.TF_Tensor
}

var calls = sync.Pool{New: func() any { return new(call) }}

// newCall clears the outputs, and borrows the inputs. End it with free.
func newCall(inputs **C.TF_Tensor, inputCount C.int, outputs **C.TF_Tensor, outputCount C.int) *call {
	c := calls.Get().(*call)
	c.outputs = items(outputs, outputCount)
	clear(c.outputs)
	c.results = resized(c.results, len(c.outputs))
	given := items(inputs, inputCount)
	c.loans, c.feeds = resized(c.loans, len(given)), resized(c.feeds, len(given))
	for i, input := range given {
		c.feeds[i] = c.loans[i].view(input)
	}
	return c
}

func resized[T any](list []T, n int) []T { return slices.Grow(list[:0], n)[:n] }

// refilled is mapped into a slice that is used again.
func refilled[From, To any](list []To, from []From, convert func(From) To) []To {
	list = resized(list, len(from))
	for i := range from {
		list[i] = convert(from[i])
	}
	return list
}

func (c *call) name(feeds, fetches *C.TF_Output, targets *C.const_operation_item, targetCount C.int) {
	c.Feeds = refilled(c.Feeds, items(feeds, C.int(len(c.feeds))), outputOf)
	c.Fetches = refilled(c.Fetches, items(fetches, C.int(len(c.results))), outputOf)
	c.Targets = refilled(c.Targets, items(targets, targetCount), constNodeOf)
}

// deliver gives the caller all of the results, or none.
func (c *call) deliver() {
	err := attempt(func() {
		for i, result := range c.results {
			if slices.Contains(c.results[:i], result) {
				result = result.Lend() // a tensor that is fetched twice gets memory of its own
			}
			c.outputs[i] = exportOwned(result)
		}
	})
	if err != nil {
		for _, made := range c.outputs {
			C.TF_DeleteTensor(made)
		}
		clear(c.outputs)
		check(err)
	}
}

func (c *call) free() {
	clear(c.Feeds)
	clear(c.Fetches)
	clear(c.Targets)
	clear(c.feeds)
	clear(c.results)
	for i := range c.loans {
		c.loans[i].tensor = tensor.Tensor{} // the collector must not meet an address that C has freed
	}
	c.outputs = nil
	calls.Put(c)
}

func runOptionsOf(encoded *C.TF_Buffer) *pb.RunOptions {
	if len(contents(encoded)) == 0 {
		return nil
	}
	return parse[pb.RunOptions](contents(encoded))
}

func (s *graphSession) run(c *call, encodedOptions, metadata *C.TF_Buffer) {
	if metadata != nil && metadata.data != nil {
		failf("the buffer for the run's metadata is not empty")
	}
	options := runOptionsOf(encodedOptions)
	ctx, cancel := s.config.Limit(context.Background(), options)
	defer cancel()
	if report := must(s.RunAndReport(ctx, options, c.Request, c.feeds, c.results)); report != nil && metadata != nil {
		fill(metadata, encode(report))
	}
	c.deliver()
}

//export TF_SessionRun
func TF_SessionRun(p *C.TF_Session, options *C.const_TF_Buffer,
	feeds *C.const_TF_Output, inputs *C.const_tensor_item, inputCount C.int,
	fetches *C.const_TF_Output, outputs **C.TF_Tensor, outputCount C.int,
	targets *C.const_operation_item, targetCount C.int, metadata *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	c := newCall(tensorArray(inputs), inputCount, outputs, outputCount)
	defer c.free()
	c.name(feeds, fetches, targets, targetCount)
	sessions.get(p).run(c, options, metadata)
}

var partialRunCount atomic.Uint64

// startPartialRun returns a handle, which is only text: callers may copy it and delete the original.
func (s *graphSession) startPartialRun(request construct.Request) *C.char {
	handle := fmt.Sprint("partial run ", partialRunCount.Add(1))
	s.partialRuns.Store(handle, must(s.NewPartialRun(request)))
	return C.CString(handle)
}

func (s *graphSession) step(handle *C.char, c *call) {
	found, _ := s.partialRuns.Load(goString(handle))
	run, ok := found.(*construct.PartialRun)
	if !ok {
		failf("the session has no unfinished run with the handle %q", goString(handle))
	}
	ctx, cancel := s.config.Limit(context.Background(), nil)
	defer cancel()
	err := run.Run(ctx, c.Request, c.feeds, c.results)
	if run.Over() {
		s.partialRuns.Delete(goString(handle))
	}
	check(err)
	c.deliver()
}

//export TF_SessionPRunSetup
func TF_SessionPRunSetup(p *C.TF_Session, feeds *C.const_TF_Output, feedCount C.int, fetches *C.const_TF_Output, fetchCount C.int,
	targets *C.const_operation_item, targetCount C.int, handle **C.const_char, s *C.TF_Status) {
	defer guard(s)
	*place(handle) = nil
	*handle = sessions.get(p).startPartialRun(construct.Request{
		Feeds: outputsOf(feeds, feedCount), Fetches: outputsOf(fetches, fetchCount), Targets: nodesOf(targets, targetCount),
	})
}

//export TF_SessionPRun
func TF_SessionPRun(p *C.TF_Session, handle *C.const_char,
	feeds *C.const_TF_Output, inputs *C.const_tensor_item, inputCount C.int,
	fetches *C.const_TF_Output, outputs **C.TF_Tensor, outputCount C.int,
	targets *C.const_operation_item, targetCount C.int, s *C.TF_Status) {
	defer guard(s)
	c := newCall(tensorArray(inputs), inputCount, outputs, outputCount)
	defer c.free()
	c.name(feeds, fetches, targets, targetCount)
	sessions.get(p).step(handle, c)
}

//export TF_DeletePRunHandle
func TF_DeletePRunHandle(handle *C.const_char) { C.free(unsafe.Pointer(handle)) }

// numbered returns output 0 of the operation whose name is a prefix and a number.
func (s *graphSession) numbered(prefix string, id C.int) construct.Output {
	name := fmt.Sprint(prefix, int(id))
	node := s.graph.Node(name)
	if node == nil {
		check(status.Errorf(status.Internal, "the graph has no operation named %q", name))
	}
	return node.Output(0)
}

//export TF_EnqueueNamedTensor
func TF_EnqueueNamedTensor(p *C.TF_Session, id C.int, input *C.TF_Tensor, s *C.TF_Status) {
	defer guard(s)
	session, c := sessions.get(p), newCall(&input, 1, nil, 0)
	defer c.free()
	c.Request = construct.Request{
		Feeds:   []construct.Output{session.numbered("arg_tensor_enqueue_", id)},
		Targets: []*construct.Node{session.numbered("fifo_queue_enqueue_", id).Node},
	}
	session.run(c, nil, nil)
}

//export TF_DequeueNamedTensor
func TF_DequeueNamedTensor(p *C.TF_Session, id C.int, s *C.TF_Status) (output *C.TF_Tensor) {
	defer guard(s)
	session, c := sessions.get(p), newCall(nil, 0, &output, 1)
	defer c.free()
	c.Request = construct.Request{Fetches: []construct.Output{session.numbered("fifo_queue_dequeue_", id)}}
	session.run(c, nil, nil)
	return output
}
