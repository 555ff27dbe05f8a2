package main

// #include "eager.h"
import "C"

import (
	"context"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/coordination"
	"github.com/runnel-ml/runnel/internal/cluster/member"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// memberOf returns nil if the context has not enabled collectives.
func memberOf(c *C.TFE_Context) *member.Member {
	return member.Of(eagerContexts.get(c).Env().Resources)
}

// within returns a context that ends after some milliseconds, or never if they are not positive.
func within(milliseconds C.int64_t) (context.Context, context.CancelFunc) {
	if milliseconds <= 0 {
		return background, func() {}
	}
	return context.WithTimeout(background, coordination.Milliseconds(int64(milliseconds)))
}

//export TFE_EnableCollectiveOps
func TFE_EnableCollectiveOps(c *C.TFE_Context, encoded C.const_bytes, size C.size_t, s *C.TF_Status) {
	defer guard(s)
	must(member.Join(background, eagerContexts.get(c).Context, parse[clusterpb.ServerDef](bytesAt(encoded, size)), cluster.Options{}))
}

//export TFE_AbortCollectiveOps
func TFE_AbortCollectiveOps(c *C.TFE_Context, cause *C.TF_Status) {
	defer guard(nil)
	if err := errorOf(cause); err != nil {
		collective.Abort(eagerContexts.get(c).Env().Resources, err)
	}
}

//export TFE_CollectiveOpsCheckPeerHealth
func TFE_CollectiveOpsCheckPeerHealth(c *C.TFE_Context, task *C.const_char, timeout C.int64_t, s *C.TF_Status) {
	defer guard(s)
	m := memberOf(c)
	if m == nil {
		check(status.Errorf(status.FailedPrecondition, "the context has no peers before TFE_EnableCollectiveOps"))
	}
	ctx, cancel := within(timeout)
	defer cancel()
	check(m.CheckPeer(ctx, goString(task)))
}
