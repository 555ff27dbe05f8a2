// What a kernel can do while it runs: inputs, outputs, memory and failures.
#include "extending.h"

// More floats than the library would copy.
enum { LARGE = 1 << 14 };

static void inspect(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  TF_Tensor* t = NULL;
  CHECK(TF_NumInputs(ctx) == 3 && TF_NumOutputs(ctx) == 1);
  CHECK(TF_InputDatatype(ctx, 0) == TF_INT32 && TF_ExpectedOutputDataType(ctx, 0) == TF_FLOAT);
  GIVES(TF_OUT_OF_RANGE, TF_GetInput(ctx, 3, &t, status));
  GIVES(TF_OUT_OF_RANGE, TF_GetInput(ctx, -1, &t, status));
  GIVES(TF_OUT_OF_RANGE, TF_IsRefInput(ctx, 3, status));
  GIVES(TF_INVALID_ARGUMENT, TF_GetInputByName(ctx, "absent", &t, status));
  GIVES(TF_INVALID_ARGUMENT, TF_GetInputByName(ctx, "terms", &t, status));
  CHECK(!t && !TF_IsRefInput(ctx, 0, status));
  WORKS(TF_GetInputByName(ctx, "times", &t, status));
  int times = *(int32_t*)TF_TensorData(t);
  GIVES(TF_OUT_OF_RANGE, TF_SetOutput(ctx, 1, t, status));
  TF_DeleteTensor(t);

  TF_InputRange_Args range = {.struct_size = TF_InputRange_Args_STRUCT_SIZE, .status = status};
  GIVES(TF_INVALID_ARGUMENT, TF_InputRange(ctx, "absent", &range));
  WORKS(TF_InputRange(ctx, "terms", &range));
  CHECK(range.start == 1 && range.stop == 3);
  CHECK(TF_IsHostMemoryInput(ctx, 2, status) && !TF_IsHostMemoryInput(ctx, 0, status) && !TF_IsHostMemoryOutput(ctx, 0, status));
  GIVES(TF_OUT_OF_RANGE, TF_IsHostMemoryInput(ctx, 3, status));

  CHECK(is_text(TF_GetOpKernelName(ctx), "sum") && is_text(TF_GetOpKernelRequestedInput(ctx, 1), "x"));
  CHECK(is_text(TF_GetDeviceName(ctx), TASK "CPU:0") && TF_GetDeviceId(ctx) == 0);
  CHECK(is_text(TF_GetResourceMgrDefaultContainerName(ctx), "localhost") && TF_GetGraphDefVersion(ctx) > 2000);
  CHECK(TF_StepId(ctx) == TF_GetStepId(ctx) && TF_GetFrameId(ctx) == 0 && TF_GetIterId(ctx) == 0);
  GIVES(TF_FAILED_PRECONDITION, TF_GetStream(ctx, status));
  TF_Buffer *config = TF_NewBuffer(), *library = TF_NewBuffer(), *handle = TF_NewBuffer();
  WORKS(TF_GetSerializedConfigProto(ctx, config, status));
  WORKS(TF_GetSerializedFunctionDefLibrary(ctx, library, status));
  OURS GIVES(TF_INVALID_ARGUMENT, TF_GetSerializedResourceHandleProto(ctx, 0, handle, status));
  TF_DeleteBuffer(config), TF_DeleteBuffer(library), TF_DeleteBuffer(handle);

  TF_AllocatorAttributes attrs = {0, true};
  GIVES(TF_INVALID_ARGUMENT, TF_AllocateTemp(ctx, TF_DOUBLE, DIMS(3), &attrs, status));
  attrs.struct_size = TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE;
  WORKS(t = TF_AllocateTemp(ctx, TF_DOUBLE, DIMS(3), &attrs, status));
  CHECK(TF_TensorByteSize(t) == 24 && TF_TensorIsAligned(t));
  TF_DeleteTensor(t);

  GIVES(TF_INTERNAL, TF_AllocateOutput(ctx, 1, TF_FLOAT, NULL, 0, 4, status));
  OURS GIVES(TF_INVALID_ARGUMENT, TF_AllocateOutput(ctx, 0, TF_FLOAT, DIMS(-2), 4, status));
  OURS GIVES(TF_RESOURCE_EXHAUSTED, TF_AllocateOutput(ctx, 0, TF_FLOAT, DIMS(1LL << 50), 4, status));
  OURS GIVES(TF_FAILED_PRECONDITION, TF_GetMutableOutput(ctx, 0, status));
  int forwarded;
  WORKS(TF_DeleteTensor(TF_ForwardInputOrAllocateOutput(ctx, LIST(int, 0), 0, NULL, 0, &forwarded, status)));
  WORKS(t = TF_GetMutableOutput(ctx, 0, status));
  *floats(t) = times * (take(input(ctx, 1)) + take(input(ctx, 2)));
  CHECK(forwarded == -1);
  TF_DeleteTensor(t);
}

static void context(void) {
  define_stateful(SIGNATURE("Inspect", "<times: int32", "<terms: N * float", ">sum: float", "N: int"));
  TF_KernelBuilder* b = TF_NewKernelBuilder("Inspect", "CPU", NULL, inspect, NULL);
  TF_KernelBuilder_HostMemory(b, "terms");
  add_kernel(b);
  TF_Graph* g = TF_NewGraph();
  TF_Output x = literal(g, "x", scalar(2)), y = literal(g, "y", scalar(5));
  TF_OperationDescription* d = DESCRIBE(g, "Inspect", "sum", literal(g, "times", integer(3)));
  TF_AddInputList(d, LIST(TF_Output, x, y));
  TF_Output sum = finish(d);
  TF_Session* session = new_session(g);
  CHECK(take(fetch(session, sum)) == 21);
  end(session, g);
}

