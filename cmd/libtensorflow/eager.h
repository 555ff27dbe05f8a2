// What the eager half of the library adds to internal.h.
#ifndef RUNNEL_EAGER_H_
#define RUNNEL_EAGER_H_

#include "internal.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

typedef const TFE_CancelCallback const_TFE_CancelCallback;
typedef const TFE_ContextOptions const_TFE_ContextOptions;
typedef const TFE_Op const_TFE_Op;
typedef const TFE_OpAttrs const_TFE_OpAttrs;
typedef TF_AbstractTensor* const const_abstract_item;
typedef void (*rn_deallocator)(void* data, size_t size, void* arg);

// TF_NewTensor for memory that need be aligned only for its elements.
TF_Tensor* rn_tensor_in_place(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size,
                              rn_deallocator deallocator, void* arg);

// Returns a number that no other thread of the process has had.
uint64_t rn_thread(void);
void rn_call_back(TFE_CancelCallback callback);

#endif
