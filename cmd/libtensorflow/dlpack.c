#include "dlpack.h"

void TFE_CallDLManagedTensorDeleter(void* managed) {
  rn_dlpack* dl = managed;
  if (dl && dl->deleter) dl->deleter(dl);
}

static void delete_exported(rn_dlpack* dl) {
  TF_DeleteTensor(dl->owner);
  free(dl);
}

rn_dlpack* rn_dlpack_of(const TF_Tensor* t) {
  TF_Tensor* owner = rn_tensor_share(t);
  rn_dlpack* dl = rn_zeros(1, sizeof *dl + t->rank * sizeof(int64_t));
  *dl = (rn_dlpack){.data = TF_TensorData(t), .rank = t->rank, .lanes = 1, .shape = owner->dims,
                    .strides = (int64_t*)(dl + 1), .owner = owner, .deleter = delete_exported};
  uint64_t stride = 1;  // It can wrap only if the tensor is empty.
  for (int i = t->rank; i-- > 0; stride *= t->dims[i]) dl->strides[i] = stride;
  return dl;
}

static void release_imported(void* data, size_t size, void* dl) {
  (void)data, (void)size;
  TFE_CallDLManagedTensorDeleter(dl);
}

TF_Tensor* rn_dlpack_tensor(rn_dlpack* dl, TF_DataType dtype, size_t size) {
  void* data = size ? (char*)dl->data + dl->byte_offset : NULL;
  return rn_tensor_in_place(dtype, dl->shape, dl->rank, data, size, release_imported, dl);
}

// TensorFlow's own header declares the three functions with C++ linkage, in its namespace.

void* mangled_to(TFE_TensorHandle*, TF_Status*) __asm__("_ZN10tensorflow18TFE_HandleToDLPackEP16TFE_TensorHandleP10TSL_Status");
void* mangled_to(TFE_TensorHandle* h, TF_Status* s) { return TFE_HandleToDLPack(h, s); }

TFE_TensorHandle* mangled_from(void*, TF_Status*, TFE_Context*) __asm__("_ZN10tensorflow20TFE_HandleFromDLPackEPvP10TSL_StatusP11TFE_Context");
TFE_TensorHandle* mangled_from(void* dl, TF_Status* s, TFE_Context* ctx) { return TFE_HandleFromDLPack(dl, s, ctx); }

void mangled_delete(void*) __asm__("_ZN10tensorflow30TFE_CallDLManagedTensorDeleterEPv");
void mangled_delete(void* dl) { TFE_CallDLManagedTensorDeleter(dl); }
