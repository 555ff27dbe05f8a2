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
