package main

// #include "eager.h"
import "C"

import (
	"math"
	"strings"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster/remote"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// failsFast reads TensorFlow's variable from C's environment, where the program may have set it after Go took its copy.
func failsFast() bool { return strings.EqualFold(peek(C.getenv(temporary("GRPC_FAIL_FAST"))), "true") }

func (c *eagerContext) connect(encoded []byte, timeout C.int64_t, options remote.Options) {
	def := parse[clusterpb.ServerDef](encoded)
	ctx, cancel := within(timeout)
	defer cancel()
	_ = c.executor().Wait(ctx) // a queued op's error is for whoever asks for it
	must(remote.Connect(ctx, c.Context, def, options))
}

func (c *eagerContext) client() *remote.Client {
	client := remote.Of(c.Context)
	if client == nil {
		check(status.Invalidf("the context has no other tasks before TFE_ContextSetServerDef"))
	}
	return client
}

func (c *eagerContext) incarnationInCluster(device *eager.Device) uint64 {
	if client := remote.Of(c.Context); client != nil {
		return client.Incarnation(device.Name)
	}
	return 0
}

//export TFE_ContextSetServerDef
func TFE_ContextSetServerDef(c *C.TFE_Context, keepAlive C.int, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	eagerContexts.get(c).connect(bytesAt(encoded, size), 0, remoteOptions(keepAlive, false))
}

//export TFE_ContextSetServerDefWithTimeout
func TFE_ContextSetServerDefWithTimeout(c *C.TFE_Context, keepAlive C.int, encoded C.const_bytes, size C.size_t,
	timeout C.int64_t, s *C.TF_Status, clearExisting C.bool,
) {
	defer guard(s)
	eagerContexts.get(c).connect(bytesAt(encoded, size), timeout, remoteOptions(keepAlive, clearExisting))
}

//export TFE_ContextSetServerDefWithTimeoutAndRetries
func TFE_ContextSetServerDefWithTimeoutAndRetries(c *C.TFE_Context, keepAlive C.int, encoded C.const_bytes, size C.size_t,
	timeout C.int64_t, retries C.int, s *C.TF_Status, clearExisting C.bool,
) {
	defer guard(s)
	options, attempts := remoteOptions(keepAlive, clearExisting), C.int64_t(max(retries, 0))+1
	options.FailFast = options.FailFast && retries <= 0
	eagerContexts.get(c).connect(bytesAt(encoded, size), min(timeout, math.MaxInt32)*attempts, options)
}

//export TFE_InitializeLocalOnlyContext
func TFE_InitializeLocalOnlyContext(c *C.TFE_Context, keepAlive C.int, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	options := remoteOptions(keepAlive, false)
	options.LocalOnly = true
	eagerContexts.get(c).connect(bytesAt(encoded, size), 0, options)
}

func remoteOptions(keepAlive C.int, clearExisting C.bool) remote.Options {
	return remote.Options{KeepAlive: time.Duration(max(keepAlive, 0)) * time.Second, ClearExisting: bool(clearExisting), FailFast: failsFast()}
}

func (c *eagerContext) update(encoded []byte, timeout C.int64_t) {
	def := parse[clusterpb.ServerDef](encoded)
	ctx, cancel := within(timeout)
	defer cancel()
	_ = c.executor().Wait(ctx) // a queued op's error is for whoever asks for it
	check(c.client().Update(ctx, def, failsFast()))
}

//export TFE_ContextUpdateServerDef
func TFE_ContextUpdateServerDef(c *C.TFE_Context, _ C.int, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	eagerContexts.get(c).update(bytesAt(encoded, size), 0)
}

//export TFE_ContextUpdateServerDefWithTimeout
func TFE_ContextUpdateServerDefWithTimeout(c *C.TFE_Context, _ C.int, encoded C.const_bytes, size C.size_t, timeout C.int64_t, s *C.TF_Status) {
	defer guard(s)
	eagerContexts.get(c).update(bytesAt(encoded, size), timeout)
}

//export TFE_ContextCheckAlive
func TFE_ContextCheckAlive(c *C.TFE_Context, task *C.const_char, s *C.TF_Status) C.bool {
	defer guard(s)
	return C.bool(must(eagerContexts.get(c).client().Alive(background, goString(task))))
}
