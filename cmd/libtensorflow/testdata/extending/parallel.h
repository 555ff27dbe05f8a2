// Parallel devices of two components.
#include "tensorflow/c/eager/parallel_device/parallel_device.h"

#define BOTH TASK "PARALLEL:0"

static inline void add_parallel(TFE_Context* ctx, const char* name, const char* first, const char* second) {
  TFE_CustomDevice device;
  void* info;
  AllocateParallelDevice(name, LIST(const char*, first, second), &device, &info);
  WORKS(TFE_RegisterCustomDevice(ctx, device, name, info, status));
}

// Deletes the components.
static inline TFE_TensorHandle* pack(TFE_Context* ctx, const char* device, TFE_TensorHandle* a, TFE_TensorHandle* b) {
  TFE_Op* op = on(device, prepare(ctx, "TPUReplicatedInput", NULL, 0));
  TFE_OpSetAttrInt(op, "N", 2);
  WORKS(TFE_OpAddInput(op, a, status));
  WORKS(TFE_OpAddInput(op, b, status));
  TFE_DeleteTensorHandle(a), TFE_DeleteTensorHandle(b);
  return execute(op);
}

static inline TFE_TensorHandle* pair(TFE_Context* ctx, float a, float b) {
  return pack(ctx, BOTH, handle_of(scalar(a)), handle_of(scalar(b)));
}

// Deletes the whole.
static inline void unpack(TFE_Context* ctx, TFE_TensorHandle* whole, TFE_TensorHandle** parts, int count) {
  CHECK(whole);
  TFE_Op* op = PREPARE(ctx, "TPUReplicatedOutput", whole);
  TFE_OpSetAttrInt(op, "num_replicas", count);
  TFE_Execute(op, parts, &count, status);
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(whole);
}

static inline bool holds(TFE_Context* ctx, TFE_TensorHandle* whole, float a, float b) {
  TFE_TensorHandle* parts[2];
  WORKS(unpack(ctx, whole, parts, 2));
  return value_of(parts[0]) == a && value_of(parts[1]) == b;
}
