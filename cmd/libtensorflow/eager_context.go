package main

// #include "eager.h"
// #include "tensorflow/c/logging.h"
import "C"

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// nominalMemory is what TensorFlow says that each CPU device has.
const nominalMemory = 256 << 20

type contextOptions struct {
	config *pb.ConfigProto
	async  bool
	policy C.TFE_ContextDevicePlacementPolicy
}

// eagerContext is a TFE_Context.
type eagerContext struct {
	*eager.Context
	self        *C.TFE_Context
	incarnation uint64

	softPlacement, logPlacement atomic.Bool
	policy                      C.TFE_ContextDevicePlacementPolicy
	policies                    sync.Map // by thread
	executors                   sync.Map // by thread
	hasExecutors                atomic.Bool

	collecting atomic.Bool
	called     sync.Map // the functions, while collecting
}

var (
	eagerOptions  table[*C.TFE_ContextOptions, contextOptions]
	eagerContexts table[*C.TFE_Context, eagerContext]
	// lastingNames holds those of ops and devices, which C may keep after their owners are gone.
	lastingNames cStrings
)

// peek returns C text as a string that is valid during the call.
func peek(text *C.char) string {
	if text == nil {
		return ""
	}
	size := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), size)) != 0 {
		size++
	}
	return unsafe.String((*byte)(unsafe.Pointer(text)), size)
}

//export TFE_NewContextOptions
func TFE_NewContextOptions() *C.TFE_ContextOptions {
	defer guard(nil)
	return eagerOptions.add(&contextOptions{policy: C.TFE_DEVICE_PLACEMENT_SILENT})
}

//export TFE_DeleteContextOptions
func TFE_DeleteContextOptions(options *C.TFE_ContextOptions) {
	defer guard(nil)
	eagerOptions.remove(options)
}

//export TFE_ContextOptionsSetConfig
func TFE_ContextOptionsSetConfig(options *C.TFE_ContextOptions, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	eagerOptions.get(options).config = parse[pb.ConfigProto](bytesAt(encoded, size))
}

//export TFE_ContextOptionsSetAsync
func TFE_ContextOptionsSetAsync(options *C.TFE_ContextOptions, enable C.uchar) {
	defer guard(nil)
	eagerOptions.get(options).async = enable != 0
}

//export TFE_ContextOptionsSetDevicePlacementPolicy
func TFE_ContextOptionsSetDevicePlacementPolicy(options *C.TFE_ContextOptions, policy C.TFE_ContextDevicePlacementPolicy) {
	defer guard(nil)
	eagerOptions.get(options).policy = policy
}

//export TFE_NewContext
func TFE_NewContext(p *C.const_TFE_ContextOptions, s *C.TF_Status) *C.TFE_Context {
	defer guard(s)
	options := eagerOptions.get(p)
	c := &eagerContext{policy: options.policy, incarnation: rand.Uint64() | 1<<63}
	c.Context = must(eager.NewContext(eager.Options{
		Env:     newEnv(),
		Async:   options.async,
		CPUs:    int(options.config.GetDeviceCount()["CPU"]),
		Threads: int(options.config.GetIntraOpParallelismThreads()),
	}))
	c.softPlacement.Store(options.config.GetAllowSoftPlacement())
	c.logPlacement.Store(options.config.GetLogDevicePlacement())
	c.self = eagerContexts.add(c)
	return c.self
}

//export TFE_DeleteContext
func TFE_DeleteContext(p *C.TFE_Context) {
	defer guard(nil)
	if c := eagerContexts.find(p); c != nil {
		defer eagerContexts.remove(p)
		_ = c.wait() // nobody is left to hear of a queued op's error
		check(c.Close())
	}
}

//export TFE_ContextListDevices
func TFE_ContextListDevices(p *C.TFE_Context, s *C.TF_Status) *C.TF_DeviceList {
	defer guard(s)
	c := eagerContexts.get(p)
	list := C.rn_new_device_list()
	for i, device := range c.Devices() {
		incarnation := cmp.Or(c.incarnationInCluster(device), c.incarnation^uint64(i))
		C.rn_add_device(list, temporary(device.Name), temporary(device.Type), nominalMemory, C.uint64_t(incarnation))
	}
	return list
}

//export TFE_SetLogicalCpuDevices
func TFE_SetLogicalCpuDevices(c *C.TFE_Context, count C.int, task *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(eagerContexts.get(c).AddCPUs(int(count), goString(task)))
}

//export TFE_HostAddressSpace
func TFE_HostAddressSpace(c *C.TFE_Context, out *C.TF_Buffer) {
	defer guard(nil)
	task, _, _ := strings.Cut(eagerContexts.get(c).Devices()[0].Name, "/device:")
	fill(out, []byte(task))
}

//export TFE_GetContextId
func TFE_GetContextId(c *C.TFE_Context) C.uint64_t {
	defer guard(nil)
	return C.uint64_t(eagerContexts.get(c).ID())
}

//export TFE_ContextClearCaches
func TFE_ContextClearCaches(p *C.TFE_Context) {
	defer guard(nil)
	eagerContexts.get(p).ClearCaches()
}

