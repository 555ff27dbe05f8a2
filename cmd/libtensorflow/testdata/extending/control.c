// Kernels in loops and functions, asynchronous kernels, and the rendezvous.
#include "extending.h"

static int64_t steps[3];

// Adds the number of the loop's trip.
static void add_trip(void* state, TF_OpKernelContext* ctx) {
  (void)state;
  CHECK(TF_GetFrameId(ctx) != 0);
  steps[TF_GetIterId(ctx)] = TF_StepId(ctx);
  give(ctx, 0, scalar(take(input(ctx, 0)) + TF_GetIterId(ctx) + 10));
}

typedef struct {
  TF_OpKernelContext* ctx;
  TF_AsyncOpKernelDoneCallback* done;
} job;

static void* add_ten(void* argument) {
  OWN_STATUS;
  job j = *(job*)argument;
  free(argument);
  float x = take(input(j.ctx, 0));
  if (x < 0) TF_SetStatus(status, TF_OUT_OF_RANGE, "negative"), TF_OpKernelContext_Failure(j.ctx, status);
  give(j.ctx, 0, scalar(x + 10));
  TF_RunAsyncOpKernelDoneCallback(j.done);
  return NULL;
}

static job* new_job(TF_OpKernelContext* ctx, TF_AsyncOpKernelDoneCallback* done) {
  return memcpy(malloc(sizeof(job)), &(job){ctx, done}, sizeof(job));
}

static void add_at_once(void* state, TF_OpKernelContext* ctx, TF_AsyncOpKernelDoneCallback* done) {
  (void)state, add_ten(new_job(ctx, done));
}

static void add_later(void* state, TF_OpKernelContext* ctx, TF_AsyncOpKernelDoneCallback* done) {
  (void)state;
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, add_ten, new_job(ctx, done)) == 0 && pthread_detach(thread) == 0);
}

// Ends only once another node is in this kernel too.
static void add_in_pairs(void* state, TF_OpKernelContext* ctx, TF_AsyncOpKernelDoneCallback* done) {
  (void)state;
  static _Atomic(job*) waiting;
  job *own = new_job(ctx, done), *other = atomic_exchange(&waiting, own);
  if (other) add_ten(other), add_ten(own);
}

static void define_async(const char* op, void (*start)(void*, TF_OpKernelContext*, TF_AsyncOpKernelDoneCallback*)) {
  define_stateful(SIGNATURE(op, "<x: float", ">y: float"));
  add_kernel(TF_NewAsyncKernelBuilder(op, "CPU", NULL, start, NULL));
}

// Applies the op until the value reaches 25.
static void in_loop(const char* op, float want) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y;
  TF_WhileParams loop = TF_NewWhile(g, &x, 1, status);
  loop.cond_output = NODE(loop.cond_graph, "Less", "more", loop.cond_inputs[0], literal(loop.cond_graph, "limit", scalar(25)));
  loop.body_outputs[0] = unary(loop.body_graph, op, "next", loop.body_inputs[0]);
  loop.name = "loop";
  WORKS(TF_FinishWhile(&loop, status, &y));
  TF_Session* session = new_session(g);
  CHECK(take(run(session, x, scalar(0), y)) == want);
  end(session, g);
}

static void add_function(TFE_Context* ctx, TF_Graph* g, const char* name, TF_Output x, TF_Output y) {
  TF_Function* f;
  WORKS(f = TF_GraphToFunction(g, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status));
  WORKS(TFE_ContextAddFunction(ctx, f, status));
  TF_DeleteFunction(f);
  TF_DeleteGraph(g);
}

static void eagerly(const char* op, bool async) {
  TFE_Context* ctx = context_with(1, async);
  TFE_TensorHandle *one = handle_of(scalar(1)), *negative = handle_of(scalar(-1));
  CHECK(value_of(CALL(ctx, op, one)) == 11);
  if (!async) GIVES(TF_OUT_OF_RANGE, CALL(ctx, op, negative));

  TF_Graph *cond = TF_NewGraph(), *body = TF_NewGraph();
  TF_Output x = placeholder(cond, "x", TF_FLOAT);
  add_function(ctx, cond, "cond", x, NODE(cond, "Less", "more", x, literal(cond, "limit", scalar(25))));
  x = placeholder(body, "x", TF_FLOAT);
  add_function(ctx, body, "body", x, unary(body, op, "next", x));
  TFE_Op* loop = prepare(ctx, "While", NULL, 0);
  WORKS(TFE_OpAddInputList(loop, &one, 1, status));
  TFE_OpSetAttrFunctionName(loop, "cond", "cond", 4);
  TFE_OpSetAttrFunctionName(loop, "body", "body", 4);
  CHECK(value_of(execute(loop)) == 31);
  TFE_DeleteTensorHandle(one), TFE_DeleteTensorHandle(negative);
  TFE_DeleteContext(ctx);
}

