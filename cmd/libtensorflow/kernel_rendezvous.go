package main

// #include "kernel.h"
import "C"

import (
	"cmp"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/ops/transfer"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
)

// rendezvous returns the one that the run's _Send and _Recv nodes use.
func (k *computation) rendezvous() rendezvous.Rendezvous {
	if given := rendezvous.From(k.Ctx); given != nil {
		return given
	}
	if contextOf(k.Context) != nil { // each eager op is a run of its own
		return must(transfer.Local(k.Resources))
	}
	return must(transfer.Local(k.Step()))
}

func rendezvousKey(key *C.TF_RendezvousParsedKey) rendezvous.Key {
	return must(rendezvous.ParseKey(sizedString(place(key).full_key, C.size_t(key.full_key_size))))
}

//export rendezvousSend
func rendezvousSend(p unsafe.Pointer, params *C.TF_RendezvousSend_Params) {
	if params == nil {
		warn("a send has no parameters")
		return
	}
	params.status = C.TF_NewStatus()
	defer guard(params.status)
	k := enter((*C.TF_OpKernelContext)(p))
	defer k.leave()
	var value rendezvous.Value
	if !params.is_dead {
		value.Tensor = keep(params.tensor)
	}
	check(k.rendezvous().Send(rendezvousKey(params.key), value))
}

//export rendezvousReceive
func rendezvousReceive(p unsafe.Pointer, params *C.TF_RendezvousAsyncRecv_Params) {
	defer guard(nil)
	k := enter((*C.TF_OpKernelContext)(p))
	defer k.leave()
	done := params.on_done
	if done.callback == nil {
		failf("the callback of a receive is NULL")
	}
	var key rendezvous.Key
	var from rendezvous.Rendezvous
	refusal := attempt(func() { key, from = rendezvousKey(params.key), k.rendezvous() })
	k.pending++
	go func() {
		defer guard(nil)
		defer k.settle()
		s := C.TF_NewStatus()
		defer C.TF_DeleteStatus(s)
		result := C.TF_RendezvousDoneCallback_Params{context: done.context, status: s}
		setStatus(s, attempt(func() {
			check(refusal)
			if value := must(from.Recv(k.Ctx, key)); value != nil {
				result.tensor = export(value)
			} else {
				result.is_dead = true
			}
		}))
		defer C.TF_DeleteTensor(result.tensor)
		C.rn_kernel_received(done.callback, done.context, &result)
	}()
}

//export rendezvousAbort
func rendezvousAbort(p unsafe.Pointer, cause *C.const_TF_Status) {
	defer guard(nil)
	k := enter((*C.TF_OpKernelContext)(p))
	defer k.leave()
	err := cmp.Or(errorOf(cause), status.Errorf(status.Aborted, "a kernel aborted the rendezvous"))
	if table, ok := k.rendezvous().(interface{ Abort(error) }); ok {
		table.Abort(err)
	} else {
		k.note(err) // the failure of a node ends the step on every task
	}
}