// Gives twice its input, and the input and output of the run before, which it has kept.
static void delay(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  static TF_Tensor* kept[2];
  TF_Tensor *in = input(ctx, 0), *out;
  int64_t count = TF_Dim(in, 0);
  WORKS(out = TF_AllocateOutput(ctx, 0, TF_FLOAT, &count, 1, count * sizeof(float), status));
  CHECK(TF_TensorIsAligned(in) && TF_TensorIsAligned(out));
  for (int i = 0; i < count; i++) floats(out)[i] = 2 * floats(in)[i];
  for (int i = 0; i < 2; i++) give(ctx, 1 + i, kept[i] ? kept[i] : ramp(0, count));
  kept[0] = in, kept[1] = out;
}

static void memory(void) {
  DEFINE("Delay", delay, "<x: float", ">twice: float", ">last_in: float", ">last_out: float");
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y = unary(g, "Delay", "y", unary(g, "Neg", "minus", x));
  TF_Output fetches[] = {unary(g, "Neg", "twice", y), {y.oper, 1}, {y.oper, 2}};
  TF_Session* session = new_session(g);
  int64_t counts[] = {LARGE, LARGE, LARGE, 3, 3, 1000, 1000};
  for (int i = 0; i < COUNT(counts); i++) {
    TF_Tensor *in = ramp(i, counts[i]), *out[3];
    WORKS(TF_SessionRun(session, NULL, &x, &in, 1, fetches, out, 3, NULL, 0, NULL, status));
    for (int j = 0; j < counts[i]; j++) CHECK(floats(out[0])[j] == 2 * (i + j));
    for (int j = 0; i > 0 && j < counts[i - 1]; j++) CHECK(floats(out[1])[j] == -(i - 1 + j) && floats(out[2])[j] == -2 * (i - 1 + j));
    for (int j = 0; j < 3; j++) TF_DeleteTensor(out[j]);
    TF_DeleteTensor(in);
  }
  end(session, g);
}

// Moves the first output that it allocated to second place.
static void swap(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  TF_Tensor* first;
  WORKS(first = TF_AllocateOutput(ctx, 0, TF_FLOAT, DIMS(LARGE), LARGE * sizeof(float), status));
  for (int i = 0; i < LARGE; i++) floats(first)[i] = 7;
  give(ctx, 1, first);
  give(ctx, 0, ramp(2, LARGE));
}

static void replaced_output(void) {
  DEFINE("Swap", swap, ">a: float", ">b: float");
  TF_Graph* g = TF_NewGraph();
  TF_Output a = finish(TF_NewOperation(g, "Swap", "swap")), y = NODE(g, "Sub", "y", a, {a.oper, 1});
  TF_Session* session = new_session(g);
  CHECK(take(fetch(session, y)) == -5);
  end(session, g);
}

static void label(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  TF_Tensor* out;
  WORKS(out = TF_AllocateOutput(ctx, 0, TF_STRING, DIMS(2), 2 * sizeof(TF_TString), status));
  TF_StringView device = TF_GetDeviceName(ctx);
  TF_TString_Copy(TF_TensorData(out), device.data, device.len);
  TF_DeleteTensor(out);
}

static void misbehave(void* state, TF_OpKernelContext* ctx) {
  OWN_STATUS;
  (void)state;
  float how = take(input(ctx, 0));
  if (how == 1) give(ctx, 0, integer(1));
  if (how == 2) {
    TF_SetStatus(status, TF_DATA_LOSS, "the first failure");
    TF_OpKernelContext_Failure(ctx, status);
    TF_SetStatus(status, TF_ABORTED, "the second");
    TF_OpKernelContext_Failure(ctx, status);
  }
  if (how == 3) TF_OpKernelContext_Failure(ctx, status), give(ctx, 0, scalar(7));
}

static void failures(void) {
  DEFINE("Misbehave", misbehave, "<how: float", ">y: float");
  TF_Graph* g = TF_NewGraph();
  TF_Output how = placeholder(g, "how", TF_FLOAT), y = unary(g, "Misbehave", "y", how);
  TF_Session* session = new_session(g);
  GIVES(TF_INTERNAL, run(session, how, scalar(0), y));
  OURS GIVES(TF_INTERNAL, run(session, how, scalar(1), y));
  GIVES(TF_DATA_LOSS, run(session, how, scalar(2), y));
  CHECK(strstr(TF_Message(status), "the first failure") && take(run(session, how, scalar(3), y)) == 7);
  end(session, g);
}

static void strings_and_devices(void) {
  DEFINE("Label", label, ">text: string");
  TFE_Context* ctx = context_with(2, false);
  TFE_TensorHandle* h = execute(on("/device:CPU:1", prepare(ctx, "Label", NULL, 0)));
  TF_Tensor* t;
  WORKS(t = TFE_TensorHandleResolve(h, status));
  TF_TString* texts = TF_TensorData(t);
  CHECK(is_text((TF_StringView){TF_TString_GetDataPointer(texts), TF_TString_GetSize(texts)}, TASK "CPU:1"));
  CHECK(TF_TString_GetSize(texts + 1) == 0);
  TF_DeleteTensor(t);
  TFE_DeleteTensorHandle(h);
  TFE_DeleteContext(ctx);
}

int main(void) {
  status = TF_NewStatus();
  context();
  memory();
  OURS replaced_output();
  failures();
  strings_and_devices();
}
