// What kernels need for variables and variants. The rules of kernels.h apply.
//
// A variable is an input of type resource, or a reference. A failure to find, read or write one
// fails the node, as well as the status. Runnel copies values itself, and never calls a copyFunc.
// Any other callback deletes the tensors that it is given, unless a comment says otherwise.
#ifndef RUNNEL_TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_
#define RUNNEL_TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_CoordinationServiceAgent TF_CoordinationServiceAgent;
typedef struct TF_VariableInputLockHolder TF_VariableInputLockHolder;

// The shape must be known, and of this rank.
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction* ctx, const char* attr_name,
    int64_t* dims, size_t num_dims, TF_Status* status);
// The argument must not be a list.
TF_CAPI_EXPORT void TF_GetInputByName(TF_OpKernelContext* ctx, const char* inputName, TF_Tensor** tensor,
    TF_Status* status);

// ---- Variables ----

TF_CAPI_EXPORT bool TF_IsRefInput(TF_OpKernelContext* ctx, int i, TF_Status* status);
// Does nothing for a resource.
TF_CAPI_EXPORT void TF_OpKernelContext_ForwardRefInputToRefOutput(TF_OpKernelContext* ctx, int32_t input_index,
    int32_t output_index);

TF_CAPI_EXPORT void TF_AssignVariable(TF_OpKernelContext* ctx, int input_index, int value_index,
    bool validate_shape, void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_Status* status);
// Also forwards the reference.
TF_CAPI_EXPORT void TF_AssignRefVariable(TF_OpKernelContext* ctx, int input_ref_index, int output_ref_index,
    int value_index, bool use_locking, bool validate_shape,
    void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest), TF_Status* status);
// updateFunc changes `tensor`, the variable, in place. `value` has the same shape.
TF_CAPI_EXPORT void TF_AssignUpdateVariable(TF_OpKernelContext* ctx, int input_index, int value_index, int Op,
    int isVariantType, void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    void (*updateFunc)(TF_OpKernelContext* ctx, TF_Tensor* tensor, TF_Tensor* value, int Op), TF_Status* status);

// Either of these two locks all of the node's variables, whatever the flags say, until the holder
// is released or the node ends.
TF_CAPI_EXPORT void TF_MaybeLockVariableInputMutexesInOrder(TF_OpKernelContext* ctx, bool do_lock, bool sparse,
    const int* inputs, size_t len, void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_VariableInputLockHolder** lockHolder, TF_Status* status);
// The result is the variable's own memory, for the kernel to change. Earlier reads keep their values.
TF_CAPI_EXPORT void TF_GetInputTensorFromVariable(TF_OpKernelContext* ctx, int input, bool lock_held,
    bool isVariantType, bool sparse, void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_Tensor** out, TF_Status* status);
TF_CAPI_EXPORT void TF_ReleaseVariableInputLockHolder(TF_VariableInputLockHolder* lockHolder);

// Makes output 0 a reference to a new variable, which lasts for the run. Its value is what the
// allocator leaves in the tensor, which the library deletes.
TF_CAPI_EXPORT void TF_TemporaryVariable(TF_OpKernelContext* ctx, TF_DataType dtype, const int64_t* dims,
    int num_dims, TF_StringView* var_name,
    void (*plugin_allocator)(TF_OpKernelContext*, TF_Tensor*, TF_DataType, const int64_t*, int, TF_Status*),
    TF_Status* tf_status);
// Makes output 0 the value of such a variable, and ends it.
TF_CAPI_EXPORT void TF_DestroyTemporaryVariable(TF_OpKernelContext* ctx, int index, TF_StringView* var_name,
    TF_Status* tf_status);

// ---- Variants ----

// These make output 0 the sum of the inputs, or zeros like input 0, which are lists or optionals.
// The callback fills `out` for each tensor inside them.
TF_CAPI_EXPORT void TF_AddNVariant(TF_OpKernelContext* ctx,
    void (*binary_add_func)(TF_OpKernelContext* ctx, TF_Tensor* a, TF_Tensor* b, TF_Tensor* out), TF_Status* status);
TF_CAPI_EXPORT void TF_ZerosLikeVariant(TF_OpKernelContext* ctx,
    void (*zeros_like_func)(TF_OpKernelContext* ctx, TF_Tensor* input, TF_Tensor* out), TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
