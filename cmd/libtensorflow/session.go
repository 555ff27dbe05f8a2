package main

// #include "internal.h"
import "C"

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/vfs"
)

type sessionOptions struct {
	target string
	config *pb.ConfigProto
}

// graphSession is a TF_Session. It keeps its graph alive.
type graphSession struct {
	*construct.Session
	graph       *graph
	config      construct.Config
	partialRuns sync.Map // from the text of a handle to its *construct.PartialRun
}

var (
	sessionOptionSets table[*C.TF_SessionOptions, sessionOptions]
	sessions          table[*C.TF_Session, graphSession]
)

//export TF_NewSessionOptions
func TF_NewSessionOptions() *C.TF_SessionOptions {
	defer guard(nil)
	return sessionOptionSets.add(new(sessionOptions))
}

//export TF_DeleteSessionOptions
func TF_DeleteSessionOptions(options *C.TF_SessionOptions) {
	defer guard(nil)
	sessionOptionSets.remove(options)
}

//export TF_SetTarget
func TF_SetTarget(options *C.TF_SessionOptions, target *C.const_char) {
	defer guard(nil)
	sessionOptionSets.get(options).target = goString(target)
}

//export TF_SetConfig
func TF_SetConfig(options *C.TF_SessionOptions, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	sessionOptionSets.get(options).config = parse[pb.ConfigProto](bytesAt(encoded, size))
}

//export TF_CreateConfig
func TF_CreateConfig(xla, allowGrowth C.uchar, cpus C.uint) *C.TF_Buffer {
	defer guard(nil)
	jit := pb.OptimizerOptions_OFF
	if xla != 0 {
		jit = pb.OptimizerOptions_ON_1
	}
	return newBuffer(encode(&pb.ConfigProto{
		DeviceCount: map[string]int32{"CPU": int32(cpus)}, InterOpParallelismThreads: 1,
		GpuOptions:   &pb.GPUOptions{AllowGrowth: allowGrowth != 0},
		GraphOptions: &pb.GraphOptions{OptimizerOptions: &pb.OptimizerOptions{GlobalJitLevel: jit}},
	}))
}

//export TF_CreateRunOptions
func TF_CreateRunOptions(trace C.uchar) *C.TF_Buffer {
	defer guard(nil)
	options := new(pb.RunOptions)
	if trace != 0 {
		options.TraceLevel = pb.RunOptions_FULL_TRACE
	}
	return newBuffer(encode(options))
}

func configOf(p *C.TF_SessionOptions) construct.Config {
	options := sessionOptionSets.get(p)
	return must(construct.NewConfig(options.target, options.config))
}

func addSession(inner *construct.Session, g *graph, config construct.Config) *C.TF_Session {
	g.users.Add(1)
	return sessions.add(&graphSession{Session: inner, graph: g, config: config})
}

//export TF_NewSession
func TF_NewSession(p *C.TF_Graph, options *C.const_TF_SessionOptions, s *C.TF_Status) *C.TF_Session {
	defer guard(s)
	g, config := graphs.get(p), configOf(options)
	return addSession(must(config.NewSession(g.Graph, newEnv())), g, config)
}

//export TF_LoadSessionFromSavedModel
func TF_LoadSessionFromSavedModel(options *C.const_TF_SessionOptions, runOptions *C.const_TF_Buffer, dir *C.const_char,
	tags *C.const_string, tagCount C.int, p *C.TF_Graph, metaGraph *C.TF_Buffer, s *C.TF_Status) *C.TF_Session {
	defer guard(s)
	g, config := graphs.get(p), configOf(options)
	if len(g.Nodes()) > 0 {
		failf("a SavedModel must be loaded into an empty graph")
	}
	ctx, cancel := config.Limit(context.Background(), runOptionsOf(runOptions))
	defer cancel()
	inner, meta, err := config.LoadSavedModel(ctx, g.Graph, newEnv(), goString(dir), goStrings(tags, tagCount))
	check(err)
	if metaGraph != nil {
		if err := attempt(func() { fill(metaGraph, must(savedmodel.Encoded(vfs.System{}, goString(dir), meta))) }); err != nil {
			_ = inner.Close() // the first error says more
			check(err)
		}
	}
	return addSession(inner, g, config)
}

//export TF_ExtendSession
func TF_ExtendSession(p *C.TF_Session, s *C.TF_Status) {
	defer guard(s)
	session := sessions.get(p)
	ctx, cancel := session.config.Limit(context.Background(), nil)
	defer cancel()
	check(session.Extend(ctx))
}

//export TF_CloseSession
func TF_CloseSession(p *C.TF_Session, s *C.TF_Status) {
	defer guard(s)
	check(sessions.get(p).Close())
}

//export TF_DeleteSession
func TF_DeleteSession(p *C.TF_Session, s *C.TF_Status) {
	defer guard(s)
	if gone := sessions.remove(p); gone != nil {
		defer gone.graph.release()
		check(gone.Close())
	}
}

//export TF_Reset
func TF_Reset(options *C.const_TF_SessionOptions, containers **C.const_char, count C.int, s *C.TF_Status) {
	defer guard(s)
	if config := configOf(options); config.Remote() {
		ctx, cancel := config.Limit(context.Background(), nil)
		defer cancel()
		check(config.Reset(ctx, goStrings(containers, count)))
		return
	}
	// No local session shares a container, and all are closed, so it does not matter which are named.
	local := slices.DeleteFunc(sessions.all(), func(session *graphSession) bool { return session.config.Remote() })
	check(errors.Join(mapped(local, (*graphSession).Close)...))
}

//export TF_SessionListDevices
func TF_SessionListDevices(p *C.TF_Session, s *C.TF_Status) *C.TF_DeviceList {
	defer guard(s)
	session := sessions.get(p)
	ctx, cancel := session.config.Limit(context.Background(), nil)
	defer cancel()
	devices := must(session.config.ListDevices(ctx, session.Session))
	list := C.rn_new_device_list()
	for _, device := range devices {
		C.rn_add_device(list, temporary(device.Name), temporary(device.Type), C.int64_t(device.Memory), C.uint64_t(device.Incarnation))
	}
	return list
}
