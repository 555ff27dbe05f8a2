// Eager ops on other tasks, which are servers in this process. Its synchronous half passes on TensorFlow's library too.
#include "remote/tasks.h"

static int ports[4];

static bool is_on(TFE_TensorHandle* h, const char* device) { return !strcmp(TFE_TensorHandleBackingDeviceName(h, status), device); }

static int device_count(void) {
  TF_DeviceList* devices = TFE_ContextListDevices(context, status);
  int count = TF_DeviceListCount(devices);
  TF_DeleteDeviceList(devices);
  return count;
}

static TFE_TensorHandle* variable(const char* device, float value) {
  TFE_Op* op = new_op("VarHandleOp", device, NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, 0, status);
  TFE_OpSetAttrString(op, "shared_name", "cd2c89b7-88b7-44c8-ad83-06c2a9158347", 36);
  TFE_TensorHandle *v = execute(op, 1), *initial = number(value);
  WORKS(execute(new_op("AssignVariableOp", "", v, initial), 0));
  WORKS(TFE_ContextAsyncWait(context, status));
  TFE_DeleteTensorHandle(initial);
  return v;
}

static TFE_TensorHandle* read_variable(TFE_TensorHandle* v) {
  TFE_Op* op = new_op("ReadVariableOp", "", v, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  return execute(op, 1);
}

static void ops_and_copies(void) {
  TFE_TensorHandle *x = number(3), *there = TFE_TensorHandleCopyToDevice(x, context, CPU(2), status);
  TFE_TensorHandle* square = execute(new_op("Mul", CPU(2), there, there), 1);
  TFE_TensorHandle* sum = execute(new_op("AddV2", CPU(1), x, square), 1);
  TFE_DeleteTensorHandle(square);  // which the queued op may yet need
  TFE_TensorHandle *back = TFE_TensorHandleCopyToDevice(sum, context, CPU(0), status), *local = execute(new_op("Neg", "", sum, NULL), 1);
  CHECK(is_on(there, CPU(2)) && is_on(sum, CPU(1)) && is_on(back, CPU(0)) && is_on(local, CPU(0)));
  CHECK(TFE_TensorHandleNumDims(sum, status) == 0 && value_of(sum) == 12 && value_of(back) == 12 && value_of(local) == -12);
  GIVES(TF_INVALID_ARGUMENT, TFE_TensorHandleCopyToDevice(x, context, CPU(7), status));
}

static TF_Output placed(TF_Graph* g, const char* op, const char* name, const char* device, TF_Output x, const TF_Output* y) {
  TF_OperationDescription* d = TF_NewOperation(g, op, name);
  TF_AddInput(d, x);
  y ? TF_AddInput(d, *y) : TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetDevice(d, device);
  return finish(d);
}

// The function adds up three variables, one on each task, which it gets as one packed handle.
static void packed_function(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output v = placeholder(g, "v", TF_RESOURCE), a = placed(g, "ReadVariableOp", "a", CPU(0), v, NULL);
  TF_Output b = placed(g, "ReadVariableOp", "b", CPU(1), v, NULL), c = placed(g, "ReadVariableOp", "c", CPU(2), v, NULL);
  TF_Output sum = placed(g, "AddV2", "sum", CPU(2), placed(g, "AddV2", "ab", "", a, &b), &c);
  TF_Function* f = TF_GraphToFunction(g, "total", 0, -1, NULL, 1, &v, 1, &sum, NULL, NULL, NULL, status);
  WORKS(TFE_ContextAddFunction(context, f, status));

  TFE_TensorHandle* parts[] = {variable(CPU(0), 1), variable(CPU(1), 20), variable(CPU(2), 300)};
  TFE_TensorHandle* packed = TFE_CreatePackedTensorHandle(context, parts, &(int){3}, status);
  CHECK(is_on(packed, TASK(0) "/device:COMPOSITE:0"));
  for (int remote = 0; remote < 2; remote++) {
    TFE_TensorHandle* result = execute(new_op("total", remote ? CPU(1) : "", packed, NULL), 1);
    CHECK(value_of(result) == 321 && is_on(result, CPU(2)));
  }
  WORKS(TFE_ContextAsyncWait(context, status));
  WORKS(TFE_ContextRemoveFunction(context, "total", status));
}

static void update(int count, TF_Code code) {
  TF_Buffer* def = server_def("localhost", ports, count, 0);
  GIVES(code, TFE_ContextUpdateServerDef(context, 600, def->data, def->length, status));
  TF_DeleteBuffer(def);
}

static void updates(void) {
  uint64_t id = TFE_GetContextId(context);
  TFE_TensorHandle *kept = variable(CPU(1), 1), *lost = variable(CPU(2), 2);
  CHECK(TFE_ContextCheckAlive(context, TASK(1), status) && TF_GetCode(status) == TF_OK);
  GIVES(TF_INVALID_ARGUMENT, TFE_ContextCheckAlive(context, TASK(7), status));

  ports[3] = TF_PickUnusedPortOrDie();
  update(4, TF_UNAVAILABLE);
  ports[2] = TF_PickUnusedPortOrDie();
  serve(ports, 3, 2);
  update(3, TF_OK);
  CHECK(value_of(read_variable(kept)) == 1 && TFE_GetContextId(context) == id && device_count() == 3);
  read_variable(lost);
  if (TF_GetCode(status) == TF_OK) TFE_ContextAsyncWait(context, status);
  CHECK(TF_GetCode(status) != TF_OK);
  TFE_ContextAsyncWait(context, status);
  ops_and_copies();
}

static void renaming(void) {
  uint64_t id = TFE_GetContextId(context);
  int own[] = {TF_PickUnusedPortOrDie(), ports[1]};
  TF_Buffer *def = server_def("solo", own, 2, 0), *name = TF_NewBuffer();
  WORKS(TFE_InitializeLocalOnlyContext(context, 0, def->data, def->length, status));
  TFE_HostAddressSpace(context, name);
  CHECK(mentions(name, "/job:solo/replica:0/task:0") && TFE_GetContextId(context) != id && device_count() == 1);
  TFE_TensorHandle* y = execute(new_op("Neg", "/job:solo/replica:0/task:0/device:CPU:0", number(2), NULL), 1);
  CHECK(value_of(y) == -2);
}

int main(void) {
  status = TF_NewStatus();
  setenv("GRPC_FAIL_FAST", "TRUE", 1);
  setenv("no_grpc_proxy", "127.0.0.1", 1);
  for (int async = 0; async < 2; async++) {
    for (int i = 2; i >= 0; i--) {
      ports[i] = TF_PickUnusedPortOrDie();
      if (i > 0) serve(ports, 3, i);
    }
    new_context(async);
    CHECK(TFE_GetContextId(context) == 0);
    GIVES(TF_INVALID_ARGUMENT, TFE_ContextSetServerDef(context, 0, "\xff\xff", 2, status));
    TF_Buffer* def = server_def("localhost", ports, 3, 0);
    async ? TFE_ContextSetServerDefWithTimeout(context, 0, def->data, def->length, 60000, status, true)
          : TFE_ContextSetServerDefWithTimeoutAndRetries(context, 0, def->data, def->length, 60000, 2, status, false);
    CHECK(TF_GetCode(status) == TF_OK && TFE_GetContextId(context) != 0 && device_count() == 3);
    ops_and_copies();
    packed_function();
    updates();
    renaming();
    TFE_DeleteContext(context);
  }
  _exit(0);  // TensorFlow's servers cannot be stopped
}
