// bench CLIENT_PORT WORKER_PORT worker|client
//
// The worker serves until its input ends. The client reads lines of "KIND COUNT", runs so many scalar
// additions on the worker, each on the result of the last, and prints the seconds that they took.
#include <time.h>

#include "tasks.h"

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

static double add(int count, bool fetch_each) {
  TFE_TensorHandle* local = number(1);
  TFE_TensorHandle *one = execute(new_op("Abs", CPU(1), local, NULL), 1), *sum = execute(new_op("Sub", CPU(1), one, one), 1);
  CHECK(value_of(sum) == 0);
  double start = now();
  for (int i = 1; i <= count; i++) {
    TFE_TensorHandle* next = execute(new_op("AddV2", CPU(1), sum, one), 1);
    TFE_DeleteTensorHandle(sum);
    sum = next;
    if (fetch_each || i == count) CHECK(value_of(sum) == i);
  }
  double seconds = now() - start;
  TFE_DeleteTensorHandle(local), TFE_DeleteTensorHandle(one), TFE_DeleteTensorHandle(sum);
  WORKS(TFE_ContextAsyncWait(context, status));
  return seconds;
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  setenv("no_grpc_proxy", "127.0.0.1", 1);
  CHECK(argc == 4);
  int ports[] = {atoi(argv[1]), atoi(argv[2])}, count;
  if (!strcmp(argv[3], "worker")) {
    serve(ports, 2, 1);
    while (getchar() != EOF) continue;
    _exit(0);
  }
  new_context(false);
  join(ports, 2);
  TFE_Executor *sync = TFE_ContextGetExecutorForThread(context), *async = TFE_NewExecutor(true, true, 0);
  for (char kind[16]; scanf("%15s %d", kind, &count) == 2; fflush(stdout)) {
    TFE_ContextSetExecutorForThread(context, strcmp(kind, "async") ? sync : async);
    printf("seconds %.9f\n", add(count, !strcmp(kind, "fetched")));
  }
  _exit(0);
}
