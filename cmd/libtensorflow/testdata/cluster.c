// Two contexts of one process are the tasks of a cluster, each on its own thread.
#include <pthread.h>

#include "check.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/experimental/next_pluggable_device/c_api.h"
#include "tensorflow/c/ops.h"

#define LEADER "/job:worker/replica:0/task:0"
#define FOLLOWER "/job:worker/replica:0/task:1"

static int ports[2];

static TF_Buffer* server_def(int task) {
  char text[512];
  snprintf(text, sizeof text,
           "cluster { job { name: 'worker' tasks { key: 0 value: '127.0.0.1:%d' } tasks { key: 1 value: '127.0.0.1:%d' } } }"
           "job_name: 'worker' task_index: %d protocol: 'grpc' default_session_config { use_per_session_threads: true experimental {"
           "  collective_group_leader: '" LEADER "' coordination_config { service_type: 'standalone' service_leader: '" LEADER "' } } }",
           ports[0], ports[1], task);
  TF_Buffer* def;
  WORKS(def = TFE_GetServerDef(text, status));
  return def;
}

// task is one member. Its status is its own, since both run at once.
typedef struct {
  TFE_Context* context;
  TF_Buffer* def;
  TF_Status* status;
  float value;
} task;

static void* enable(void* arg) {
  task* t = arg;
  TFE_EnableCollectiveOps(t->context, t->def->data, t->def->length, t->status);
  return NULL;
}

static void* sum(void* arg) {
  task* t = arg;
  TF_Tensor* own = scalar(t->value);
  TFE_TensorHandle *input = TFE_NewTensorHandle(own, t->status), *output;
  TFE_Op* op = TFE_NewOp(t->context, "CollectiveReduce", t->status);
  TFE_OpAddInput(op, input, t->status);
  TFE_OpSetAttrInt(op, "group_size", 2);
  TFE_OpSetAttrInt(op, "group_key", 1);
  TFE_OpSetAttrInt(op, "instance_key", 1);
  TFE_OpSetAttrString(op, "merge_op", "Add", 3);
  TFE_OpSetAttrString(op, "final_op", "Id", 2);
  TFE_OpSetAttrIntList(op, "subdiv_offsets", (int64_t[]){0}, 1);
  TFE_Execute(op, &output, &(int){1}, t->status);
  if (TF_GetCode(t->status) == TF_OK) {
    t->value = take(TFE_TensorHandleResolve(output, t->status));
    TFE_DeleteTensorHandle(output);
  }
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(input);
  TF_DeleteTensor(own);
  return NULL;
}

static void* meet(void* arg) {
  task* t = arg;
  TFE_WaitAtBarrier(t->context, "gate", 60000, t->status);
  return NULL;
}

static void on_both(task* tasks, void* (*act)(void*), TF_Code code) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, act, &tasks[1]) == 0);
  act(&tasks[0]);
  pthread_join(thread, NULL);
  for (int i = 0; i < 2; i++) GIVES(code, TF_SetStatus(status, TF_GetCode(tasks[i].status), TF_Message(tasks[i].status)));
}

static TF_CoordinationServiceAgent* agent;

static void find_agent(void* kernel, TF_OpKernelContext* context) {
  (void)kernel;
  agent = TF_GetCoordinationServiceAgent(context);
}

static void run_find_agent(TFE_Context* context) {
  TFE_Op* op;
  WORKS(op = TFE_NewOp(context, "FindAgent", status));
  WORKS(TFE_Execute(op, NULL, &(int){0}, status));
  TFE_DeleteOp(op);
}

static void expect_value(TF_Buffer* buffer, const char* value, size_t size) {
  CHECK(buffer && buffer->length == size && memcmp(buffer->data, value, size) == 0);
  TF_DeleteBuffer(buffer);
}

