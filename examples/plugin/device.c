// A custom device that prints the name of each op that is placed on it, and runs the op on the CPU.
#include <stdio.h>

#include "tensorflow/c/eager/c_api_experimental.h"

#define LOGGER "/job:localhost/replica:0/task:0/device:LOGGER:0"

static void execute(const TFE_Op* op, int* count, TFE_TensorHandle** outputs, TF_Status* status, void* info) {
  fprintf(info, "%s\n", TFE_OpGetName(op, status));
  TFE_Op* inner = TFE_NewOp(TFE_OpGetContext(op, status), TFE_OpGetName(op, status), status);
  TFE_OpAddAttrs(inner, TFE_OpGetAttrs(op));
  for (int i = 0; i < TFE_OpGetFlatInputCount(op, status); i++) {
    TFE_OpAddInput(inner, TFE_OpGetFlatInput(op, i, status), status);
  }
  TFE_Execute(inner, outputs, count, status);
  TFE_DeleteOp(inner);
}

int main(void) {
  TF_Status* status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* ctx = TFE_NewContext(options, status);
  TFE_CustomDevice device = {.version = TFE_CUSTOM_DEVICE_VERSION, .execute = execute};
  TFE_RegisterCustomDevice(ctx, device, LOGGER, stdout, status);

  TFE_Op* op = TFE_NewOp(ctx, "NoOp", status);
  TFE_OpSetDevice(op, LOGGER, status);
  TFE_Execute(op, NULL, &(int){0}, status);
  TF_Code code = TF_GetCode(status);

  TFE_DeleteOp(op);
  TFE_DeleteContext(ctx);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return code;
}
