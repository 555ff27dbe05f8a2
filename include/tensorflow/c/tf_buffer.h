// Bytes that cross the API, usually a serialized protocol buffer.
#ifndef RUNNEL_TENSORFLOW_C_TF_BUFFER_H_
#define RUNNEL_TENSORFLOW_C_TF_BUFFER_H_

#include <stddef.h>

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

// A buffer that a call fills must be empty beforehand.
typedef struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length);  // May be NULL.
} TF_Buffer;

TF_CAPI_EXPORT TF_Buffer* TF_NewBuffer(void);
// Copies the bytes.
TF_CAPI_EXPORT TF_Buffer* TF_NewBufferFromString(const void* proto, size_t proto_len);
// Runs data_deallocator, then frees the struct.
TF_CAPI_EXPORT void TF_DeleteBuffer(TF_Buffer* buffer);
TF_CAPI_EXPORT TF_Buffer TF_GetBuffer(TF_Buffer* buffer);

#ifdef __cplusplus
}
#endif

#endif
