// A million runs, a million eager ops, and many graphs and sessions, leave memory flat.
#include <sys/resource.h>

#include "check.h"

static long peak_kilobytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void cycle(int graphs, int runs) {
  for (int i = 0; i < graphs; i++) {
    TF_Graph* g = TF_NewGraph();
    TF_Output x = placeholder(g, "x", TF_FLOAT), y = unary(g, "Neg", "y", x);
    CHECK(TF_OperationName(y.oper));
    TF_Session* session = new_session(g);
    for (int k = 0; k < runs; k++) CHECK(take(run(session, x, scalar(k), y)) == -k);
    TF_Tensor* large = TF_AllocateTensor(TF_FLOAT, (int64_t[]){4096}, 1, 4 * 4096);
    memset(TF_TensorData(large), 0, 4 * 4096);
    CHECK(take(run(session, x, large, y)) == 0);
    TF_DeleteGraph(g);
    WORKS(TF_DeleteSession(session, status));
  }
}

static void eager_cycle(int contexts, int ops) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  for (int i = 0; i < contexts; i++) {
    TFE_Context* context = TFE_NewContext(options, status);
    for (int k = 0; k < ops; k++) {
      TF_Tensor* t = scalar(k);
      TFE_TensorHandle *x = TFE_NewTensorHandle(t, status), *y;
      TF_DeleteTensor(t);
      TFE_Op* op = TFE_NewOp(context, "Neg", status);
      TFE_OpAddInput(op, x, status);
      WORKS(TFE_Execute(op, &y, &(int){1}, status));
      CHECK(take(TFE_TensorHandleResolve(y, status)) == -k);
      TFE_DeleteOp(op);
      TFE_DeleteTensorHandle(x);
      TFE_DeleteTensorHandle(y);
    }
    TFE_DeleteContext(context);
  }
  TFE_DeleteContextOptions(options);
}

int main(void) {
  status = TF_NewStatus();
  cycle(4000, 50);
  eager_cycle(2000, 100);
  long settled = peak_kilobytes();
  cycle(20000, 50);
  eager_cycle(10000, 100);
  printf("peak memory: %ld kB, and %ld kB two million cycles later\n", settled, peak_kilobytes());
  CHECK(peak_kilobytes() - settled < 6 << 10);
}
