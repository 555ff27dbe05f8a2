// Package coordination is TensorFlow's coordination service. One task, the leader, knows which tasks are
// alive, holds barriers and a key-value store, and tells all when one fails. Each task reaches it through an [Agent].
package coordination

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb"
	wire "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	service = rpc.CoordinationService

	registerTask         rpc.Unary[wire.RegisterTaskRequest, wire.RegisterTaskResponse]                 = service + "RegisterTask"
	heartbeat            rpc.Unary[wire.HeartbeatRequest, wire.HeartbeatResponse]                       = service + "Heartbeat"
	waitForAllTasks      rpc.Unary[wire.WaitForAllTasksRequest, wire.WaitForAllTasksResponse]           = service + "WaitForAllTasks"
	shutdownTask         rpc.Unary[wire.ShutdownTaskRequest, wire.ShutdownTaskResponse]                 = service + "ShutdownTask"
	resetTask            rpc.Unary[wire.ResetTaskRequest, wire.ResetTaskResponse]                       = service + "ResetTask"
	reportErrorToTask    rpc.Unary[wire.ReportErrorToTaskRequest, wire.ReportErrorToTaskResponse]       = service + "ReportErrorToTask"
	reportErrorToService rpc.Unary[wire.ReportErrorToServiceRequest, wire.ReportErrorToServiceResponse] = service + "ReportErrorToService"
	pollForError         rpc.Unary[wire.PollForErrorRequest, wire.PollForErrorResponse]                 = service + "PollForError"
	getTaskState         rpc.Unary[wire.GetTaskStateRequest, wire.GetTaskStateResponse]                 = service + "GetTaskState"
	getAliveTasks        rpc.Unary[wire.GetAliveTasksRequest, wire.GetAliveTasksResponse]               = service + "GetAliveTasks"
	insertKeyValue       rpc.Unary[wire.InsertKeyValueRequest, wire.InsertKeyValueResponse]             = service + "InsertKeyValue"
	getKeyValue          rpc.Unary[wire.GetKeyValueRequest, wire.GetKeyValueResponse]                   = service + "GetKeyValue"
	tryGetKeyValue       rpc.Unary[wire.TryGetKeyValueRequest, wire.TryGetKeyValueResponse]             = service + "TryGetKeyValue"
	getKeyValueDir       rpc.Unary[wire.GetKeyValueDirRequest, wire.GetKeyValueDirResponse]             = service + "GetKeyValueDir"
	deleteKeyValue       rpc.Unary[wire.DeleteKeyValueRequest, wire.DeleteKeyValueResponse]             = service + "DeleteKeyValue"
	waitAtBarrier        rpc.Unary[wire.BarrierRequest, wire.BarrierResponse]                           = service + "Barrier"
	cancelBarrier        rpc.Unary[wire.CancelBarrierRequest, wire.CancelBarrierResponse]               = service + "CancelBarrier"
)

const (
	typePrefix     = "type.googleapis.com/tensorflow."
	errorPayload   = typePrefix + "CoordinationServiceError"
	barrierPayload = typePrefix + "BarrierError"

	defaultHeartbeatTimeout = 10 * time.Second
)

// settings is a task's configuration of the service, checked and with its defaults.
type settings struct {
	*pb.CoordinationServiceConfig
	leader                                             cluster.TaskID
	heartbeatTimeout, registerTimeout, shutdownTimeout time.Duration
}

// Enabled reports whether a task's configuration asks for the service.
func Enabled(task *cluster.Task) bool {
	config := configOf(task)
	return config.GetServiceType() != "" && !config.GetForceDisable()
}

func configOf(task *cluster.Task) *pb.CoordinationServiceConfig {
	return task.Def.GetDefaultSessionConfig().GetExperimental().GetCoordinationConfig()
}

func settingsOf(task *cluster.Task) (settings, error) {
	config := configOf(task)
	if config.GetServiceType() != "standalone" {
		return settings{}, status.Invalidf(`the coordination service's type must be "standalone", not %q`, config.GetServiceType())
	}
	leader, err := task.Spec.Find(cmp.Or(config.ServiceLeader, task.Def.DefaultSessionConfig.Experimental.CollectiveGroupLeader))
	if err != nil {
		return settings{}, fmt.Errorf("the coordination service's leader: %w", err)
	}
	return settings{
		CoordinationServiceConfig: config, leader: leader,
		heartbeatTimeout: cmp.Or(Milliseconds(config.HeartbeatTimeoutInMs), defaultHeartbeatTimeout),
		registerTimeout:  cmp.Or(Milliseconds(config.ClusterRegisterTimeoutInMs), task.Options.StartupTimeout),
		shutdownTimeout:  Milliseconds(config.ShutdownBarrierTimeoutInMs),
	}, nil
}

// Milliseconds converts a time-out. A negative one is zero, and one beyond a century or so is cut to that.
func Milliseconds(count int64) time.Duration {
	return time.Duration(min(max(count, 0), math.MaxInt64/2/int64(time.Millisecond))) * time.Millisecond
}

func idOf(task *wire.CoordinatedTask) cluster.TaskID {
	return cluster.TaskID{Job: task.GetJobName(), Index: int(task.GetTaskId())}
}

func taskOf(id cluster.TaskID) *wire.CoordinatedTask {
	return &wire.CoordinatedTask{JobName: id.Job, TaskId: int32(id.Index)}
}

func tasksOf(ids []cluster.TaskID) []*wire.CoordinatedTask {
	tasks := make([]*wire.CoordinatedTask, len(ids))
	for i, id := range ids {
		tasks[i] = taskOf(id)
	}
	return tasks
}

// errorf makes an error that TensorFlow's agents know for the service's own, and not for the network's.
func errorf(code status.Code, format string, args ...any) error {
	return rpc.WithPayload(status.Errorf(code, format, args...), errorPayload, nil)
}

func withPayload(err error, typeURL string, payload proto.Message) error {
	encoded, _ := proto.Marshal(payload) // its strings came from messages, and so are valid
	return rpc.WithPayload(err, typeURL, encoded)
}
