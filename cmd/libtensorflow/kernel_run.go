package main

// #include "kernel.h"
import "C"

import (
	"cmp"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/construct"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/userop"
)

// defaultContainer is what TensorFlow calls the container of a resource that names none.
const defaultContainer = "localhost"

// sessionOf returns the session that is running a node, or nil if an eager context or a server is.
// The engine's kernels have no use for that, so it is looked for only when a plugin asks.
func sessionOf(c *kernel.Context) *graphSession {
	for _, session := range sessions.all() {
		if c.Resources != nil && session.Env().Resources == c.Resources {
			return session
		}
	}
	return nil
}

// nodeDefOf returns a node as its graph has it. Any other has inputs named after the op's arguments.
func nodeDefOf(c *kernel.Context) *pb.NodeDef {
	if session := sessionOf(c); session != nil {
		if n := session.graph.Node(c.Name); n != nil && n.Op() == c.Def.Name {
			return n.Def()
		}
	}
	def := &pb.NodeDef{Name: c.Name, Op: c.Def.Name, Input: c.InputArgs(), Attr: map[string]*pb.AttrValue{}}
	for _, attr := range c.Def.Attr {
		def.Attr[attr.Name] = c.Attr.Value(attr.Name)
	}
	maps.Copy(def.Attr, c.Attr.Given())
	return def
}

// device returns the number and full name of the CPU that the node was placed on.
func (k *computation) device() (index int, name string) {
	name = userop.DeviceOf(k.Ctx)
	if name == "" {
		name = nodeDefOf(k.Context).Device
	}
	return must(eager.ParseDeviceName(name)).AsCPU()
}

//export TF_GetOpKernelName
func TF_GetOpKernelName(p *C.TF_OpKernelContext) C.TF_StringView {
	defer guard(nil)
	k := computationOf(p)
	return k.state.texts.view(k.Name)
}

//export TF_GetOpKernelRequestedInput
func TF_GetOpKernelRequestedInput(p *C.TF_OpKernelContext, i C.size_t) C.TF_StringView {
	defer guard(nil)
	k := computationOf(p)
	return k.state.texts.view(at(nodeDefOf(k.Context).Input, C.int(i), "input"))
}

//export TF_GetResourceMgrDefaultContainerName
func TF_GetResourceMgrDefaultContainerName(p *C.TF_OpKernelContext) C.TF_StringView {
	defer guard(nil)
	return lastingNames.view(defaultContainer)
}

//export TF_GetDeviceName
func TF_GetDeviceName(p *C.TF_OpKernelContext) C.TF_StringView {
	defer guard(nil)
	_, name := computationOf(p).device()
	return lastingNames.view(name)
}

//export TF_GetDeviceId
func TF_GetDeviceId(p *C.TF_OpKernelContext) C.int {
	defer guard(nil)
	index, _ := computationOf(p).device()
	return C.int(index)
}

// stepID is a resource of one run.
type stepID int64

func (stepID) TypeName() string { return "step id" }

var lastStepID atomic.Int64

//export TF_StepId
func TF_StepId(p *C.TF_OpKernelContext) C.int64_t {
	defer guard(nil)
	k := enter(p)
	defer k.leave()
	return C.int64_t(must(kernel.Obtain(k.Step(), kernel.Key{Kind: "step id"}, func() (stepID, error) { return stepID(lastStepID.Add(1)), nil })))
}

//export TF_GetFrameId
func TF_GetFrameId(p *C.TF_OpKernelContext) C.uint64_t {
	defer guard(nil)
	return C.uint64_t(rendezvous.PositionOf(computationOf(p).Ctx).Frame)
}

//export TF_GetIterId
func TF_GetIterId(p *C.TF_OpKernelContext) C.int64_t {
	defer guard(nil)
	return C.int64_t(rendezvous.PositionOf(computationOf(p).Ctx).Iteration)
}

// graphOf returns the graph that a node is in. Outside a session that is an empty one.
func graphOf(c *kernel.Context) *construct.Graph {
	if session := sessionOf(c); session != nil {
		return session.graph.Graph
	}
	return construct.NewGraph()
}

//export TF_GetGraphDefVersion
func TF_GetGraphDefVersion(p *C.TF_OpKernelContext) C.int {
	defer guard(nil)
	return C.int(graphOf(computationOf(p).Context).Versions().GetProducer())
}

func contextOf(c *kernel.Context) *eagerContext {
	for _, context := range eagerContexts.all() {
		if context.Env().Resources == c.Resources {
			return context
		}
	}
	return nil
}

//export TF_GetSerializedFunctionDefLibrary
func TF_GetSerializedFunctionDefLibrary(p *C.TF_OpKernelContext, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	c := computationOf(p).Context
	if context := contextOf(c); context != nil {
		fill(out, encode(&pb.FunctionDefLibrary{Function: context.Library()}))
	} else {
		fill(out, encode(graphOf(c).Def().GetLibrary()))
	}
}

// TF_GetSerializedConfigProto gives the settings that are in force, which are not all that were asked for.
//
//export TF_GetSerializedConfigProto
func TF_GetSerializedConfigProto(p *C.TF_OpKernelContext, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	c := computationOf(p).Context
	var cpus, threads int
	var timeout int64
	if session := sessionOf(c); session != nil {
		cpus, threads, timeout = len(session.config.Devices), session.config.Threads, session.config.Timeout.Milliseconds()
	} else if context := contextOf(c); context != nil {
		cpus, threads = len(context.Devices()), context.Threads()
	} else {
		check(status.Errorf(status.Internal, "the kernel is running outside any session or eager context"))
	}
	config := &pb.ConfigProto{IntraOpParallelismThreads: int32(threads), OperationTimeoutInMs: timeout}
	if cpus > 1 {
		config.DeviceCount = map[string]int32{"CPU": int32(cpus)}
	}
	fill(out, encode(config))
}

//export TF_GetSerializedResourceHandleProto
func TF_GetSerializedResourceHandleProto(p *C.TF_OpKernelContext, i C.int, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	k := computationOf(p)
	if at(k.InTypes, i, "input") != tensor.Resource {
		failf("input %d is not a resource", int(i))
	}
	object := must(kernel.Object[tensor.Object](k.Context, int(i)))
	key, named := k.Resources.KeyOf(object)
	if v, isVariable := object.(*kernel.Variable); isVariable && !named {
		key.Name = fmt.Sprint("_AnonymousVar", v.Serial())
	}
	_, device := k.device()
	fill(out, encode(&pb.ResourceHandleProto{
		Device: device, Container: cmp.Or(key.Container, defaultContainer), Name: key.Name, MaybeTypeName: object.TypeName(),
	}))
}
