// Callers for the functions of an op plugin, and what its half of the library needs of C.
#ifndef RUNNEL_KERNEL_H_
#define RUNNEL_KERNEL_H_

#include "caller.h"
#include "eager.h"
#include "tensorflow/c/kernels_experimental.h"
#include "tensorflow/c/ops.h"

typedef void (*rn_shape_function)(TF_ShapeInferenceContext*, TF_Status*);
typedef void* (*rn_create_function)(TF_OpKernelConstruction*);
typedef void (*rn_compute_function)(void*, TF_OpKernelContext*);
typedef void (*rn_async_function)(void*, TF_OpKernelContext*, TF_AsyncOpKernelDoneCallback*);
typedef void (*rn_delete_function)(void*);
typedef void (*rn_unary_function)(TF_OpKernelContext*, TF_Tensor*, TF_Tensor*);
typedef void (*rn_binary_function)(TF_OpKernelContext*, TF_Tensor*, TF_Tensor*, TF_Tensor*);
typedef void (*rn_update_function)(TF_OpKernelContext*, TF_Tensor*, TF_Tensor*, int);
typedef void (*rn_allocate_function)(TF_OpKernelContext*, TF_Tensor*, TF_DataType, const int64_t*, int, TF_Status*);
typedef const TF_Status const_TF_Status;

CALLER(void, rn_op_shape, (TF_ShapeInferenceContext* c, TF_Status* s), (c, s))
CALLER(void*, rn_kernel_create, (TF_OpKernelConstruction* c), (c))
CALLER(void, rn_kernel_compute, (void* state, TF_OpKernelContext* c), (state, c))
CALLER(void, rn_kernel_start, (void* state, TF_OpKernelContext* c, TF_AsyncOpKernelDoneCallback* done), (state, c, done))
CALLER(void, rn_kernel_unary, (TF_OpKernelContext* c, TF_Tensor* x, TF_Tensor* out), (c, x, out))
CALLER(void, rn_kernel_binary, (TF_OpKernelContext* c, TF_Tensor* x, TF_Tensor* y, TF_Tensor* out), (c, x, y, out))
CALLER(void, rn_kernel_update, (TF_OpKernelContext* c, TF_Tensor* target, TF_Tensor* x, int op), (c, target, x, op))
CALLER(void, rn_kernel_allocate,
    (TF_OpKernelContext* c, TF_Tensor* t, TF_DataType type, const int64_t* dims, int rank, TF_Status* s),
    (c, t, type, dims, rank, s))
CALLER(void, rn_kernel_received, (void* context, TF_RendezvousDoneCallback_Params* result), (context, result))

static inline void rn_plugin_init(void (*f)(void)) { f(); }

enum { RN_QUICK_INPUTS = 8, RN_QUICK_BYTES = 1024, RN_COPY_LIMIT = 8 << 10 };

// rn_quick_input is a copy of a small numeric input.
typedef struct {
  bool present;
  TF_DataType dtype;
  int rank;
  int64_t dims[RN_INLINE_DIMS];
  size_t size;
  unsigned char bytes[RN_QUICK_BYTES];
} rn_quick_input;

typedef struct rn_computation rn_computation;

// A context holds enough for a kernel to get small inputs and make small outputs without crossing into Go.
struct TF_OpKernelContext {
  rn_computation* owner;
  int num_inputs, num_outputs;
  TF_DataType* output_types;
  TF_Tensor** outputs;  // NULL until allocated or set.
  rn_quick_input inputs[RN_QUICK_INPUTS];
};

// Deletes the outputs.
void rn_kernel_clear(TF_OpKernelContext* ctx);

// Deletes a result of rn_tensor_of_value. Any tensors that still share its memory get a copy in its place.
void rn_tensor_recall(TF_Tensor* t);

#endif
