// Loads the plugins that its arguments name, and applies the op Scale.
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

static void check(TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();
  for (int i = 1; i < argc; i++) {
    TF_DeleteLibraryHandle(TF_LoadLibrary(argv[i], status));  // The ops stay.
    check(status);
  }
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* ctx = TFE_NewContext(options, status);
  check(status);
  TFE_Op* op = TFE_NewOp(ctx, "Scale", status);
  check(status);

  TF_Tensor* x = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float));
  *(float*)TF_TensorData(x) = 21;
  TFE_TensorHandle *in = TFE_NewTensorHandle(x, status), *out;
  TFE_OpAddInput(op, in, status);
  TFE_Execute(op, &out, &(int){1}, status);
  check(status);
  TF_Tensor* y = TFE_TensorHandleResolve(out, status);
  check(status);
  printf("%g\n", *(float*)TF_TensorData(y));

  TF_DeleteTensor(x), TF_DeleteTensor(y);
  TFE_DeleteTensorHandle(in), TFE_DeleteTensorHandle(out);
  TFE_DeleteOp(op);
  TFE_DeleteContext(ctx);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
}
