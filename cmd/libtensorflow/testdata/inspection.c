// The less used calls on graphs, functions and sessions. This program passes on TensorFlow's library too.
#include "check.h"

#define BYTES(text) text, sizeof text - 1

// Says whether the buffer mentions the text, and deletes it.
static bool held(TF_Buffer* buffer, const char* text) {
  bool found = buffer && mentions(buffer, text);
  TF_DeleteBuffer(buffer);
  return found;
}

static TF_Output constant(TF_Graph* g, const char* name, float value) {
  TF_OperationDescription* d = TF_NewOperation(g, "Const", name);
  TF_Tensor* t = scalar(value);
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrTensor(d, "value", t, status);
  TF_DeleteTensor(t);
  return finish(d);
}

static void edges(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output a = constant(g, "a", 1), b = constant(g, "b", 2), first = unary(g, "Neg", "first", a);
  TF_OperationDescription* d = TF_NewOperation(g, "IdentityN", "both");
  TF_AddInputList(d, (TF_Output[]){a, b}, 2);
  TF_AddControlInput(d, first.oper);
  TF_ColocateWith(d, b.oper);
  TF_Operation *both = finish(d).oper, *found[2];

  TF_Output inputs[2];
  TF_OperationAllInputs(both, inputs, 2);
  CHECK(inputs[0].oper == a.oper && inputs[1].oper == b.oper);
  CHECK(TF_OperationInputType((TF_Input){both, 1}) == TF_FLOAT && TF_OperationNumOutputs(both) == 2);
  CHECK(TF_OperationOutputListLength(both, "output", status) == 2);
  GIVES(TF_INVALID_ARGUMENT, TF_OperationOutputListLength(both, "absent", status));
  CHECK(TF_OperationGetControlInputs(both, found, 2) == 1 && found[0] == first.oper);
  CHECK(TF_OperationGetControlOutputs(first.oper, found, 2) == 1 && found[0] == both);
  TF_Input consumers[2] = {0};
  CHECK(TF_OperationOutputConsumers(a, consumers, 1) == 2 && consumers[0].oper && !consumers[1].oper);

  TF_Buffer* def = TF_NewBuffer();
  WORKS(TF_OperationToNodeDef(both, def, status));
  CHECK(mentions(def, "^first") && mentions(def, "loc:@b"));
  GIVES(TF_INVALID_ARGUMENT, TF_GraphVersions(g, def, status));  // It is not empty.
  TF_DeleteBuffer(def);
  WORKS(TF_GraphVersions(g, def = TF_NewBuffer(), status));
  CHECK(def->length > 0);
  TF_DeleteBuffer(def);
  TF_DeleteGraph(g);
}

static void attributes(void) {
  static const char two_by_three[] = "\x12\x02\x08\x02\x12\x02\x08\x03";
  TF_Graph* g = TF_NewGraph();
  TF_OperationDescription* d = TF_NewOperation(g, "FIFOQueueV2", "queue");
  TF_SetAttrTypeList(d, "component_types", (TF_DataType[]){TF_FLOAT, TF_INT32}, 2);
  WORKS(TF_SetAttrTensorShapeProtoList(d, "shapes", (const void*[]){two_by_three, ""}, (size_t[]){8, 0}, 2, status));
  TF_SetAttrShape(d, "_shape", (int64_t[]){2, 3}, 2);
  TF_SetAttrFloat(d, "_weight", 0.5f);
  TF_Operation* queue = finish(d).oper;

  TF_Buffer *shapes[2], *shape = TF_NewBuffer();
  WORKS(TF_OperationGetAttrTensorShapeProtoList(queue, "shapes", shapes, 2, status));
  CHECK(shapes[1]->length == 0 && held(shapes[0], two_by_three));
  TF_DeleteBuffer(shapes[1]);
  WORKS(TF_OperationGetAttrTensorShapeProto(queue, "_shape", shape, status));
  CHECK(held(shape, two_by_three));
  float weight = 0;
  WORKS(TF_OperationGetAttrFloat(queue, "_weight", &weight, status));
  CHECK(weight == 0.5f);
  GIVES(TF_INVALID_ARGUMENT, TF_OperationGetAttrFloat(queue, "capacity", &weight, status));

  TF_Output handle = placeholder(g, "handle", TF_RESOURCE);
  CHECK(!TF_GetHandleShapeAndType(g, handle));
  static const char content[] = "\x08\x01\x12\x0c\x0a\x08\x12\x02\x08\x02\x12\x02\x08\x03\x10\x01";
  WORKS(TF_SetHandleShapeAndType(g, handle, BYTES(content), status));
  CHECK(held(TF_GetHandleShapeAndType(g, handle), two_by_three));
  d = TF_NewOperation(g, "ReadVariableOp", "read");
  TF_AddInput(d, handle);
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  CHECK(TF_GraphGetTensorNumDims(g, finish(d), status) == 2);
  TF_DeleteGraph(g);
}

static void importing(void) {
  TF_Graph *from = TF_NewGraph(), *g = TF_NewGraph();
  TF_Output x = constant(from, "x", 1), gate = constant(from, "gate", 0);
  TF_OperationDescription* d = TF_NewOperation(from, "Neg", "y");
  TF_AddInput(d, x);
  TF_AddControlInput(d, gate.oper);
  finish(d);
  TF_Buffer* def = TF_NewBuffer();
  WORKS(TF_GraphToGraphDef(from, def, status));

  TF_Operation *before = constant(g, "before", 0).oper, *other = constant(g, "other", 0).oper, *found[2];
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "in");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
  TF_ImportGraphDefOptionsAddControlDependency(options, before);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "gate", other);
  CHECK(TF_ImportGraphDefOptionsNumReturnOutputs(options) + TF_ImportGraphDefOptionsNumReturnOperations(options) == 0);
  WORKS(TF_GraphImportGraphDef(g, def, options, status));
  WORKS(TF_GraphImportGraphDef(g, def, options, status));
  TF_Operation* y = TF_GraphOperationByName(g, "in_1/y");
  CHECK(y && !strcmp(TF_OperationDevice(y), "/device:CPU:0"));
  CHECK(TF_OperationGetControlInputs(y, found, 2) == 1 && found[0] == other);
  CHECK(TF_OperationGetControlInputs(TF_GraphOperationByName(g, "in/x"), found, 2) == 1 && found[0] == before);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(def);
  TF_DeleteGraph(from);
  TF_DeleteGraph(g);
}

