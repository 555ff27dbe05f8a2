// Sharing memory with other libraries through DLPack. Each void* is a DLManagedTensor*.
#ifndef RUNNEL_TENSORFLOW_C_EAGER_DLPACK_H_
#define RUNNEL_TENSORFLOW_C_EAGER_DLPACK_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// Waits for the value, which must be numbers or booleans on a CPU. The result keeps the memory
// alive until its deleter is called.
TF_CAPI_EXPORT void* TFE_HandleToDLPack(TFE_TensorHandle* h, TF_Status* status);
// Takes over a dense row-major tensor in CPU memory. Its deleter runs once, when the last user of
// the memory is deleted. After an error the tensor is still the caller's.
TF_CAPI_EXPORT TFE_TensorHandle* TFE_HandleFromDLPack(void* dlm, TF_Status* status, TFE_Context* ctx);
TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(void* dlm);

#ifdef __cplusplus
}

namespace tensorflow {
// What Python calls a capsule that holds a DLManagedTensor.
constexpr const char* kDlTensorCapsuleName = "dltensor";
using ::TFE_CallDLManagedTensorDeleter;
using ::TFE_HandleFromDLPack;
using ::TFE_HandleToDLPack;
}
#endif

#endif
