// A million runs, and many graphs and sessions, leave memory flat.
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

int main(void) {
  status = TF_NewStatus();
  cycle(4000, 50);
  long settled = peak_kilobytes();
  cycle(20000, 50);
  printf("peak memory: %ld kB, and %ld kB a million runs later\n", settled, peak_kilobytes());
  CHECK(peak_kilobytes() - settled < 6 << 10);
}
