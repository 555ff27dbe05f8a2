// Sessions with a grpc:// target, on a server of this process.
#include "check.h"
#include "tensorflow/c/eager/c_api_experimental.h"

static TF_SessionOptions* options;

static TF_Session* connect_to_server(TF_Graph* g) {
  TF_Session* session;
  WORKS(session = TF_NewSession(g, options, status));
  return session;
}

static void check_partial_run(TF_Session* session, TF_Output x, TF_Output y) {
  const char* handle;
  TF_Tensor *input = scalar(3), *output;
  WORKS(TF_SessionPRunSetup(session, &x, 1, &y, 1, NULL, 0, &handle, status));
  WORKS(TF_SessionPRun(session, handle, &x, &input, 1, NULL, NULL, 0, NULL, 0, status));
  WORKS(TF_SessionPRun(session, handle, NULL, NULL, 0, &y, &output, 1, NULL, 0, status));
  CHECK(take(output) == -3);
  GIVES(TF_INVALID_ARGUMENT, TF_SessionPRun(session, handle, NULL, NULL, 0, &y, &output, 1, NULL, 0, status));
  TF_DeletePRunHandle(handle);
  TF_DeleteTensor(input);
}

int main(void) {
  status = TF_NewStatus();
  TF_Buffer* def;
  TF_Server* server;
  WORKS(def = TFE_GetServerDef("cluster { job { name: 'ps' tasks { key: 0 value: '127.0.0.1:0' } } } job_name: 'ps' protocol: 'grpc'", status));
  WORKS(server = TF_NewServer(def->data, def->length, status));
  WORKS(TF_ServerStart(server, status));
  options = TF_NewSessionOptions();
  TF_SetTarget(options, TF_ServerTarget(server));

  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT);
  TF_OperationDescription* d = TF_NewOperation(g, "VariableV2", "v");
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", NULL, 0);
  TF_Output v = finish(d);
  d = TF_NewOperation(g, "Assign", "set");
  TF_AddInput(d, v);
  TF_AddInput(d, x);
  TF_Output set = finish(d);

  TF_Session *writer = connect_to_server(g), *reader = connect_to_server(g);
  TF_DeviceList* devices;
  WORKS(devices = TF_SessionListDevices(reader, status));
  CHECK(TF_DeviceListCount(devices) == 1);
  CHECK(strcmp(TF_DeviceListName(devices, 0, status), "/job:ps/replica:0/task:0/device:CPU:0") == 0);
  TF_DeleteDeviceList(devices);
  CHECK(take(run(writer, x, scalar(5), set)) == 5);
  TF_Output added_later = unary(g, "Square", "square", v);
  CHECK(take(run(reader, x, scalar(0), added_later)) == 25);
  check_partial_run(reader, x, unary(g, "Neg", "negated", x));

  WORKS(TF_Reset(options, NULL, 0, status));
  GIVES(TF_ABORTED, run(reader, x, scalar(0), added_later));
  TF_Session* fresh = connect_to_server(g);
  GIVES(TF_FAILED_PRECONDITION, run(fresh, x, scalar(0), added_later));

  WORKS(TF_ServerStop(server, status));
  GIVES(TF_UNAVAILABLE, run(fresh, x, scalar(0), added_later));
  TF_Session* sessions[] = {writer, reader, fresh};
  for (int i = 0; i < 3; i++) WORKS(TF_DeleteSession(sessions[i], status));
  TF_DeleteServer(server);
  TF_DeleteGraph(g);
  TF_DeleteSessionOptions(options);
  TF_DeleteBuffer(def);
  TF_DeleteStatus(status);
}
