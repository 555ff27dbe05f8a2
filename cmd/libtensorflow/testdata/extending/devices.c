// Custom devices: placement, variables, packing and faults.
#include "extending.h"

// A device whose tensors are boxes round those of the CPU.
typedef struct {
  const char* name;
  int ops, copies_in, copies_out, deleted;
  char asked[100];  // The device that its last op named.
} device;

static int boxes;

static int box_rank(void* inner, TF_Status* s) { return TFE_TensorHandleNumDims(inner, s); }
static int64_t box_dim(void* inner, int i, TF_Status* s) { return TFE_TensorHandleDim(inner, i, s); }
static void box_delete(void* inner) { boxes--, TFE_DeleteTensorHandle(inner); }

static TFE_TensorHandle* box(TFE_Context* ctx, const char* name, TFE_TensorHandle* inner, TF_Status* s) {
  boxes++;
  TFE_CustomDeviceTensorHandle methods = {TFE_CUSTOM_DEVICE_VERSION, box_rank, box_dim, box_delete, NULL};
  return TFE_NewCustomDeviceTensorHandle(ctx, name, TFE_TensorHandleDataType(inner), inner, methods, s);
}

static TFE_TensorHandle* unbox(device* d, TFE_TensorHandle* h, TF_Status* s) {
  return strcmp(TFE_TensorHandleDeviceName(h, s), d->name) == 0 ? TFE_TensorHandleDevicePointer(h, s) : h;
}

static TFE_TensorHandle* copy_in(TFE_Context* ctx, TFE_TensorHandle* h, TF_Status* s, void* info) {
  device* d = info;
  d->copies_in++;
  return box(ctx, d->name, TFE_TensorHandleCopySharingTensor(h, s), s);
}

static TFE_TensorHandle* copy_out(TFE_Context* ctx, TFE_TensorHandle* h, const char* target, TF_Status* s, void* info) {
  ((device*)info)->copies_out++;
  return TFE_TensorHandleCopyToDevice(unbox(info, h, s), ctx, target, s);
}

static void forward(const TFE_Op* op, int* count, TFE_TensorHandle** outputs, TF_Status* s, void* info) {
  device* d = info;
  d->ops++;
  strcpy(d->asked, TFE_OpGetDevice(op, s));
  TFE_Context* ctx = TFE_OpGetContext(op, s);
  TFE_Op* inner = TFE_NewOp(ctx, TFE_OpGetName(op, s), s);
  TFE_OpAddAttrs(inner, TFE_OpGetAttrs(op));
  for (int i = 0; i < TFE_OpGetFlatInputCount(op, s); i++) TFE_OpAddInput(inner, unbox(d, TFE_OpGetFlatInput(op, i, s), s), s);
  TFE_Execute(inner, outputs, count, s);
  TFE_DeleteOp(inner);
  for (int i = 0; TF_GetCode(s) == TF_OK && i < *count; i++) outputs[i] = box(ctx, d->name, outputs[i], s);
}

static void delete_device(void* info) { ((device*)info)->deleted++; }

static TFE_TensorHandle* pack_last(TFE_Context* ctx, TFE_TensorHandle** parts, int count, TF_Status* s, void* info) {
  return copy_in(ctx, unbox(info, parts[count - 1], s), s, info);
}

static bool only_squares(const TFE_Op* op, TF_Status* s) { return strcmp(TFE_OpGetName(op, s), "Square") == 0; }

static const TFE_CustomDevice plain = {TFE_CUSTOM_DEVICE_VERSION, copy_in, copy_out, forward, delete_device, NULL, NULL};

