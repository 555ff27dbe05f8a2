// The coordination service's store, for kernels. Runnel has no pluggable devices, and so not the rest of this header.
#ifndef RUNNEL_TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_
#define RUNNEL_TENSORFLOW_C_EXPERIMENTAL_NEXT_PLUGGABLE_DEVICE_C_API_H_

#include "tensorflow/c/kernels_experimental.h"

#ifdef __cplusplus
extern "C" {
#endif

// Returns NULL unless the kernel runs in a context that has a coordination service. The context owns the agent.
TF_CAPI_EXPORT TF_CoordinationServiceAgent* TF_GetCoordinationServiceAgent(TF_OpKernelContext* ctx);
// False for NULL.
TF_CAPI_EXPORT bool TF_CoordinationServiceIsInitialized(TF_CoordinationServiceAgent* agent);

// A value may hold any bytes. A key is UTF-8, and is set once, until it is deleted.
TF_CAPI_EXPORT void TF_CoordinationServiceInsertKeyValue(const char* key, int64_t key_size, const char* value,
    int64_t value_size, TF_CoordinationServiceAgent* agent, TF_Status* status);
// Deletes the keys below this one too.
TF_CAPI_EXPORT void TF_CoordinationServiceDeleteKeyValue(const char* key, int64_t key_size,
    TF_CoordinationServiceAgent* agent, TF_Status* status);

// These return a buffer that the caller owns, or NULL. If the key is not set, the first waits until
// this task or the leader stops, the second for a positive time, and the third gives TF_NOT_FOUND.
TF_CAPI_EXPORT TF_Buffer* TF_CoordinationServiceGetKeyValue(const char* key, int64_t key_size,
    TF_CoordinationServiceAgent* agent, TF_Status* status);
TF_CAPI_EXPORT TF_Buffer* TF_CoordinationServiceGetKeyValueWithTimeout(const char* key, int64_t key_size,
    int64_t timeout_seconds, TF_CoordinationServiceAgent* agent, TF_Status* status);
TF_CAPI_EXPORT TF_Buffer* TF_CoordinationServiceTryGetKeyValue(const char* key, int64_t key_size,
    TF_CoordinationServiceAgent* agent, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