//export TFE_ContextSetThreadLocalDevicePlacementPolicy
func TFE_ContextSetThreadLocalDevicePlacementPolicy(c *C.TFE_Context, policy C.TFE_ContextDevicePlacementPolicy) {
	defer guard(nil)
	eagerContexts.get(c).policies.Store(C.rn_thread(), policy)
}

//export TFE_ContextGetDevicePlacementPolicy
func TFE_ContextGetDevicePlacementPolicy(p *C.TFE_Context) C.TFE_ContextDevicePlacementPolicy {
	defer guard(nil)
	c := eagerContexts.get(p)
	if policy, set := c.policies.Load(C.rn_thread()); set {
		return policy.(C.TFE_ContextDevicePlacementPolicy)
	}
	return c.policy
}

//export TFE_ContextSetSoftDevicePlacement
func TFE_ContextSetSoftDevicePlacement(c *C.TFE_Context, enable C.uchar, s *C.TF_Status) {
	defer guard(s)
	eagerContexts.get(c).softPlacement.Store(enable != 0)
}

//export TFE_ContextSetLogDevicePlacement
func TFE_ContextSetLogDevicePlacement(c *C.TFE_Context, enable C.uchar, s *C.TF_Status) {
	defer guard(s)
	eagerContexts.get(c).logPlacement.Store(enable != 0)
}

// note logs and collects an op that has run, if the context was asked to.
func (c *eagerContext) note(op string, device *eager.Device) {
	if c.logPlacement.Load() {
		C.rn_log(C.TF_INFO, temporary("Executing op "+op+" in device "+device.Name))
	}
	if c.collecting.Load() && c.Function(op) != nil {
		c.called.Store(c.Function(op), true)
	}
}

//export TFE_ContextEnableRunMetadata
func TFE_ContextEnableRunMetadata(c *C.TFE_Context) {
	defer guard(nil)
	eagerContexts.get(c).collecting.Store(true)
}

//export TFE_ContextDisableRunMetadata
func TFE_ContextDisableRunMetadata(c *C.TFE_Context) {
	defer guard(nil)
	eagerContexts.get(c).collecting.Store(false)
	eagerContexts.get(c).called.Clear()
}

//export TFE_ContextExportRunMetadata
func TFE_ContextExportRunMetadata(p *C.TFE_Context, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	c := eagerContexts.get(p)
	check(c.executor().Wait(background))
	metadata := new(pb.RunMetadata)
	for function := range c.called.Range {
		c.called.Delete(function)
		body := &pb.GraphDef{Node: function.(*pb.FunctionDef).NodeDef}
		metadata.FunctionGraphs = append(metadata.FunctionGraphs, &pb.RunMetadata_FunctionGraphs{
			PartitionGraphs: []*pb.GraphDef{body}, PreOptimizationGraph: body, PostOptimizationGraph: body,
		})
	}
	fill(out, encode(metadata))
}

//export TFE_GetExecutedOpNames
func TFE_GetExecutedOpNames(c *C.TFE_Context, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	eagerContexts.get(c)
	fill(out, nil) // as with TensorFlow's default runtime
}

//export TFE_ContextAddFunction
func TFE_ContextAddFunction(c *C.TFE_Context, f *C.TF_Function, s *C.TF_Status) {
	defer guard(s)
	check(eagerContexts.get(c).AddFunction(functionDef(f)))
}

//export TFE_ContextAddFunctionDef
func TFE_ContextAddFunctionDef(c *C.TFE_Context, encoded *C.const_char, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	check(eagerContexts.get(c).AddFunction(parse[pb.FunctionDef](bytesAt(unsafe.Pointer(encoded), size))))
}

//export TFE_ContextRemoveFunction
func TFE_ContextRemoveFunction(c *C.TFE_Context, name *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(eagerContexts.get(c).RemoveFunction(goString(name)))
}

//export TFE_ContextHasFunction
func TFE_ContextHasFunction(c *C.TFE_Context, name *C.const_char) C.uchar {
	defer guard(nil)
	return cBool(eagerContexts.get(c).Function(peek(name)) != nil)
}

func registered(c *C.TFE_Context, name *C.char) *pb.FunctionDef {
	def := eagerContexts.get(c).Function(peek(name))
	if def == nil {
		check(status.Errorf(status.NotFound, "there is no function %q", peek(name)))
	}
	return def
}

//export TFE_ContextGetFunction
func TFE_ContextGetFunction(c *C.TFE_Context, name *C.const_char, s *C.TF_Status) *C.TF_Function {
	defer guard(s)
	return newFunction(registered(c, name))
}

//export TFE_ContextGetFunctionDef
func TFE_ContextGetFunctionDef(c *C.TFE_Context, name *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	fill(out, encode(registered(c, name)))
}

//export TFE_ContextGetGraphDebugInfo
func TFE_ContextGetGraphDebugInfo(c *C.TFE_Context, name *C.const_char, out *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	registered(c, name)
	fill(out, nil) // it lists stack traces, which only Python records
}
