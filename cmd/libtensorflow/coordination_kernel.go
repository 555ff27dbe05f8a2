package main

// #include "kernel.h"
// #include "tensorflow/c/experimental/next_pluggable_device/c_api.h"
import "C"

import (
	"math"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/coordination"
	"github.com/runnel-ml/runnel/internal/cluster/member"
)

var agents table[*C.TF_CoordinationServiceAgent, coordination.Agent]

//export TF_GetCoordinationServiceAgent
func TF_GetCoordinationServiceAgent(p *C.TF_OpKernelContext) *C.TF_CoordinationServiceAgent {
	defer guard(nil)
	m := member.Of(computationOf(p).Resources)
	agent, _ := m.Agent()
	if agent == nil {
		return nil
	}
	return cluster.Part(m.Task, func(task *cluster.Task) *C.TF_CoordinationServiceAgent {
		lasting := agents.add(agent)
		task.OnStop(func() { agents.remove(lasting) })
		return lasting
	})
}

//export TF_CoordinationServiceIsInitialized
func TF_CoordinationServiceIsInitialized(p *C.TF_CoordinationServiceAgent) C.bool {
	defer guard(nil)
	return agents.find(p) != nil
}

// countedText copies text whose size is signed.
func countedText(text *C.char, size C.int64_t) string {
	if size < 0 {
		failf("a size cannot be %d", size)
	}
	return sizedString(text, C.size_t(size))
}

//export TF_CoordinationServiceInsertKeyValue
func TF_CoordinationServiceInsertKeyValue(key *C.const_char, keySize C.int64_t, value *C.const_char, valueSize C.int64_t,
	p *C.TF_CoordinationServiceAgent, s *C.TF_Status,
) {
	defer guard(s)
	check(agents.get(p).Insert(background, countedText(key, keySize), []byte(countedText(value, valueSize))))
}

//export TF_CoordinationServiceDeleteKeyValue
func TF_CoordinationServiceDeleteKeyValue(key *C.const_char, size C.int64_t, p *C.TF_CoordinationServiceAgent, s *C.TF_Status) {
	defer guard(s)
	check(agents.get(p).Delete(background, countedText(key, size)))
}

//export TF_CoordinationServiceGetKeyValue
func TF_CoordinationServiceGetKeyValue(key *C.const_char, size C.int64_t, p *C.TF_CoordinationServiceAgent, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(must(agents.get(p).Get(background, countedText(key, size))))
}

//export TF_CoordinationServiceGetKeyValueWithTimeout
func TF_CoordinationServiceGetKeyValueWithTimeout(key *C.const_char, size, seconds C.int64_t, p *C.TF_CoordinationServiceAgent, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	if seconds <= 0 {
		failf("the time-out must be positive, not %d", seconds)
	}
	ctx, cancel := within(1000 * min(seconds, math.MaxInt32))
	defer cancel()
	return newBuffer(must(agents.get(p).Get(ctx, countedText(key, size))))
}

//export TF_CoordinationServiceTryGetKeyValue
func TF_CoordinationServiceTryGetKeyValue(key *C.const_char, size C.int64_t, p *C.TF_CoordinationServiceAgent, s *C.TF_Status) *C.TF_Buffer {
	defer guard(s)
	return newBuffer(must(agents.get(p).TryGet(background, countedText(key, size))))
}
