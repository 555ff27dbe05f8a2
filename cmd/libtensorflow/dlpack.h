// The layout of DLPack's DLManagedTensor, with its inner structs flattened.
#ifndef RUNNEL_DLPACK_H_
#define RUNNEL_DLPACK_H_

#include "eager.h"
#include "tensorflow/c/eager/dlpack.h"

typedef struct rn_dlpack {
  void* data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t kind, bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // In elements. NULL means dense and row-major.
  uint64_t byte_offset;
  void* owner;
  void (*deleter)(struct rn_dlpack* self);
} rn_dlpack;

// Returns a description of t's memory and shape, which holds a reference to that memory.
rn_dlpack* rn_dlpack_of(const TF_Tensor* t);
// Returns a tensor in dl's memory, which calls dl's deleter when that is no longer used.
TF_Tensor* rn_dlpack_tensor(rn_dlpack* dl, TF_DataType dtype, size_t size);

#endif