static void placement(void) {
  TFE_Context* ctx = context_with(1, false);
  device a = {.name = TASK "CUSTOM:0"}, b = {.name = TASK "CUSTOM:1"};
  TFE_CustomDevice choosy = plain;
  choosy.shall_pin_to_this_device = only_squares, choosy.pack = pack_last;
  WORKS(TFE_RegisterCustomDevice(ctx, plain, a.name, &a, status));
  WORKS(TFE_RegisterCustomDevice(ctx, choosy, b.name, &b, status));
  CHECK(!TFE_IsCustomDevice(ctx, "/device:CUSTOM:0"));
  TFE_TensorHandle *three = handle_of(scalar(3)), *on_a = TFE_TensorHandleCopyToDevice(three, ctx, a.name, status),
                   *on_b = TFE_TensorHandleCopyToDevice(three, ctx, b.name, status);

  CHECK(value_of(CALL(ctx, "Mul", three, on_a)) == 9 && a.ops == 1 && a.asked[0] == 0 && a.copies_out == 1);
  CHECK(value_of(execute(on(a.name, PREPARE(ctx, "Neg", three)))) == -3 && a.ops == 2 && strcmp(a.asked, a.name) == 0);
  CHECK(value_of(execute(on(TASK "CPU:0", PREPARE(ctx, "Neg", on_a)))) == -3 && a.ops == 2 && a.copies_out == 3);
  GIVES(TF_INVALID_ARGUMENT, CALL(ctx, "Mul", on_a, on_b));
  CHECK(strstr(TF_Message(status), a.name) && strstr(TF_Message(status), b.name));
  CHECK(value_of(CALL(ctx, "Neg", on_b)) == -3 && b.ops == 0);
  CHECK(value_of(execute(on(TASK "CPU:0", PREPARE(ctx, "Square", on_b)))) == 9 && b.ops == 1);

  // Between two custom devices it is the target that copies.
  TFE_DeleteTensorHandle(TFE_TensorHandleCopyToDevice(on_a, ctx, b.name, status));
  CHECK(b.copies_in == 2 && a.copies_out == 3);

  // A resource keeps its ops on its device, wherever they are placed.
  TFE_TensorHandle* v = execute(on(a.name, variable_op(ctx, "v")));
  WORKS(execute(on(TASK "CPU:0", PREPARE(ctx, "AssignVariableOp", v, three))));
  CHECK(value_of(read_of(ctx, v)) == 3 && a.ops == 5);

  CHECK(value_of(TFE_CreatePackedTensorHandle(ctx, (TFE_TensorHandle*[]){on_b, on_b}, &(int){2}, status)) == 3 && b.copies_in == 3);
  OURS GIVES(TF_UNIMPLEMENTED, TFE_CreatePackedTensorHandle(ctx, &on_a, &(int){1}, status));
  GIVES(TF_INVALID_ARGUMENT, box(ctx, TASK "CPU:0", three, status));
  TFE_DeleteTensorHandle(on_a), TFE_DeleteTensorHandle(on_b), TFE_DeleteTensorHandle(v);
  TFE_DeleteContext(ctx);
  CHECK(boxes == 0 && a.deleted == 1 && b.deleted == 1);
}

static void give_nothing(const TFE_Op* op, int* count, TFE_TensorHandle** outputs, TF_Status* s, void* info) {
  (void)op, (void)count, (void)outputs, (void)s, (void)info;
}

static void faults(void) {
  TFE_Context* ctx = context_with(1, false);
  const char* name = TASK "CUSTOM:0";
  GIVES(TF_FAILED_PRECONDITION, TFE_RegisterCustomDevice(ctx, (TFE_CustomDevice){.version = 3}, name, NULL, status));
  CHECK(strstr(TF_Message(status), "version 3") && !TFE_IsCustomDevice(ctx, name));
  WORKS(TFE_RegisterCustomDevice(ctx, (TFE_CustomDevice){.execute = give_nothing}, name, NULL, status));
  TFE_TensorHandle* three = handle_of(scalar(3));
  GIVES(TF_UNIMPLEMENTED, TFE_TensorHandleCopyToDevice(three, ctx, name, status));
  GIVES(TF_INTERNAL, execute(on(name, PREPARE(ctx, "Neg", three))));
  CHECK(value_of(CALL(ctx, "Neg", three)) == -3);
  TFE_DeleteContext(ctx);
}

#ifndef REAL_TENSORFLOW
#include "parallel.h"

// A custom device can lie under a parallel one.
static void under_parallel(void) {
  TFE_Context* ctx = context_with(1, false);
  device a = {.name = TASK "CUSTOM:0"};
  WORKS(TFE_RegisterCustomDevice(ctx, plain, a.name, &a, status));
  add_parallel(ctx, BOTH, TASK "CPU:0", a.name);
  TFE_TensorHandle* x = pair(ctx, 2, 3);
  CHECK(holds(ctx, CALL(ctx, "Square", x), 4, 9) && a.ops == 1);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
  CHECK(boxes == 0);
}
#endif

int main(void) {
  status = TF_NewStatus();
  placement();
  OURS faults();
#ifndef REAL_TENSORFLOW
  under_parallel();
#endif
}
