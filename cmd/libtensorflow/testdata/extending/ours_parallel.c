// The parallel device.
#include "extending.h"
#include "parallel.h"

static TFE_Context* two_cpus(bool async) {
  TFE_Context* ctx = context_with(3, async);
  add_parallel(ctx, BOTH, TASK "CPU:0", TASK "CPU:1");
  return ctx;
}

static void values(bool async) {
  TFE_Context* ctx = two_cpus(async);
  TFE_TensorHandle *x = pair(ctx, 2, 3), *ten = handle_of(scalar(10)), *parts[3];
  CHECK(holds(ctx, CALL(ctx, "Mul", x, CALL(ctx, "Neg", ten)), -20, -30));
  CHECK(holds(ctx, TFE_TensorHandleCopyToDevice(ten, ctx, BOTH, status), 10, 10));
  GIVES(TF_UNIMPLEMENTED, TFE_TensorHandleCopyToDevice(x, ctx, TASK "CPU:0", status));
  GIVES(TF_UNIMPLEMENTED, TFE_TensorHandleResolve(x, status));

  TFE_TensorHandle* v = execute(on(BOTH, variable_op(ctx, "v")));
  WORKS(CALL(ctx, "AssignVariableOp", v, ten));
  WORKS(CALL(ctx, "AssignAddVariableOp", v, x));
  CHECK(holds(ctx, read_of(ctx, v), 12, 13));

  WORKS(unpack(ctx, read_of(ctx, v), parts, 2));
  CHECK(strcmp(TFE_TensorHandleBackingDeviceName(parts[1], status), TASK "CPU:1") == 0);
  GIVES(TF_INVALID_ARGUMENT, unpack(ctx, pair(ctx, 1, 2), parts, 3));
  GIVES(TF_INVALID_ARGUMENT, pack(ctx, BOTH, pair(ctx, 1, 2), pair(ctx, 1, 2)));

  TFE_TensorHandle* ragged = pack(ctx, BOTH, handle_of(ramp(0, 2)), handle_of(ramp(0, 3)));
  CHECK(TFE_TensorHandleNumDims(ragged, status) == 1 && TFE_TensorHandleDim(ragged, 0, status) == -1);

  add_parallel(ctx, TASK "PARALLEL:1", BOTH, TASK "CPU:2");
  TFE_TensorHandle* nested = pack(ctx, TASK "PARALLEL:1", x, ten);
  WORKS(unpack(ctx, CALL(ctx, "Square", nested), parts, 2));
  CHECK(holds(ctx, parts[0], 4, 9) && value_of(parts[1]) == 100);

  add_parallel(ctx, TASK "PARALLEL:2", TASK "CPU:0", TASK "CPU:7");
  GIVES(TF_INVALID_ARGUMENT, pack(ctx, TASK "PARALLEL:2", handle_of(scalar(1)), handle_of(scalar(2))));
  CHECK(strstr(TF_Message(status), "CPU:7"));

  add_parallel(ctx, TASK "PARALLEL:3", TASK "CPU:0", TASK "PARALLEL:4");
  add_parallel(ctx, TASK "PARALLEL:4", TASK "PARALLEL:3", TASK "CPU:1");
  GIVES(TF_INVALID_ARGUMENT, execute(on(TASK "PARALLEL:3", PREPARE(ctx, "Neg", handle_of(scalar(1))))));
  CHECK(strstr(TF_Message(status), "lie on itself"));
  TFE_DeleteContext(ctx);
}

// Defines a function that checks that its input is finite, and then multiplies the components.
static void add_product(TFE_Context* ctx) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT);
  TF_OperationDescription* d = DESCRIBE(g, "CheckNumerics", "checked", x);
  TF_SetAttrString(d, "message", "not finite", 10);
  d = DESCRIBE(g, "CollectiveReduce", "product", finish(d));
  TF_SetAttrInt(d, "group_size", 2);
  TF_SetAttrInt(d, "group_key", 0);
  TF_SetAttrInt(d, "instance_key", 0);
  TF_SetAttrString(d, "merge_op", "Mul", 3);
  TF_SetAttrString(d, "final_op", "Id", 2);
  TF_SetAttrIntList(d, "subdiv_offsets", NULL, 0);
  TF_Output y = finish(d);
  TF_Function* f;
  WORKS(f = TF_GraphToFunction(g, "product", 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status));
  WORKS(TFE_ContextAddFunction(ctx, f, status));
  TF_DeleteFunction(f);
  TF_DeleteGraph(g);
}

static void collectives(bool async) {
  TFE_Context* ctx = two_cpus(async);
  add_product(ctx);
  CHECK(holds(ctx, CALL(ctx, "product", pair(ctx, 7, 9)), 63, 63));
  // The other component would wait for ever, were it not cancelled.
  GIVES(TF_INVALID_ARGUMENT, CALL(ctx, "product", pair(ctx, 7, __builtin_inff())));
  CHECK(strstr(TF_Message(status), "not finite"));
  CHECK(holds(ctx, CALL(ctx, "product", pair(ctx, 2, 3)), 6, 6));
  TFE_DeleteContext(ctx);
}

static void give_device(void* state, TF_OpKernelContext* ctx) { (void)state, give(ctx, 0, scalar(TF_GetDeviceId(ctx))); }

int main(void) {
  status = TF_NewStatus();
  for (int async = 0; async < 2; async++) values(async), collectives(async);
  DEFINE("DeviceNumber", give_device, ">number: float");
  TFE_Context* ctx = two_cpus(false);
  CHECK(holds(ctx, execute(on(BOTH, prepare(ctx, "DeviceNumber", NULL, 0))), 0, 1));
  TFE_DeleteContext(ctx);
}
