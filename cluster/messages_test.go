package cluster_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/runnel-ml/runnel/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// These are parts of requests in text form. HANDLE stands for the last one that a response gave, and ADDRESS for the task's.
const (
	cpu      = `"/job:worker/replica:0/task:0/device:CPU:0"`
	otherCPU = `"/job:other/replica:0/task:0/device:CPU:0"`
	self     = `{ job_name: "worker" }`
	layout   = `{ job { name: "worker" tasks { value: "ADDRESS" } } job { name: "other" tasks { value: "ADDRESS" } } }`
	one      = `{ dtype: DT_FLOAT tensor_shape { dim { size: 1 } } float_val: 1 }`
	ofFloat  = `{ key: "T" value { type: DT_FLOAT } }`
	negate   = `{ signature { name: "f" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
		node_def { name: "n" op: "Neg" input: "a" attr ` + ofFloat + ` } ret { key: "b" value: "n:y:0" } }`
	transfer = `attr { key: "send_device" value { s: "d" } } attr { key: "recv_device" value { s: "d" } }
		attr { key: "send_device_incarnation" value { i: 1 } } attr { key: "client_terminated" value { b: true } }`
	session = `session_handle: "s" create_worker_session_called: true `
	kept    = `{ op_id: 1 device: ` + cpu + ` dtype: DT_FLOAT }`
)

type call struct{ method, request string }

var conversations = map[string][]call{
	rpc.MasterService: {
		{"CreateSession", `config { device_filters: "/job:worker" } graph_def { versions { producer: 1 } library { function ` + negate + ` }
			node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } } }`},
		{"ExtendSession", `session_handle: "HANDLE" graph_def { node { name: "y" op: "f" input: "x" device: ` + cpu + ` } }`},
		{"RunStep", `session_handle: "HANDLE" feed { name: "x" tensor ` + one + ` } fetch: "y" options { trace_level: FULL_TRACE }`},
		{"MakeCallable", `session_handle: "HANDLE" options { feed: "x" fetch: "y" run_options { output_partition_graphs: true } }`},
		{"RunCallable", `session_handle: "HANDLE" handle: 1 feed ` + one},
		{"PartialRunSetup", `session_handle: "HANDLE" feed: "x" fetch: "y"`},
		{"ListDevices", `session_handle: "HANDLE"`},
		{"Reset", `container: "c"`},
	},
	rpc.WorkerService: {
		{"CreateWorkerSession", `session_handle: "s" server_def { job_name: "worker" cluster ` + layout + ` }`},
		{"RegisterGraph", session + `graph_def {
			node { name: "x" op: "_Recv" attr { key: "tensor_type" value { type: DT_FLOAT } } attr { key: "tensor_name" value { s: "x" } } ` + transfer + ` }
			node { name: "y" op: "_Send" input: "x" attr ` + ofFloat + ` attr { key: "tensor_name" value { s: "y" } } ` + transfer + ` } }`},
		{"RunGraph", session + `graph_handle: "HANDLE" step_id: 1 exec_opts { record_timeline: true }
			send { name: "d;0000000000000001;d;x;0:0" tensor ` + one + ` } recv_key: "d;0000000000000001;d;y;0:0"`},
		{"CompleteGroup", `group_key: 1 group_size: 1 device_type: "CPU" device_attributes { name: ` + cpu + ` }`},
		{"CompleteInstance", `group_key: 1 group_size: 1 type: 1 is_source: true shape { dim { size: 1 } } device: ` + cpu},
		{"DeleteWorkerSession", `session_handle: "s"`},
	},
	rpc.EagerService: {
		{"CreateContext", `context_id: 1 server_def { job_name: "worker" cluster ` + layout + ` } cluster_device_attributes { name: ` + otherCPU + ` }`},
		{"Enqueue", `context_id: 1 queue { send_tensor { op_id: 1 tensors ` + one + ` device_name: ` + cpu + ` } }
			queue { register_function { function_def ` + negate + ` } }
			queue { register_function { is_component_function: true function_def ` + negate + ` } }
			queue { operation { id: 2 name: "f" is_function: true device: ` + cpu + ` op_inputs { remote_handle ` + kept + ` } } }
			queue { operation { id: -1 name: "Neg" attrs ` + ofFloat + ` op_inputs { tensor ` + one + ` } } }
			queue { send_packed_handle { op_id: 3 handles { remote_handle ` + kept + ` } handles { local_handle { tensor ` + one + ` device: ` + cpu + ` } } } }
			queue { operation { id: 4 name: "f" is_function: true op_inputs { remote_handle { op_id: 3 } } } }`},
		{"RunComponentFunction", `context_id: 1 output_num: 1 operation { id: 5 name: "f" func_step_id: 1 op_inputs { remote_handle ` + kept + ` } }`},
		{"UpdateContext", `context_id: 1 context_view_id: 1 server_def { cluster ` + layout + ` } cluster_device_attributes { name: ` + otherCPU + ` }`},
		{"Enqueue", `context_id: 1 queue { handle_to_decref { op_id: 1 } } queue { cleanup_function { step_id: 1 } } queue { remove_function { function_name: "f" } }`},
	},
	rpc.CoordinationService: {
		{"RegisterTask", `incarnation: 1 source_task ` + self},
		{"WaitForAllTasks", `source_task ` + self + ` device_info { device { type_url: "x" } }`},
		{"Heartbeat", `incarnation: 1 source_task ` + self},
		{"Barrier", `barrier_id: "b" barrier_timeout_in_ms: 1000 source_task ` + self + ` tasks ` + self},
		{"GetAliveTasks", `requesting_task ` + self + ` tasks ` + self},
		{"InsertKeyValue", `kv { key: "k" value: "v" }`},
		{"ReportErrorToService", `error_code: 3 error_origin ` + self},
		{"GetTaskState", `source_task ` + self},
	},
}