static void side_by_side(void) {
  define_async("AddInPairs", add_in_pairs);
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), a = unary(g, "AddInPairs", "a", x), b = unary(g, "AddInPairs", "b", x);
  TF_Output y = NODE(g, "Add", "y", a, b);
  TF_Session* session = new_session(g);
  CHECK(take(run(session, x, scalar(1), y)) == 22);
  end(session, g);
}

static void* finish_deferred(void* ctx) {
  give(ctx, 0, scalar(5));
  TF_DecNumDeferredOps(ctx);
  return NULL;
}

static void defer(void* state, TF_OpKernelContext* ctx) {
  (void)state;
  pthread_t thread;
  TF_IncNumDeferredOps(ctx);
  CHECK(pthread_create(&thread, NULL, finish_deferred, ctx) == 0 && pthread_detach(thread) == 0);
}

#define KEY(name) TASK "CPU:0;0000000000000001;" TASK "CPU:0;" name ";0:0"

static void received(void* argument, TF_RendezvousDoneCallback_Params* result) {
  OWN_STATUS;
  job* j = argument;
  if (result->tensor) give(j->ctx, 0, scalar(*floats(result->tensor)));
  TF_OpKernelContext_Failure(j->ctx, (TF_Status*)result->status);
  TF_RunAsyncOpKernelDoneCallback(j->done);
  free(j);
}

// Receives what it sends afterwards. A negative input aborts instead.
static void echo(void* state, TF_OpKernelContext* ctx, TF_AsyncOpKernelDoneCallback* done) {
  OWN_STATUS;
  (void)state;
  TF_RendezvousThunk r = TF_GetRendezvous(ctx);
  TF_RendezvousParsedKey key = {KEY("echo"), sizeof KEY("echo") - 1};
  TF_RendezvousArgsStruct args = {0};
  TF_RendezvousSend_Params send = {.key = &key, .args = &args, .tensor = input(ctx, 0)};
  r.async_recv_func(r.rendezvous, &(TF_RendezvousAsyncRecv_Params){.key = &key, .args = &args, .on_done = {new_job(ctx, done), received}});
  if (*floats(send.tensor) < 0) {
    TF_SetStatus(status, TF_DATA_LOSS, "aborted");
    r.start_abort_func(r.rendezvous, status);
  } else {
    r.send_func(r.rendezvous, &send);
    CHECK(TF_GetCode(send.status) == TF_OK);
    TF_DeleteStatus(send.status);
  }
  TF_DeleteTensor(send.tensor);
}

static void waiting(void) {
  DEFINE("Defer", defer, ">y: float");
  define_async("Echo", echo);
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y = unary(g, "Echo", "y", x), deferred = finish(TF_NewOperation(g, "Defer", "d"));
  TF_Session* session = new_session(g);
  CHECK(take(fetch(session, deferred)) == 5);
  GIVES(TF_DATA_LOSS, run(session, x, scalar(-1), y));
  CHECK(take(run(session, x, scalar(4), y)) == 4);
  end(session, g);
}

int main(void) {
  status = TF_NewStatus();
  DEFINE("AddTrip", add_trip, "<x: float", ">y: float");
  in_loop("AddTrip", 33);
  int64_t first = steps[0];
  CHECK(steps[1] == first && steps[2] == first);
  in_loop("AddTrip", 33);
  CHECK(steps[0] != first);

  define_async("AddAtOnce", add_at_once);
  in_loop("AddAtOnce", 30);
  eagerly("AddAtOnce", false);
  OURS {
    define_async("AddLater", add_later);
    in_loop("AddLater", 30);
    eagerly("AddLater", false);
    eagerly("AddLater", true);
    side_by_side();
    waiting();
  }
}
