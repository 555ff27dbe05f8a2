// What the tests of kernels and devices share. Each passes on TensorFlow's library too,
// but for the parts under OURS: there TensorFlow aborts, lacks the function, or is meant to differ.
#include <pthread.h>
#include <stdatomic.h>

#include "../check.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/kernels_experimental.h"
#include "tensorflow/c/ops.h"

#ifdef REAL_TENSORFLOW
#define OURS if (0)
#else
#define OURS if (1)
#endif

#define TASK "/job:localhost/replica:0/task:0/device:"
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
// LIST(type, a, b) is two arguments: an array and its length.
#define LIST(type, ...) (type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__}))
#define DIMS(...) LIST(int64_t, __VA_ARGS__)

// Gives a callback, which may be on any thread, a status of its own for CHECK.
static inline void drop_status(TF_Status** s) { TF_DeleteStatus(*s); }
#define OWN_STATUS __attribute__((cleanup(drop_status))) TF_Status* status = TF_NewStatus()

static inline float* floats(const TF_Tensor* t) { return TF_TensorData(t); }

static inline bool is_text(TF_StringView view, const char* text) {
  return view.len == strlen(text) && memcmp(view.data, text, view.len) == 0;
}

static inline TF_Tensor* integer(int32_t value) {
  TF_Tensor* t = TF_AllocateTensor(TF_INT32, NULL, 0, sizeof value);
  *(int32_t*)TF_TensorData(t) = value;
  return t;
}

// Returns first, first + 1, and so on.
static inline TF_Tensor* ramp(float first, int64_t count) {
  TF_Tensor* t = TF_AllocateTensor(TF_FLOAT, &count, 1, count * sizeof(float));
  for (int i = 0; i < count; i++) floats(t)[i] = first + i;
  return t;
}

// ---- Ops and kernels ----

// Each spec is "<" and an input, ">" and an output, or an attribute.
static inline TF_OpDefinitionBuilder* signature(const char* name, void (*shape)(TF_ShapeInferenceContext*, TF_Status*),
                                                const char** specs, int count) {
  TF_OpDefinitionBuilder* b = TF_NewOpDefinitionBuilder(name);
  for (int i = 0; i < count; i++) {
    if (specs[i][0] == '<') TF_OpDefinitionBuilderAddInput(b, specs[i] + 1);
    else if (specs[i][0] == '>') TF_OpDefinitionBuilderAddOutput(b, specs[i] + 1);
    else TF_OpDefinitionBuilderAddAttr(b, specs[i]);
  }
  TF_OpDefinitionBuilderSetShapeInferenceFunction(b, shape);
  return b;
}
#define SIGNATURE(name, ...) signature(name, TF_ShapeInferenceContextSetUnknownShape, LIST(const char*, __VA_ARGS__))

static inline void define_stateful(TF_OpDefinitionBuilder* b) {
  TF_OpDefinitionBuilderSetIsStateful(b, true);
  TF_OpDefinitionBuilderSetAllowsUninitializedInput(b, true);
  WORKS(TF_RegisterOpDefinition(b, status));
}

static inline void add_kernel(TF_KernelBuilder* b) { WORKS(TF_RegisterKernelBuilder("kernel", b, status)); }

// Defines a stateful op, with a kernel that has no state.
#define DEFINE(name, compute, ...) \
  (define_stateful(SIGNATURE(name, __VA_ARGS__)), add_kernel(TF_NewKernelBuilder(name, "CPU", NULL, compute, NULL)))

static inline TF_Tensor* input(TF_OpKernelContext* ctx, int i) {
  OWN_STATUS;
  TF_Tensor* t;
  WORKS(TF_GetInput(ctx, i, &t, status));
  return t;
}

// Deletes the tensor.
static inline void give(TF_OpKernelContext* ctx, int i, TF_Tensor* t) {
  OWN_STATUS;
  WORKS(TF_SetOutput(ctx, i, t, status));
  TF_DeleteTensor(t);
}

