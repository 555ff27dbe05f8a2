// Dense row-major arrays. The elements of a TF_STRING tensor are TF_TStrings.
#ifndef RUNNEL_TENSORFLOW_C_TF_TENSOR_H_
#define RUNNEL_TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_Tensor TF_Tensor;

typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

// Shares the caller's memory, which no op overwrites. The deallocator runs once, on the thread
// that drops the last reference. Numbers not aligned to TF_TensorDefaultAlignment are copied, and
// the deallocator runs before the call returns. So it does when the result is NULL: the shape is
// invalid, or len is too small for it.
TF_CAPI_EXPORT TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int num_dims,
    void* data, size_t len, void (*deallocator)(void* data, size_t len, void* arg),
    void* deallocator_arg);
// Returns NULL if the shape is invalid, len is too small for it, or memory has run out. Strings
// start empty, and whoever fills them must deallocate them.
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims,
    size_t len);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
// Returns -1 for an index out of range.
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int dim_index);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor* tensor);

// Returns the tensor if the library allocated its memory and nothing shares it, or else NULL.
TF_CAPI_EXPORT TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);
// Changes the shape and leaves the memory as it is.
TF_CAPI_EXPORT void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims);
// Makes `to` share the memory of `from`, under a type and shape of the same size in bytes.
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
    const int64_t* new_dims, int num_new_dims, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
