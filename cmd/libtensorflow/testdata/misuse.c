// Mistakes, most of which crash TensorFlow's library, give errors and leave everything working.
#include "check.h"

static void nulls(void) {
  CHECK(TF_TensorType(NULL) == 0 && TF_NumDims(NULL) == -1 && TF_Dim(NULL, 0) == -1 && TF_TensorElementCount(NULL) == -1);
  CHECK(!TF_TensorData(NULL) && TF_TensorByteSize(NULL) == 0 && !TF_TensorIsAligned(NULL) && !TF_TensorMaybeMove(NULL));
  TF_SetShape(NULL, NULL, 0);
  CHECK(!TF_NewBufferFromString(NULL, 8) && TF_GetBuffer(NULL).length == 0);
  TF_SetPayload(NULL, "key", "value");
  TF_ForEachPayload(NULL, NULL, NULL);
  CHECK(TF_GetCode(NULL) == TF_INVALID_ARGUMENT && !*TF_Message(NULL));
}

static void sizes(void) {
  CHECK(!TF_NewShapeAndTypeList(INT32_MAX));
  size_t length = 16 << 20;
  char* text = calloc(length + 1, 1);
  for (size_t i = 0; i < length; i++) text[i] = "x{"[i % 2];
  GIVES(TF_INVALID_ARGUMENT, TFE_GetServerDef(text, status));
  CHECK(strstr(TF_Message(status), "nesting"));
  free(text);
}

int main(void) {
  status = TF_NewStatus();
  nulls();
  sizes();
  TF_Graph *g = TF_NewGraph(), *other = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y = unary(g, "Neg", "y", x), foreign = placeholder(other, "x", TF_FLOAT);
  TF_Session* session = new_session(g);

  CHECK(!TF_AllocateTensor(TF_FLOAT, (int64_t[]){-1}, 1, 4));
  CHECK(!TF_AllocateTensor(TF_FLOAT, (int64_t[]){INT64_MAX, 4}, 2, 4));
  CHECK(!TF_AllocateTensor(TF_FLOAT, NULL, 0, SIZE_MAX));
  TF_Tensor* stretched = scalar(1);
  CHECK(TF_Dim(stretched, 0) == -1);
  TF_SetShape(stretched, (int64_t[]){1000}, 1);
  GIVES(TF_INVALID_ARGUMENT, run(session, x, stretched, y));
  GIVES(TF_INVALID_ARGUMENT, run(session, x, TF_AllocateTensor(TF_STRING, (int64_t[]){9}, 1, 8), y));
  GIVES(TF_INVALID_ARGUMENT, run(session, x, TF_AllocateTensor(TF_RESOURCE, NULL, 0, 8), y));
  GIVES(TF_INVALID_ARGUMENT, run(session, x, NULL, y));
  GIVES(TF_INVALID_ARGUMENT, run(NULL, x, scalar(1), y));
  GIVES(TF_INVALID_ARGUMENT, run((TF_Session*)g, x, scalar(1), y));
  GIVES(TF_INVALID_ARGUMENT, run(session, x, scalar(1), (TF_Output){NULL, 0}));
  GIVES(TF_INVALID_ARGUMENT, run(session, foreign, scalar(1), y));
  GIVES(TF_INVALID_ARGUMENT, TF_SessionRun(session, NULL, NULL, NULL, -1, NULL, NULL, 0, NULL, 0, NULL, status));
  GIVES(TF_INVALID_ARGUMENT, TF_SessionPRun(session, "made up", NULL, NULL, 0, NULL, NULL, 0, NULL, 0, status));

  TF_OperationDescription* d = TF_NewOperation(g, "Neg", "bad");
  TF_AddInput(d, (TF_Output){NULL, 0});
  GIVES(TF_INVALID_ARGUMENT, TF_FinishOperation(d, status));
  GIVES(TF_INVALID_ARGUMENT, TF_FinishOperation(d, status));
  GIVES(TF_OUT_OF_RANGE, TF_GraphGetTensorNumDims(g, (TF_Output){y.oper, 5}, status));
  GIVES(TF_INVALID_ARGUMENT, TF_OperationGetAttrType(y.oper, "T", NULL, status));
  CHECK(TF_OperationInput((TF_Input){y.oper, 5}).oper == NULL);
  TF_DeleteGraph(other);
  TF_DeleteGraph(other);
  CHECK(TF_OperationName(foreign.oper) == NULL);
  GIVES(TF_UNIMPLEMENTED, TF_GraphImportGraphDefWithResultsNoSerialization(NULL, NULL, NULL, status));

  CHECK(take(run(session, x, scalar(1), y)) == -1);
  WORKS(TF_DeleteSession(session, status));
  TF_DeleteGraph(g);
}