// clearField clears the field that is so many steps into a walk of m. It returns the steps left.
func clearField(m protoreflect.Message, steps int) int {
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && steps >= 0; i++ {
		field := fields.Get(i)
		if !m.Has(field) {
			continue
		}
		switch steps--; {
		case steps < 0:
			m.Clear(field)
		case field.IsMap() && field.MapValue().Message() != nil:
			m.Get(field).Map().Range(func(_ protoreflect.MapKey, value protoreflect.Value) bool {
				steps = clearField(value.Message(), steps)
				return true
			})
		case field.IsList() && field.Message() != nil:
			for j := range m.Get(field).List().Len() {
				steps = clearField(m.Get(field).List().Get(j).Message(), steps)
			}
		case !field.IsMap() && field.Message() != nil:
			steps = clearField(m.Get(field).Message(), steps)
		}
	}
	return steps
}

func newMessage(t *testing.T, name string) proto.Message {
	t.Helper()
	full := new(clusterpb.ServerDef).ProtoReflect().Descriptor().FullName().Parent().Append(protoreflect.Name(name))
	kind, err := protoregistry.GlobalTypes.FindMessageByName(full)
	if err != nil {
		t.Fatal(full, err)
	}
	return kind.New().Interface()
}

// converse makes a service's calls to a new task, less the field that is so many steps into them. It reports whether there was one.
func converse(t *testing.T, service string, steps int) (cleared bool) {
	def := new(clusterpb.ServerDef)
	expectNoError(t, prototext.Unmarshal([]byte(`protocol: "grpc" job_name: "worker" cluster { job { name: "worker" tasks { value: "127.0.0.1:0" } } }
		default_session_config { experimental { coordination_config { service_type: "standalone" service_leader: "/job:worker/task:0" } } }`), def))
	encoded, err := proto.Marshal(def)
	expectNoError(t, err)
	server, err := cluster.NewServer(cluster.Config{ServerDef: encoded})
	expectNoError(t, err)
	defer func() { expectNoError(t, server.Stop()) }()
	expectNoError(t, server.Start())
	address, handle, whole := strings.TrimPrefix(server.Target(), "grpc://"), "", steps < 0
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	expectNoError(t, err)
	defer conn.Close()
	damaged := ""
	for _, c := range conversations[service] {
		request, response := newMessage(t, c.method+"Request"), newMessage(t, c.method+"Response")
		expectNoError(t, prototext.Unmarshal([]byte(strings.NewReplacer("HANDLE", handle, "ADDRESS", address).Replace(c.request)), request))
		if steps >= 0 {
			if steps = clearField(request.ProtoReflect(), steps); steps < 0 {
				damaged = fmt.Sprint(c.method, " ", request)
			}
		}
		patience := time.Minute
		if damaged != "" {
			patience = 50 * time.Millisecond // it may rightly wait for what never comes
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := conn.Invoke(ctx, service+c.method, request, response)
		if cancel(); err != nil && (whole || strings.Contains(err.Error(), status.ErrPanic.Error())) {
			t.Errorf("%s: %v\nafter %s", c.method, err, damaged)
		}
		switch response := response.(type) {
		case *clusterpb.CreateSessionResponse:
			handle = cmp.Or(response.SessionHandle, handle)
		case *clusterpb.RegisterGraphResponse:
			handle = cmp.Or(response.GraphHandle, handle)
		}
	}
	return damaged != ""
}

func TestNoMissingFieldMakesATaskPanic(t *testing.T) {
	for service := range conversations {
		t.Run(strings.Trim(service, "/"), func(t *testing.T) {
			converse(t, service, -1)
			for steps := 0; converse(t, service, steps); steps++ {
			}
		})
	}
}
