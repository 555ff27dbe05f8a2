package main

// #include "eager.h"
import "C"

import (
	"cmp"
	"context"

	"github.com/runnel-ml/runnel/internal/eager"
)

var (
	executors  table[*C.TFE_Executor, eager.Executor]
	cancellers table[*C.TFE_CancellationManager, eager.Canceller]
	background = context.Background()
)

// executor returns that of the calling thread.
func (c *eagerContext) executor() *eager.Executor {
	if c.hasExecutors.Load() {
		if e, set := c.executors.Load(C.rn_thread()); set {
			return e.(*eager.Executor)
		}
	}
	return c.Executor()
}

// wait waits for the executors of all threads, clears their errors, and returns the first.
func (c *eagerContext) wait() error {
	err := c.Executor().Wait(background)
	c.Executor().ClearError()
	for _, value := range c.executors.Range {
		e := value.(*eager.Executor)
		err = cmp.Or(err, e.Wait(background))
		e.ClearError()
	}
	return err
}

//export TFE_NewExecutor
func TFE_NewExecutor(async, streaming C.bool, limit C.int) *C.TFE_Executor {
	defer guard(nil)
	_ = streaming // it concerns remote workers
	return executors.add(eager.NewExecutor(bool(async), int(limit)))
}

//export TFE_DeleteExecutor
func TFE_DeleteExecutor(e *C.TFE_Executor) {
	defer guard(nil)
	executors.remove(e)
}

//export TFE_ExecutorIsAsync
func TFE_ExecutorIsAsync(e *C.TFE_Executor) C.bool {
	defer guard(nil)
	return C.bool(executors.get(e).Async())
}

//export TFE_ExecutorWaitForAllPendingNodes
func TFE_ExecutorWaitForAllPendingNodes(e *C.TFE_Executor, s *C.TF_Status) {
	defer guard(s)
	check(executors.get(e).Wait(background))
}

//export TFE_ExecutorClearError
func TFE_ExecutorClearError(e *C.TFE_Executor) {
	defer guard(nil)
	executors.get(e).ClearError()
}

//export TFE_ContextSetExecutorForThread
func TFE_ContextSetExecutorForThread(p *C.TFE_Context, e *C.TFE_Executor) {
	defer guard(nil)
	if c := eagerContexts.get(p); executors.get(e) == c.Executor() {
		c.executors.Delete(C.rn_thread())
	} else {
		c.executors.Store(C.rn_thread(), executors.get(e))
		c.hasExecutors.Store(true)
	}
}

//export TFE_ContextGetExecutorForThread
func TFE_ContextGetExecutorForThread(c *C.TFE_Context) *C.TFE_Executor {
	defer guard(nil)
	return executors.add(eagerContexts.get(c).executor())
}

//export TFE_ContextAsyncWait
func TFE_ContextAsyncWait(c *C.TFE_Context, s *C.TF_Status) {
	defer guard(s)
	check(eagerContexts.get(c).wait())
}

//export TFE_NewCancellationManager
func TFE_NewCancellationManager() *C.TFE_CancellationManager {
	defer guard(nil)
	return cancellers.add(eager.NewCanceller())
}

//export TFE_DeleteCancellationManager
func TFE_DeleteCancellationManager(p *C.TFE_CancellationManager) {
	defer guard(nil)
	if c := cancellers.find(p); c != nil {
		defer cancellers.remove(p) // the callbacks may use it
		c.Cancel()
	}
}

//export TFE_CancellationManagerStartCancel
func TFE_CancellationManagerStartCancel(c *C.TFE_CancellationManager) {
	defer guard(nil)
	cancellers.get(c).Cancel()
}

//export TFE_CancellationManagerIsCancelling
func TFE_CancellationManagerIsCancelling(c *C.TFE_CancellationManager) C.bool {
	defer guard(nil)
	return C.bool(cancellers.get(c).Cancelling())
}

//export TFE_CancellationManagerIsCancelled
func TFE_CancellationManagerIsCancelled(c *C.TFE_CancellationManager) C.bool {
	defer guard(nil)
	return C.bool(cancellers.get(c).Cancelled())
}

//export TFE_CancellationManagerGetToken
func TFE_CancellationManagerGetToken(c *C.TFE_CancellationManager) C.TFE_CancellationToken {
	defer guard(nil)
	return C.TFE_CancellationToken(cancellers.get(c).Token())
}

//export TFE_CancellationManagerRegisterCallback
func TFE_CancellationManagerRegisterCallback(c *C.TFE_CancellationManager, token C.TFE_CancellationToken,
	callback *C.const_TFE_CancelCallback, name *C.const_char,
) C.bool {
	defer guard(nil)
	if callback == nil || callback.callback == nil {
		failf("cancellation callback %q is NULL", peek(name))
	}
	held := *callback
	return C.bool(cancellers.get(c).Register(int64(token), func() { C.rn_call_back(held) }))
}

//export TFE_CancellationManagerDeregisterCallback
func TFE_CancellationManagerDeregisterCallback(c *C.TFE_CancellationManager, token C.TFE_CancellationToken) C.bool {
	defer guard(nil)
	return C.bool(cancellers.get(c).Deregister(int64(token)))
}

//export TFE_CancellationManagerTryDeregisterCallback
func TFE_CancellationManagerTryDeregisterCallback(c *C.TFE_CancellationManager, token C.TFE_CancellationToken) C.bool {
	defer guard(nil)
	return C.bool(cancellers.get(c).TryDeregister(int64(token)))
}

//export TFE_OpSetCancellationManager
func TFE_OpSetCancellationManager(op *C.TFE_Op, c *C.TFE_CancellationManager, s *C.TF_Status) {
	defer guard(s)
	eagerOps.get(op).canceller = cancellers.get(c)
}
