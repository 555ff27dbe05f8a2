// Package remote is eager execution across the tasks of a cluster, on TensorFlow's EagerService.
//
// A client opens a context of one id on every other task, and has ops run there. Their outputs stay there,
// under the id of the op, until the client frees them. A function that spans tasks is split into components,
// by the client or by the task that it was sent to; so both sides are a member, and can call on the others.
package remote

import (
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
)

// The methods of EagerService.
const (
	createContext    rpc.Unary[clusterpb.CreateContextRequest, clusterpb.CreateContextResponse]               = rpc.EagerService + "CreateContext"
	updateContext    rpc.Unary[clusterpb.UpdateContextRequest, clusterpb.UpdateContextResponse]               = rpc.EagerService + "UpdateContext"
	keepAlive        rpc.Unary[clusterpb.KeepAliveRequest, clusterpb.KeepAliveResponse]                       = rpc.EagerService + "KeepAlive"
	closeContext     rpc.Unary[clusterpb.CloseContextRequest, clusterpb.CloseContextResponse]                 = rpc.EagerService + "CloseContext"
	waitQueueDone    rpc.Unary[clusterpb.WaitQueueDoneRequest, clusterpb.WaitQueueDoneResponse]               = rpc.EagerService + "WaitQueueDone"
	runComponent     rpc.Unary[clusterpb.RunComponentFunctionRequest, clusterpb.RunComponentFunctionResponse] = rpc.EagerService + "RunComponentFunction"
	enqueue          rpc.Unary[clusterpb.EnqueueRequest, clusterpb.EnqueueResponse]                           = rpc.EagerService + "Enqueue"
	streamingEnqueue rpc.Streaming[clusterpb.EnqueueRequest, clusterpb.EnqueueResponse]                       = rpc.EagerService + "StreamingEnqueue"
)

// noOpID is the id of an op whose outputs come back in the response, and are not kept.
const noOpID = -1

// handleID is the name under which a task keeps a value.
type handleID struct {
	op     int64
	output int32
}

type item = clusterpb.QueueItem

func operationItem(op *clusterpb.Operation) *item {
	return &item{Item: &clusterpb.QueueItem_Operation{Operation: op}}
}
