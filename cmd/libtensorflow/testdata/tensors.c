// Memory that changes hands, and values that have no plain bytes.
#include "check.h"

static int released;

static void release(void* data, size_t size, void* arg) {
  (void)size, (void)arg;
  free(data);
  released++;
}

// Small results are copied and large ones pinned. Neither may alias the feed or a later result.
static void results_are_the_callers(int64_t count) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y = unary(g, "Identity", "y", x);
  TF_Session* session = new_session(g);
  float* data = aligned_alloc(64, count * sizeof *data);
  for (int i = 0; i < count; i++) data[i] = i;
  released = 0;
  TF_Tensor* first = run(session, x, TF_NewTensor(TF_FLOAT, &count, 1, data, count * sizeof *data, release, NULL), y);
  CHECK(first && released == 1 && TF_TensorIsAligned(first) && TF_TensorMaybeMove(first));
  TF_Tensor *view = scalar(0), *second;
  WORKS(TF_TensorBitcastFrom(first, TF_FLOAT, view, &count, 1, status));
  CHECK(!TF_TensorMaybeMove(first));
  WORKS(second = run(session, x, first, y));
  memset(TF_TensorData(second), 0, TF_TensorByteSize(second));
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
  CHECK(((float*)TF_TensorData(view))[count - 1] == count - 1);
  TF_DeleteTensor(view);
  TF_DeleteTensor(second);
}

static void strings(void) {
  static const char text[] = "more than the twenty-two bytes that fit inside";
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_STRING), y = unary(g, "Identity", "y", x);
  TF_Session* session = new_session(g);
  TF_Tensor *input = TF_AllocateTensor(TF_STRING, (int64_t[]){3}, 1, 3 * sizeof(TF_TString)), *output;
  TF_TString* in = TF_TensorData(input);
  TF_TString_Copy(&in[1], text, 9);
  TF_TString_AppendN(&in[1], text + 9, sizeof text - 10);
  TF_TString_AssignView(&in[2], text, 4);
  WORKS(TF_SessionRun(session, NULL, &x, &input, 1, &y, &output, 1, NULL, 0, NULL, status));
  TF_TString_Dealloc(&in[1]);
  TF_DeleteTensor(input);
  TF_TString* out = TF_TensorData(output);
  CHECK(TF_TString_GetSize(&out[0]) == 0 && strcmp(TF_TString_GetDataPointer(&out[1]), text) == 0);
  CHECK(strcmp(TF_TString_GetDataPointer(&out[2]), "more") == 0);
  CHECK(strcmp(TF_TString_Resize(&out[1], 4, '-'), "more") == 0 && TF_TString_GetType(&out[1]) == TF_TSTR_SMALL);
  CHECK(strcmp(TF_TString_Resize(&out[1], 6, '-'), "more--") == 0);
  TF_DeleteTensor(output);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

static void handles_can_be_fed_back(void) {
  TF_Graph* g = TF_NewGraph();
  TF_OperationDescription* d = TF_NewOperation(g, "VarHandleOp", "v");
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", NULL, 0);
  TF_Output v = finish(d), x = placeholder(g, "x", TF_FLOAT), handle = placeholder(g, "handle", TF_RESOURCE);
  d = TF_NewOperation(g, "AssignVariableOp", "assign");
  TF_AddInput(d, v);
  TF_AddInput(d, x);
  const TF_Operation* assign = finish(d).oper;
  d = TF_NewOperation(g, "ReadVariableOp", "read");
  TF_AddInput(d, handle);
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_Output read = finish(d);

  TF_Session* session = new_session(g);
  TF_Tensor *value = scalar(7), *fetched;
  WORKS(TF_SessionRun(session, NULL, &x, &value, 1, &v, &fetched, 1, &assign, 1, NULL, status));
  TF_DeleteTensor(value);
  CHECK(take(run(session, handle, fetched, read)) == 7);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}

int main(void) {
  status = TF_NewStatus();
  results_are_the_callers(16);
  results_are_the_callers(1 << 16);
  strings();
  handles_can_be_fed_back();
}