// ---- Graphs ----

static inline TF_OperationDescription* describe(TF_Graph* g, const char* op, const char* name, const TF_Output* in, int count) {
  TF_OperationDescription* d = TF_NewOperation(g, op, name);
  for (int i = 0; i < count; i++) TF_AddInput(d, in[i]);
  return d;
}
#define DESCRIBE(g, op, name, ...) describe(g, op, name, LIST(TF_Output, __VA_ARGS__))
#define NODE(...) finish(DESCRIBE(__VA_ARGS__))

// Deletes the tensor.
static inline TF_Output literal(TF_Graph* g, const char* name, TF_Tensor* value) {
  TF_OperationDescription* d = TF_NewOperation(g, "Const", name);
  TF_SetAttrType(d, "dtype", TF_TensorType(value));
  WORKS(TF_SetAttrTensor(d, "value", value, status));
  TF_DeleteTensor(value);
  return finish(d);
}

static inline TF_Tensor* fetch(TF_Session* session, TF_Output out) {
  TF_Tensor* result = NULL;
  TF_SessionRun(session, NULL, NULL, NULL, 0, &out, &result, 1, NULL, 0, NULL, status);
  return result;
}

static inline void end(TF_Session* session, TF_Graph* g) {
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

// ---- Eager ops ----

static inline TFE_Context* context_with(int cpus, bool async) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TF_Buffer* config = TF_CreateConfig(0, 0, cpus);
  WORKS(TFE_ContextOptionsSetConfig(options, config->data, config->length, status));
  TFE_ContextOptionsSetAsync(options, async);
  TFE_Context* ctx;
  WORKS(ctx = TFE_NewContext(options, status));
  TF_DeleteBuffer(config);
  TFE_DeleteContextOptions(options);
  return ctx;
}

// Deletes the tensor.
static inline TFE_TensorHandle* handle_of(TF_Tensor* t) {
  TFE_TensorHandle* h;
  WORKS(h = TFE_NewTensorHandle(t, status));
  TF_DeleteTensor(t);
  return h;
}

// Returns a handle's first float, and deletes the handle.
static inline float value_of(TFE_TensorHandle* h) {
  TF_Tensor* t;
  CHECK(h);
  WORKS(t = TFE_TensorHandleResolve(h, status));
  TFE_DeleteTensorHandle(h);
  return take(t);
}

static inline TFE_Op* prepare(TFE_Context* ctx, const char* name, TFE_TensorHandle** inputs, int count) {
  TFE_Op* op;
  WORKS(op = TFE_NewOp(ctx, name, status));
  for (int i = 0; i < count; i++) WORKS(TFE_OpAddInput(op, inputs[i], status));
  return op;
}
#define PREPARE(ctx, name, ...) prepare(ctx, name, LIST(TFE_TensorHandle*, __VA_ARGS__))

static inline TFE_Op* on(const char* device, TFE_Op* op) {
  WORKS(TFE_OpSetDevice(op, device, status));
  return op;
}

// Runs and deletes an op, and returns its output, if it has one.
static inline TFE_TensorHandle* execute(TFE_Op* op) {
  TFE_TensorHandle* result = NULL;
  TFE_Execute(op, &result, &(int){1}, status);
  TFE_DeleteOp(op);
  return TF_GetCode(status) == TF_OK ? result : NULL;
}
#define CALL(...) execute(PREPARE(__VA_ARGS__))

static inline TFE_Op* of_floats(TFE_Op* op) {
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  return op;
}

static inline TFE_Op* variable_op(TFE_Context* ctx, const char* name) {
  TFE_Op* op = of_floats(prepare(ctx, "VarHandleOp", NULL, 0));
  WORKS(TFE_OpSetAttrShape(op, "shape", NULL, -1, status));
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  return op;
}

static inline TFE_TensorHandle* read_of(TFE_Context* ctx, TFE_TensorHandle* variable) {
  return execute(of_floats(PREPARE(ctx, "ReadVariableOp", variable)));
}
