package main

// #include "internal.h"
import "C"

import (
	"unsafe"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// A TF_DeprecatedSession is a TF_Session whose graph nobody else has.
func modern(p *C.TF_DeprecatedSession) *C.TF_Session { return (*C.TF_Session)(unsafe.Pointer(p)) }

//export TF_NewDeprecatedSession
func TF_NewDeprecatedSession(options *C.const_TF_SessionOptions, s *C.TF_Status) *C.TF_DeprecatedSession {
	g := TF_NewGraph()
	defer TF_DeleteGraph(g)
	return (*C.TF_DeprecatedSession)(unsafe.Pointer(TF_NewSession(g, options, s)))
}

//export TF_CloseDeprecatedSession
func TF_CloseDeprecatedSession(p *C.TF_DeprecatedSession, s *C.TF_Status) {
	TF_CloseSession(modern(p), s)
}

//export TF_DeleteDeprecatedSession
func TF_DeleteDeprecatedSession(p *C.TF_DeprecatedSession, s *C.TF_Status) {
	TF_DeleteSession(modern(p), s)
}

//export TF_DeprecatedSessionListDevices
func TF_DeprecatedSessionListDevices(p *C.TF_DeprecatedSession, s *C.TF_Status) *C.TF_DeviceList {
	return TF_SessionListDevices(modern(p), s)
}

//export TF_ExtendGraph
func TF_ExtendGraph(p *C.TF_DeprecatedSession, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	check(sessions.get(modern(p)).graph.Extend(parse[pb.GraphDef](bytesAt(encoded, size))))
}

// request finds tensors and operations by name.
func (g *graph) request(feeds, fetches, targets []string) construct.Request {
	if len(g.Nodes()) == 0 {
		check(status.Errorf(status.FailedPrecondition, "the session has no graph yet: call TF_ExtendGraph"))
	}
	output := func(name string) construct.Output { return must(g.Output(name)) }
	return construct.Request{
		Feeds: mapped(feeds, output), Fetches: mapped(fetches, output),
		Targets: mapped(targets, func(name string) *construct.Node {
			node := g.Node(name)
			if node == nil {
				check(status.Errorf(status.NotFound, "the graph has no operation named %q", name))
			}
			return node
		}),
	}
}

//export TF_Run
func TF_Run(p *C.TF_DeprecatedSession, options *C.const_TF_Buffer,
	feeds **C.const_char, inputs **C.TF_Tensor, inputCount C.int,
	fetches **C.const_char, outputs **C.TF_Tensor, outputCount C.int,
	targets **C.const_char, targetCount C.int, metadata *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	c := newCall(inputs, inputCount, outputs, outputCount)
	defer c.free()
	session := sessions.get(modern(p))
	c.Request = session.graph.request(goStrings(feeds, inputCount), goStrings(fetches, outputCount), goStrings(targets, targetCount))
	session.run(c, options, metadata)
}

//export TF_PRunSetup
func TF_PRunSetup(p *C.TF_DeprecatedSession, feeds **C.const_char, feedCount C.int, fetches **C.const_char, fetchCount C.int,
	targets **C.const_char, targetCount C.int, handle **C.const_char, s *C.TF_Status) {
	defer guard(s)
	*place(handle) = nil
	session := sessions.get(modern(p))
	*handle = session.startPartialRun(session.graph.request(goStrings(feeds, feedCount), goStrings(fetches, fetchCount), goStrings(targets, targetCount)))
}

//export TF_PRun
func TF_PRun(p *C.TF_DeprecatedSession, handle *C.const_char,
	feeds **C.const_char, inputs **C.TF_Tensor, inputCount C.int,
	fetches **C.const_char, outputs **C.TF_Tensor, outputCount C.int,
	targets **C.const_char, targetCount C.int, s *C.TF_Status) {
	defer guard(s)
	c := newCall(inputs, inputCount, outputs, outputCount)
	defer c.free()
	session := sessions.get(modern(p))
	c.Request = session.graph.request(goStrings(feeds, inputCount), goStrings(fetches, outputCount), goStrings(targets, targetCount))
	session.step(handle, c)
}
