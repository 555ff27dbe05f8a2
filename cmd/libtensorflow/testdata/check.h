// What the C tests share. A test exits with 0 if all of its checks hold.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"

static TF_Status* status;

#define CHECK(condition)                                                                                 \
  do {                                                                                                   \
    if (!(condition)) {                                                                                  \
      fprintf(stderr, "%s:%d: %s (status: %s)\n", __FILE__, __LINE__, #condition, TF_Message(status)); \
      exit(1);                                                                                           \
    }                                                                                                    \
  } while (0)

// Makes a call whose status must have this code.
#define GIVES(code, call) CHECK(((void)(call), TF_GetCode(status) == (code)))
#define WORKS(call) GIVES(TF_OK, call)

static inline TF_Tensor* scalar(float value) {
  TF_Tensor* t = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof value);
  *(float*)TF_TensorData(t) = value;
  return t;
}

// Returns a tensor's first float, and deletes the tensor.
static inline float take(TF_Tensor* t) {
  CHECK(t && TF_TensorType(t) == TF_FLOAT);
  float value = *(float*)TF_TensorData(t);
  TF_DeleteTensor(t);
  return value;
}

static inline TF_Output finish(TF_OperationDescription* d) {
  TF_Output out = {NULL, 0};
  WORKS(out.oper = TF_FinishOperation(d, status));
  return out;
}

static inline TF_Output placeholder(TF_Graph* g, const char* name, TF_DataType type) {
  TF_OperationDescription* d = TF_NewOperation(g, "Placeholder", name);
  TF_SetAttrType(d, "dtype", type);
  return finish(d);
}

static inline TF_Output unary(TF_Graph* g, const char* op, const char* name, TF_Output x) {
  TF_OperationDescription* d = TF_NewOperation(g, op, name);
  TF_AddInput(d, x);
  return finish(d);
}

static inline TF_Session* new_session(TF_Graph* g) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session;
  WORKS(session = TF_NewSession(g, options, status));
  TF_DeleteSessionOptions(options);
  return session;
}

// Runs with one feed and one fetch, and deletes the input.
static inline TF_Tensor* run(TF_Session* session, TF_Output feed, TF_Tensor* input, TF_Output fetch) {
  TF_Tensor* output;
  TF_SessionRun(session, NULL, &feed, &input, 1, &fetch, &output, 1, NULL, 0, NULL, status);
  TF_DeleteTensor(input);
  return output;
}

static inline bool mentions(const TF_Buffer* buffer, const char* text) {
  return buffer->length && memmem(buffer->data, buffer->length, text, strlen(text));
}