static void functions(void) {
  TF_Graph *body = TF_NewGraph(), *g = TF_NewGraph();
  TF_Output x = placeholder(body, "x", TF_FLOAT), y = unary(body, "Neg", "y", x), effect = unary(body, "Exp", "effect", x);
  TF_Function *f, *listed[2];
  WORKS(f = TF_GraphToFunctionWithControlOutputs(body, "negate", 0, -1, NULL, 1, &x, 1, &y, NULL, 1,
      (const TF_Operation*[]){effect.oper}, (const char*[]){"must_run"}, NULL, NULL, status));
  WORKS(TF_FunctionSetAttrValueProto(f, "note", BYTES("\x12\x05hello"), status));
  GIVES(TF_INVALID_ARGUMENT, TF_FunctionSetAttrValueProto(f, "note", BYTES("\x12\x7f"), status));
  WORKS(TF_GraphCopyFunction(g, f, NULL, status));
  CHECK(TF_GraphGetFunctions(g, listed, 2, status) == 1);

  TF_Buffer* buffer = TF_NewBuffer();
  GIVES(TF_INVALID_ARGUMENT, TF_FunctionGetAttrValueProto(listed[0], "absent", buffer, status));
  WORKS(TF_FunctionGetAttrValueProto(listed[0], "note", buffer, status));
  CHECK(held(buffer, "hello"));
  WORKS(TF_FunctionToFunctionDef(listed[0], buffer = TF_NewBuffer(), status));
  CHECK(held(buffer, "must_run"));
  WORKS(TF_GraphRemoveFunction(g, "negate", status));
  CHECK(TF_GraphNumFunctions(g) == 0);
  GIVES(TF_INVALID_ARGUMENT, TF_GraphRemoveFunction(g, "negate", status));
  TF_DeleteFunction(f);
  TF_DeleteFunction(listed[0]);
  TF_DeleteGraph(body);
  TF_DeleteGraph(g);
}

static void named_queue(void) {
  TF_Graph* g = TF_NewGraph();
  TF_OperationDescription* d = TF_NewOperation(g, "FIFOQueueV2", "queue");
  TF_SetAttrTypeList(d, "component_types", (TF_DataType[]){TF_FLOAT}, 1);
  TF_Output queue = finish(d), value = placeholder(g, "arg_tensor_enqueue_7", TF_FLOAT);
  TF_AddInput(d = TF_NewOperation(g, "QueueEnqueueV2", "fifo_queue_enqueue_7"), queue);
  TF_AddInputList(d, &value, 1);
  finish(d);
  TF_Session* session = new_session(g);
  TF_AddInput(d = TF_NewOperation(g, "QueueDequeueV2", "fifo_queue_dequeue_7"), queue);
  TF_SetAttrTypeList(d, "component_types", (TF_DataType[]){TF_FLOAT}, 1);
  finish(d);
  WORKS(TF_ExtendSession(session, status));

  GIVES(TF_INVALID_ARGUMENT, TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, 0, NULL, status));
  TF_Tensor* t = scalar(4);
  WORKS(TF_EnqueueNamedTensor(session, 7, t, status));
  GIVES(TF_INTERNAL, TF_EnqueueNamedTensor(session, 8, t, status));
  TF_DeleteTensor(t);
  CHECK(take(TF_DequeueNamedTensor(session, 7, status)) == 4);
  TF_DeviceList* devices = TF_SessionListDevices(session, status);
  CHECK(TF_DeviceListMemoryBytes(devices, 0, status) > 0);
  GIVES(TF_INVALID_ARGUMENT, TF_DeviceListMemoryBytes(devices, 9, status));
  TF_DeleteDeviceList(devices);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

static void integer_gradient(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_INT32), y = unary(g, "Square", "y", x), slope;
  WORKS(TF_AddGradients(g, &y, 1, &x, 1, NULL, status, &slope));
  TF_Tensor* t = TF_AllocateTensor(TF_INT32, NULL, 0, 4);
  *(int32_t*)TF_TensorData(t) = 3;
  TF_Session* session = new_session(g);
  WORKS(t = run(session, x, t, slope));
  CHECK(*(int32_t*)TF_TensorData(t) == 6);
  TF_DeleteTensor(t);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

static void tensor_from_proto(void) {
  TF_Buffer* proto = TF_NewBufferFromString(BYTES("\x08\x01\x12\x04\x12\x02\x08\x03\x2a\x04\x00\x00\x20\x41"));
  TF_Tensor* t = scalar(0);
  WORKS(TF_TensorFromProto(proto, t, status));
  CHECK(TF_TensorElementCount(t) == 3 && (uintptr_t)TF_TensorData(t) % TF_TensorDefaultAlignment() == 0);
  CHECK(take(t) == 10);
  TF_DeleteBuffer(proto);
}

int main(void) {
  status = TF_NewStatus();
  edges();
  attributes();
  importing();
  functions();
  named_queue();
  integer_gradient();
  tensor_from_proto();
}