static void check_store_from_a_kernel(task* tasks) {
  run_find_agent(tasks[1].context);
  CHECK(TF_CoordinationServiceIsInitialized(agent));
  WORKS(TF_CoordinationServiceInsertKeyValue("a/key and more", 5, "x\0y", 3, agent, status));
  expect_value(TF_CoordinationServiceGetKeyValue("a/key", 5, agent, status), "x\0y", 3);
  expect_value(TF_CoordinationServiceGetKeyValueWithTimeout("a/key", 5, 60, agent, status), "x\0y", 3);
  expect_value(TF_CoordinationServiceTryGetKeyValue("a/key", 5, agent, status), "x\0y", 3);
  TF_Buffer* value = TF_NewBuffer();
  WORKS(TFE_GetConfigKeyValue(tasks[0].context, "a/key", 0, value, status));
  expect_value(value, "x\0y", 3);
  WORKS(TF_CoordinationServiceDeleteKeyValue("a", 1, agent, status));
  GIVES(TF_NOT_FOUND, TF_CoordinationServiceTryGetKeyValue("a/key", 5, agent, status));
  GIVES(TF_INVALID_ARGUMENT, TF_CoordinationServiceGetKeyValueWithTimeout("a/key", 5, 0, agent, status));
  GIVES(TF_INVALID_ARGUMENT, TF_CoordinationServiceTryGetKeyValue("a/key", -1, agent, status));
  GIVES(TF_INVALID_ARGUMENT, TF_CoordinationServiceTryGetKeyValue("\xff", 1, agent, status));
  GIVES(TF_INVALID_ARGUMENT, TF_CoordinationServiceTryGetKeyValue("a/key", 5, NULL, status));
}

static void check_failures(task* tasks) {
  GIVES(TF_INVALID_ARGUMENT, TFE_ReportErrorToCluster(tasks[1].context, TF_OK, "", status));
  WORKS(TFE_ReportErrorToCluster(tasks[1].context, TF_DATA_LOSS, "bad disk", status));
  on_both(tasks, sum, TF_DATA_LOSS);
  const char* names[] = {LEADER, FOLLOWER};
  TF_Status* states[] = {tasks[0].status, tasks[1].status};
  WORKS(TFE_GetTaskStates(tasks[0].context, &(TF_Buffer){.data = names, .length = 2}, states, status));
  CHECK(TF_GetCode(states[0]) == TF_OK && TF_GetCode(states[1]) == TF_DATA_LOSS && strstr(TF_Message(states[1]), "bad disk"));

  WORKS(TFE_CollectiveOpsCheckPeerHealth(tasks[0].context, FOLLOWER, 60000, status));
  TFE_DeleteContext(tasks[1].context);
  CHECK(!TF_CoordinationServiceIsInitialized(agent));
  GIVES(TF_UNAVAILABLE, TFE_CollectiveOpsCheckPeerHealth(tasks[0].context, FOLLOWER, 60000, status));
  TF_Server* successor;
  WORKS(successor = TF_NewServer(tasks[1].def->data, tasks[1].def->length, status));
  WORKS(TF_ServerStart(successor, status));
  GIVES(TF_FAILED_PRECONDITION, TFE_CollectiveOpsCheckPeerHealth(tasks[0].context, FOLLOWER, 60000, status));
  WORKS(TF_ServerStop(successor, status));
  WORKS(TF_ServerJoin(successor, status));
  TF_DeleteServer(successor);
  TFE_DeleteContext(tasks[0].context);
}

static task new_task(int index) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  task t = {TFE_NewContext(options, status), server_def(index), TF_NewStatus(), 10 + index};
  TFE_DeleteContextOptions(options);
  return t;
}

int main(void) {
  status = TF_NewStatus();
  GIVES(TF_INTERNAL, TFE_GetServerDef("cluster {", status));
  TF_OpDefinitionBuilder* definition = TF_NewOpDefinitionBuilder("FindAgent");
  TF_OpDefinitionBuilderSetIsStateful(definition, true);
  WORKS(TF_RegisterOpDefinition(definition, status));
  WORKS(TF_RegisterKernelBuilder("FindAgent", TF_NewKernelBuilder("FindAgent", "CPU", NULL, find_agent, NULL), status));
  do {
    ports[0] = TF_PickUnusedPortOrDie(), ports[1] = TF_PickUnusedPortOrDie();
  } while (ports[0] == ports[1]);

  task lone = new_task(0);
  run_find_agent(lone.context);
  CHECK(!agent);
  GIVES(TF_FAILED_PRECONDITION, TFE_WaitAtBarrier(lone.context, "gate", 1, status));
  TF_SetStatus(status, TF_UNAVAILABLE, "enough");
  TFE_AbortCollectiveOps(lone.context, status);
  sum(&lone);
  CHECK(TF_GetCode(lone.status) == TF_UNAVAILABLE && strstr(TF_Message(lone.status), "enough"));
  TFE_DeleteContext(lone.context);

  task tasks[] = {new_task(0), new_task(1)};
  on_both(tasks, enable, TF_OK);
  on_both(tasks, sum, TF_OK);
  CHECK(tasks[0].value == 21 && tasks[1].value == 21);
  on_both(tasks, meet, TF_OK);
  check_store_from_a_kernel(tasks);
  check_failures(tasks);
  return 0;
}
