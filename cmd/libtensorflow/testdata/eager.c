// The less used calls of eager execution. This program passes on TensorFlow's library too.
#include "check.h"
#include "tensorflow/c/eager/c_api_experimental.h"

static TFE_Context* context;

static TFE_TensorHandle* number(float value) { return TFE_NewTensorHandleFromScalar(TF_FLOAT, &value, sizeof value, status); }

static TFE_Op* new_op(const char* name) {
  TFE_Op* op;
  WORKS(op = TFE_NewOp(context, name, status));
  return op;
}

// Gives the op an input, and the caller's reference to it.
static void feed(TFE_Op* op, TFE_TensorHandle* input) {
  WORKS(TFE_OpAddInput(op, input, status));
  TFE_DeleteTensorHandle(input);
}

// Runs and deletes an op that has one output.
static TFE_TensorHandle* execute(TFE_Op* op) {
  TFE_TensorHandle* result = NULL;
  TFE_Execute(op, &result, &(int){1}, status);
  TFE_DeleteOp(op);
  return result;
}

static float value_of(TFE_TensorHandle* h) {
  CHECK(h);
  TF_Tensor* t = TFE_TensorHandleResolve(h, status);
  TFE_DeleteTensorHandle(h);
  return take(t);
}

static void add_function(const char* name, const char* op) {
  TF_Graph* body = TF_NewGraph();
  TF_Output x = placeholder(body, "x", TF_FLOAT), y = unary(body, op, "y", x);
  TF_Function* f = TF_GraphToFunction(body, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
  WORKS(TFE_ContextAddFunction(context, f, status));
  TF_DeleteFunction(f);
  TF_DeleteGraph(body);
}

static void function_attributes(void) {
  add_function("negate", "Neg");
  add_function("square", "Square");
  TFE_Op *negate = new_op("negate"), *square = new_op("square"), *op = new_op("Case");
  TFE_TensorHandle* x = number(3);
  feed(op, TFE_NewTensorHandleFromScalar(TF_INT32, &(int32_t){1}, 4, status));
  WORKS(TFE_OpAddInputList(op, &x, 1, status));
  TFE_OpSetAttrFunctionList(op, "branches", (const TFE_Op*[]){negate, square}, 2);
  TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  WORKS(TFE_OpSetAttrShapeList(op, "output_shapes", (const int64_t*[]){NULL}, (int[]){-1}, 1, status));
  CHECK(TFE_OpGetOutputLength(op, "output", status) == 1);
  unsigned char is_list = 0;
  CHECK(TFE_OpGetAttrType(op, "branches", &is_list, status) == TF_ATTR_FUNC && is_list);
  GIVES(TF_INVALID_ARGUMENT, TFE_OpGetAttrType(op, "absent", &is_list, status));
  CHECK(value_of(execute(op)) == 9);

  for (int by_name = 0; by_name < 2; by_name++) {
    op = new_op("PartitionedCall");
    WORKS(TFE_OpAddInputList(op, &x, 1, status));
    TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
    by_name ? TFE_OpSetAttrFunctionName(op, "f", "negate", 6) : TFE_OpSetAttrFunction(op, "f", negate);
    CHECK(value_of(execute(op)) == -3);
  }
  TF_Function* f = TFE_ContextGetFunction(context, "square", status);
  CHECK(f && !strcmp(TF_FunctionName(f), "square"));
  GIVES(TF_NOT_FOUND, TFE_ContextGetFunction(context, "absent", status));
  TF_DeleteFunction(f);

  TFE_ContextEnableRunMetadata(context);
  feed(square, x);
  CHECK(value_of(execute(square)) == 9);
  TF_Buffer* metadata = TF_NewBuffer();
  WORKS(TFE_ContextExportRunMetadata(context, metadata, status));
  CHECK(mentions(metadata, "Square"));
  TFE_ContextDisableRunMetadata(context);
  TF_DeleteBuffer(metadata);
  TFE_DeleteOp(negate);
}

static void encoded_attributes(void) {
  TFE_Op* op = new_op("LeakyRelu");
  feed(op, number(-4));
  WORKS(TFE_OpSetAttrValueProto(op, "alpha", "\x25\x00\x00\x00\x3f", 5, status));
  GIVES(TF_INVALID_ARGUMENT, TFE_OpSetAttrValueProto(op, "beta", "\x12\x7f", 2, status));
  TF_Buffer* buffer = TF_NewBuffer();
  WORKS(TFE_OpAttrsSerialize(TFE_OpGetAttrs(op), buffer, status));
  CHECK(mentions(buffer, "LeakyRelu") && mentions(buffer, "alpha"));
  TF_DeleteBuffer(buffer);
  CHECK(!strcmp(TFE_OpGetDevice(op, status), ""));
  WORKS(TFE_OpSetDevice(op, "/cpu:0", status));
  CHECK(!strcmp(TFE_OpGetDevice(op, status), "/device:CPU:0"));
  CHECK(value_of(execute(op)) == -2);

  TF_AttrBuilder* builder = TF_NewAttrBuilder("Sqrt");
  TF_AttrBuilderSetType(builder, "T", TF_FLOAT);
  WORKS(TF_AttrBuilderCheckCanRunOnDevice(builder, "CPU", status));
  GIVES(TF_NOT_FOUND, TF_AttrBuilderCheckCanRunOnDevice(builder, "GPU", status));
  TF_DeleteAttrBuilder(builder);
}

static void shapes(void) {
  TF_ShapeAndTypeList *in = TF_NewShapeAndTypeList(2), *out = NULL;
  TF_ShapeAndTypeListSetShape(in, 0, (int64_t[]){3, 2}, 2);
  TF_ShapeAndTypeListSetUnknownShape(in, 1);
  TFE_Op* op = new_op("MatMul");
  WORKS(TFE_InferShapes(op, in, NULL, NULL, NULL, &out, NULL, status));
  CHECK(out->num_items == 1 && out->items[0].num_dims == 2 && out->items[0].dims[0] == 3 && out->items[0].dims[1] == -1);
  TF_DeleteShapeAndTypeList(out);
  TF_ShapeAndTypeListSetShape(in, 1, (int64_t[]){5, 4}, 2);
  GIVES(TF_INVALID_ARGUMENT, TFE_InferShapes(op, in, NULL, NULL, NULL, &out, NULL, status));
  TFE_DeleteOp(op);

  TF_Tensor* dims = TFE_AllocateHostTensor(context, TF_INT32, (int64_t[]){2}, 1, status);
  memcpy(TF_TensorData(dims), (int32_t[]){7, 8}, 8);
  TF_ShapeAndTypeListSetUnknownShape(in, 0);
  TF_ShapeAndTypeListSetShape(in, 1, NULL, 0);
  TFE_OpSetAttrType(op = new_op("Fill"), "T", TF_FLOAT);
  WORKS(TFE_InferShapes(op, in, (TF_Tensor*[]){dims, NULL}, NULL, NULL, &out, NULL, status));
  CHECK(out->items[0].num_dims == 2 && out->items[0].dims[1] == 8);
  TF_DeleteShapeAndTypeList(out);
  TF_DeleteShapeAndTypeList(in);
  TFE_DeleteOp(op);

  TFE_TensorHandle* h = TFE_NewTensorHandleFromTensor(context, dims, status);
  WORKS(TFE_TensorHandleGetStatus(h, status));
  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(h, status);
  CHECK(TFE_TensorDebugInfoOnDeviceNumDims(info) == 1 && TFE_TensorDebugInfoOnDeviceDim(info, 0) == 2);
  TFE_DeleteTensorDebugInfo(info);
  TFE_DeleteTensorHandle(h);
  TF_DeleteTensor(dims);
}

static void count(void* calls) { ++*(int*)calls; }

static void cancellation(void) {
  TFE_CancellationManager* manager = TFE_NewCancellationManager();
  int calls = 0;
  TFE_CancelCallback callback = {count, &calls};
  TFE_CancellationToken kept = TFE_CancellationManagerGetToken(manager), dropped = TFE_CancellationManagerGetToken(manager),
                        late = TFE_CancellationManagerGetToken(manager);
  CHECK(TFE_CancellationManagerRegisterCallback(manager, kept, &callback, "kept"));
  CHECK(TFE_CancellationManagerRegisterCallback(manager, dropped, &callback, "dropped"));
  CHECK(TFE_CancellationManagerDeregisterCallback(manager, dropped) && !TFE_CancellationManagerIsCancelled(manager));
  TFE_CancellationManagerStartCancel(manager);
  CHECK(calls == 1 && TFE_CancellationManagerIsCancelled(manager) && !TFE_CancellationManagerIsCancelling(manager));
  CHECK(!TFE_CancellationManagerRegisterCallback(manager, late, &callback, "late"));
  CHECK(!TFE_CancellationManagerTryDeregisterCallback(manager, kept));

  TFE_Op* op = new_op("negate");
  feed(op, number(1));
  WORKS(TFE_OpSetCancellationManager(op, manager, status));
  GIVES(TF_CANCELLED, execute(op));
  TFE_DeleteCancellationManager(manager);
}

static void placement(void) {
  CHECK(TFE_ContextGetDevicePlacementPolicy(context) == TFE_DEVICE_PLACEMENT_WARN);
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
  CHECK(TFE_ContextGetDevicePlacementPolicy(context) == TFE_DEVICE_PLACEMENT_SILENT);
  for (int soft = 0; soft < 2; soft++) {
    TFE_ContextSetSoftDevicePlacement(context, soft, status);
    TFE_Op* op = new_op("Neg");
    feed(op, number(1));
    TFE_OpSetDevice(op, "/device:GPU:0", status);
    GIVES(soft ? TF_OK : TF_INVALID_ARGUMENT, TFE_DeleteTensorHandle(execute(op)));
  }
  WORKS(TFE_SetLogicalCpuDevices(context, 2, "/job:localhost/replica:0/task:0", status));
  TF_DeviceList* devices = TFE_ContextListDevices(context, status);
  CHECK(TF_DeviceListCount(devices) == 2);
  TF_DeleteDeviceList(devices);
  TF_Buffer* host = TF_NewBuffer();
  TFE_HostAddressSpace(context, host);
  CHECK(mentions(host, "/job:localhost/replica:0/task:0"));
  TF_DeleteBuffer(host);
}

int main(void) {
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_WARN);
  WORKS(context = TFE_NewContext(options, status));
  TFE_DeleteContextOptions(options);
  function_attributes();
  encoded_attributes();
  shapes();
  cancellation();
  placement();
  TFE_DeleteContext(context);
}
