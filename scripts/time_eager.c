// Times an eager AddV2 of two scalars through whichever libtensorflow is loaded: the twin of BenchmarkEagerAddV2.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#include "tensorflow/c/c_api_experimental.h"

enum { ROUNDS = 5, OPS = 50000 };

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void) {
  TF_Status* status = TF_NewStatus();
  TFE_Context* context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_TensorHandle *x = TFE_NewTensorHandleFromScalar(TF_FLOAT, &(float){1}, sizeof(float), status), *sum;
  double best = 0;
  for (int round = 0; round < ROUNDS; round++) {
    double start = nanoseconds();
    for (int i = 0; i < OPS; i++) {
      TFE_Op* op = TFE_NewOp(context, "AddV2", status);
      TFE_OpAddInput(op, x, status);
      TFE_OpAddInput(op, x, status);
      TFE_Execute(op, &sum, &(int){1}, status);
      if (TF_GetCode(status) != TF_OK) {
        fprintf(stderr, "%s\n", TF_Message(status));
        return 1;
      }
      TFE_DeleteTensorHandle(sum);
      TFE_DeleteOp(op);
    }
    double mean = (nanoseconds() - start) / OPS;
    if (round == 0 || mean < best) best = mean;
  }
  printf("%.0f ns\n", best);
}
