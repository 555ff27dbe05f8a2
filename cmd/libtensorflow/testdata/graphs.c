// Edited graphs, sessions by name, saved models, op lists and log listeners.
#include "check.h"
#include "tensorflow/c/eager/c_api.h"

static void edits(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output a = placeholder(g, "a", TF_FLOAT), b = placeholder(g, "b", TF_FLOAT), y = unary(g, "Neg", "y", a);
  WORKS(TF_UpdateEdge(g, b, (TF_Input){y.oper, 0}, status));
  CHECK(TF_OperationInput((TF_Input){y.oper, 0}).oper == b.oper && TF_OperationOutputNumConsumers(a) == 0);
  TF_AddOperationControlInput(g, y.oper, a.oper);
  CHECK(TF_OperationNumControlOutputs(a.oper) == 1);
  TF_RemoveAllControlInputs(g, y.oper);
  TF_SetRequestedDevice(g, y.oper, "/cpu:0");
  CHECK(TF_OperationNumControlInputs(y.oper) == 0 && strcmp(TF_OperationDevice(y.oper), "/cpu:0") == 0);

  TF_Buffer five = {"\x18\x05", 2, NULL};  // An AttrValue.
  int64_t value;
  WORKS(TF_SetAttr(g, y.oper, "_n", &five, status));
  WORKS(TF_OperationGetAttrInt(y.oper, "_n", &value, status));
  CHECK(value == 5 && TF_OperationGetNumAttrs(y.oper) == 2);
  WORKS(TF_ClearAttr(g, y.oper, "_n", status));
  char name[2] = {0};
  WORKS(TF_OperationGetAttrName(y.oper, 0, name, status));
  CHECK(TF_OperationGetAttrNameLength(y.oper, 0) == 1 && name[0] == 'T');

  TF_Session* session = new_session(g);
  CHECK(take(run(session, b, scalar(2), y)) == -2);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

static void by_name(void) {
  TF_Graph* g = TF_NewGraph();
  unary(g, "Neg", "y", placeholder(g, "x", TF_FLOAT));
  TF_Buffer* def = TF_NewBuffer();
  WORKS(TF_GraphToGraphDef(g, def, status));
  TF_DeleteGraph(g);

  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_DeprecatedSession* session = TF_NewDeprecatedSession(options, status);
  WORKS(TF_ExtendGraph(session, def->data, def->length, status));
  TF_DeleteBuffer(def);
  static const char more[] = "\x0a\x17\x0a\x01z\x12\x06Square\x1a\x01y\x2a\x07\x0a\x01T\x12\x02\x30\x01";  // z = Square(y)
  WORKS(TF_ExtendGraph(session, more, sizeof more - 1, status));

  const char *x = "x:0", *z = "z:0", *absent = "w:0", *handle;
  TF_Tensor *input = scalar(3), *output;
  WORKS(TF_Run(session, NULL, &x, &input, 1, &z, &output, 1, NULL, 0, NULL, status));
  CHECK(take(output) == 9);
  GIVES(TF_NOT_FOUND, TF_Run(session, NULL, &x, &input, 1, &absent, &output, 1, NULL, 0, NULL, status));
  WORKS(TF_PRunSetup(session, &x, 1, &z, 1, NULL, 0, &handle, status));
  WORKS(TF_PRun(session, handle, &x, &input, 1, &z, &output, 1, NULL, 0, status));
  CHECK(take(output) == 9);
  TF_DeletePRunHandle(handle);

  WORKS(TF_Reset(options, NULL, 0, status));
  GIVES(TF_CANCELLED, TF_Run(session, NULL, &x, &input, 1, &z, &output, 1, NULL, 0, NULL, status));
  WORKS(TF_DeleteDeprecatedSession(session, status));
  TF_DeleteSessionOptions(options);
  TF_DeleteTensor(input);
}

static void saved_model(const char* dir) {
  TF_Graph* g = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Buffer *config = TF_CreateConfig(0, 0, 2), *meta = TF_NewBuffer();
  WORKS(TF_SetConfig(options, config->data, config->length, status));
  TF_Session* session;
  WORKS(session = TF_LoadSessionFromSavedModel(options, NULL, dir, (const char*[]){"serve"}, 1, g, meta, status));
  CHECK(mentions(meta, "tensorflow/serving/predict") && mentions(meta, "_generic_user_object"));  // Runnel reads neither.
  TF_DeviceList* devices = TF_SessionListDevices(session, status);
  CHECK(TF_DeviceListCount(devices) == 2 && TF_DeviceListIncarnation(devices, 1, status) != 0);
  GIVES(TF_INVALID_ARGUMENT, TF_LoadSessionFromSavedModel(options, NULL, dir, (const char*[]){"serve"}, 1, g, NULL, status));
  TF_DeleteDeviceList(devices);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteSessionOptions(options);
  TF_DeleteBuffer(config);
  TF_DeleteBuffer(meta);
  TF_DeleteGraph(g);
}

static void op_lists(void) {
  TF_Buffer *neg = TF_GetRegisteredKernelsForOp("Neg", status), *none = TF_GetRegisteredKernelsForOp("Nothing", status);
  TF_Buffer* all = TF_GetAllRegisteredKernels(status);
  CHECK(mentions(neg, "CPU") && none->length == 0 && mentions(all, "Conv2D"));
  CHECK(TF_OpIsStateful("RandomUniform", status) && !TF_OpIsStateful("Neg", status));
  CHECK(strcmp(TF_GetNumberAttrForOpListInput("AddN", 0, status), "N") == 0);
  GIVES(TF_NOT_FOUND, TF_GetNumberAttrForOpListInput("Neg", 0, status));
  TF_DeleteBuffer(neg);
  TF_DeleteBuffer(none);
  TF_DeleteBuffer(all);
}

static char heard[64];

static void hear(const char* message) { strncat(heard, message, 16); }

static void listeners(void) {
  TF_RegisterLogListener(hear);
  TF_RegisterLogListener(hear);
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_STRING);
  const TF_Operation* print = unary(g, "PrintV2", "print", x).oper;
  TF_Session* session = new_session(g);
  TF_Tensor* input = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(input));
  TF_StringCopy(TF_TensorData(input), "hi", 2);
  WORKS(TF_SessionRun(session, NULL, &x, &input, 1, NULL, NULL, 0, &print, 1, NULL, status));
  CHECK(strcmp(heard, "hi\nhi\n") == 0);

  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  TFE_TensorHandle* text = TFE_NewTensorHandle(input, status);
  TFE_Op* op = TFE_NewOp(context, "PrintV2", status);
  TFE_OpAddInput(op, text, status);
  WORKS(TFE_Execute(op, NULL, &(int){0}, status));
  CHECK(strcmp(heard, "hi\nhi\nhi\nhi\n") == 0);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(text);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteTensor(input);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  CHECK(argc == 2);
  edits();
  by_name();
  saved_model(argv[1]);
  op_lists();
  listeners();
}
