// What the programs that use other tasks share. Task 0 of the job "localhost" is the client.
#include "../../../../internal/tftest/testdata/loopback.c"
#include "../check.h"
#include "tensorflow/c/eager/c_api_experimental.h"

#define TASK(index) "/job:localhost/replica:0/task:" #index
#define CPU(index) TASK(index) "/device:CPU:0"

static TFE_Context* context;

static inline TF_Buffer* server_def(const char* job, const int* ports, int count, int task) {
  char text[1024];
  int size = sprintf(text, "protocol: 'grpc' job_name: '%s' task_index: %d cluster { job { name: '%s'", job, task, job);
  for (int i = 0; i < count; i++) size += sprintf(text + size, " tasks { key: %d value: '127.0.0.1:%d' }", i, ports[i]);
  strcpy(text + size, "} }");
  TF_Buffer* def;
  WORKS(def = TFE_GetServerDef(text, status));
  return def;
}

static inline TF_Server* serve(const int* ports, int count, int task) {
  TF_Buffer* def = server_def("localhost", ports, count, task);
  TF_Server* server;
  WORKS(server = TF_NewServer(def->data, def->length, status));
  WORKS(TF_ServerStart(server, status));
  TF_DeleteBuffer(def);
  return server;
}

static inline void new_context(bool async) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetAsync(options, async);
  WORKS(context = TFE_NewContext(options, status));
  TFE_DeleteContextOptions(options);
}

static inline void join(const int* ports, int count) {
  TF_Buffer* def = server_def("localhost", ports, count, 0);
  WORKS(TFE_ContextSetServerDef(context, 600, def->data, def->length, status));
  TF_DeleteBuffer(def);
}

static inline TFE_TensorHandle* number(float value) {
  return TFE_NewTensorHandleFromScalar(TF_FLOAT, &value, sizeof value, status);
}

// Returns an op with up to two inputs.
static inline TFE_Op* new_op(const char* name, const char* device, TFE_TensorHandle* x, TFE_TensorHandle* y) {
  TFE_Op* op;
  WORKS(op = TFE_NewOp(context, name, status));
  WORKS(TFE_OpSetDevice(op, device, status));
  if (x) WORKS(TFE_OpAddInput(op, x, status));
  if (y) WORKS(TFE_OpAddInput(op, y, status));
  return op;
}

// Runs and deletes an op that has at most one output.
static inline TFE_TensorHandle* execute(TFE_Op* op, int outputs) {
  TFE_TensorHandle* result = NULL;
  TFE_Execute(op, &result, &outputs, status);
  TFE_DeleteOp(op);
  return result;
}

static inline float value_of(TFE_TensorHandle* h) {
  CHECK(h);
  return take(TFE_TensorHandleResolve(h, status));
}
