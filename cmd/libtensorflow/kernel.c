#include <string.h>

#include "_cgo_export.h"

static void free_copy(void* data, size_t size, void* value) {
  (void)size;
  free(data);
  releaseValue(value);
}

void rn_tensor_recall(TF_Tensor* t) {
  rn_memory* memory = t->memory;
  memory->movable = true;
  bool shared = !TF_TensorMaybeMove(t);
  memory->movable = false;
  void* copy;
  if (shared && posix_memalign(&copy, RN_ALIGNMENT, memory->size) == 0) {
    memory->data = memcpy(copy, memory->data, memory->size);
    memory->deallocator = free_copy;
  }
  TF_DeleteTensor(t);
}

void rn_kernel_clear(TF_OpKernelContext* ctx) {
  for (int i = 0; i < ctx->num_outputs; i++) {
    TF_DeleteTensor(ctx->outputs[i]);
    ctx->outputs[i] = NULL;
  }
  ctx->num_inputs = ctx->num_outputs = 0;
}

int TF_NumInputs(TF_OpKernelContext* ctx) { return ctx ? ctx->num_inputs : 0; }

int TF_NumOutputs(TF_OpKernelContext* ctx) { return ctx ? ctx->num_outputs : 0; }

TF_DataType TF_ExpectedOutputDataType(TF_OpKernelContext* ctx, int i) {
  return i >= 0 && i < TF_NumOutputs(ctx) ? ctx->output_types[i] : 0;
}

// These two leave all but the common case to Go, errors included.

void TF_GetInput(TF_OpKernelContext* ctx, int i, TF_Tensor** out, TF_Status* status) {
  const rn_quick_input* in = out && i >= 0 && i < TF_NumInputs(ctx) && i < RN_QUICK_INPUTS ? &ctx->inputs[i] : NULL;
  TF_Tensor* t = in && in->present ? TF_AllocateTensor(in->dtype, in->dims, in->rank, in->size) : NULL;
  if (!t) {
    kernelInput(ctx, i, out, status);
    return;
  }
  memcpy(TF_TensorData(t), in->bytes, in->size);
  *out = t;
  TF_SetStatus(status, TF_OK, NULL);
}

TF_Tensor* TF_AllocateOutput(TF_OpKernelContext* ctx, int i, TF_DataType ignored_type, const int64_t* dims, int rank,
                             size_t ignored_size, TF_Status* status) {
  (void)ignored_type, (void)ignored_size;
  TF_DataType type = TF_ExpectedOutputDataType(ctx, i);
  size_t size = TF_DataTypeSize(type);
  for (int axis = 0; axis < rank && size; axis++) {
    size = dims && dims[axis] > 0 && dims[axis] <= (int64_t)(RN_COPY_LIMIT / size) ? size * dims[axis] : 0;
  }
  TF_Tensor* t = size && !ctx->outputs[i] ? TF_AllocateTensor(type, dims, rank, size) : NULL;
  if (!t) return kernelOutput(ctx, i, dims, rank, status);
  ctx->outputs[i] = t;
  TF_SetStatus(status, TF_OK, NULL);
  return rn_tensor_share(t);
}

TF_RendezvousThunk TF_GetRendezvous(TF_OpKernelContext* ctx) {
  return (TF_RendezvousThunk){ctx, rendezvousSend, rendezvousReceive, rendezvousAbort};
}

int64_t TF_GetStepId(TF_OpKernelContext* ctx) { return TF_StepId(ctx); }

SP_Stream TF_GetStream(TF_OpKernelContext* ctx, TF_Status* status) {
  (void)ctx;
  TF_SetStatus(status, TF_FAILED_PRECONDITION, "the kernel runs on a CPU, which has no stream");
  return NULL;
}

void TF_RegisterKernelBuilder(const char* name, TF_KernelBuilder* builder, TF_Status* status) {
  TF_RegisterKernelBuilderWithKernelDef(NULL, name, builder, status);
}

// The engine does not tell a kernel that it is an input's last reader, so none is forwarded.
TF_Tensor* TF_ForwardInputOrAllocateOutput(TF_OpKernelContext* ctx, const int* candidates, int count, int output,
                                           const int64_t* dims, int rank, int* forwarded, TF_Status* status) {
  (void)candidates, (void)count;
  if (forwarded) *forwarded = -1;
  return TF_AllocateOutput(ctx, output, 0, dims, rank, 0, status);
}
