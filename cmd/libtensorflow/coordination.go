package main

// #include "eager.h"
import "C"

import (
	"unsafe"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/coordination"
	"github.com/runnel-ml/runnel/internal/status"
)

func agentOf(c *C.TFE_Context) *coordination.Agent { return must(memberOf(c).Agent()) }

//export TFE_InsertConfigKeyValue
func TFE_InsertConfigKeyValue(c *C.TFE_Context, key, value *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(agentOf(c).Insert(background, goString(key), []byte(peek(value))))
}

//export TFE_GetConfigKeyValue
func TFE_GetConfigKeyValue(c *C.TFE_Context, key *C.const_char, timeout C.int64_t, value *C.TF_Buffer, s *C.TF_Status) {
	defer guard(s)
	ctx, cancel := within(timeout)
	defer cancel()
	fill(value, must(agentOf(c).Get(ctx, goString(key))))
}

//export TFE_DeleteConfigKeyValue
func TFE_DeleteConfigKeyValue(c *C.TFE_Context, key *C.const_char, s *C.TF_Status) {
	defer guard(s)
	check(agentOf(c).Delete(background, goString(key)))
}

//export TFE_WaitAtBarrier
func TFE_WaitAtBarrier(c *C.TFE_Context, name *C.const_char, timeout C.int64_t, s *C.TF_Status) {
	defer guard(s)
	check(agentOf(c).Barrier(background, goString(name), coordination.Milliseconds(int64(timeout))))
}

//export TFE_ReportErrorToCluster
func TFE_ReportErrorToCluster(c *C.TFE_Context, code C.int, message *C.const_char, s *C.TF_Status) {
	defer guard(s)
	agent := agentOf(c)
	if code <= C.TF_OK || code > C.TF_UNAUTHENTICATED {
		failf("%d is not the code of an error", code)
	}
	check(agent.ReportError(background, status.Errorf(status.Code(code), "%s", goString(message))))
}

//export TFE_GetTaskStates
func TFE_GetTaskStates(c *C.TFE_Context, tasks *C.const_TF_Buffer, states unsafe.Pointer, s *C.TF_Status) {
	defer guard(s)
	agent := agentOf(c)
	if tasks == nil || tasks.length > cluster.MaxTasks || tasks.length > 0 && (tasks.data == nil || states == nil) {
		failf("the tasks must be a buffer of their names, and the states an array of as many statuses")
	}
	ids := mapped(goStrings((**C.char)(tasks.data), C.int(tasks.length)), func(name string) cluster.TaskID { return must(cluster.ParseTask(name)) })
	for i, failure := range must(agent.TaskStates(background, ids)) {
		setStatus(unsafe.Slice((**C.TF_Status)(states), len(ids))[i], failure)
	}
}
