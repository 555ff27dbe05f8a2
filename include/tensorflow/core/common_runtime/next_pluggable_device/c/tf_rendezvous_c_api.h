// The table through which the nodes of one run pass each other tensors, as a kernel sees it.
#ifndef RUNNEL_TENSORFLOW_CORE_TF_RENDEZVOUS_C_API_H_
#define RUNNEL_TENSORFLOW_CORE_TF_RENDEZVOUS_C_API_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

typedef struct TF_DeviceContext TF_DeviceContext;
typedef struct TFE_CancellationManager TFE_CancellationManager;

typedef struct TFDevice_AllocatorAttributes {
  uint32_t value;
  int32_t scope_id;
} TFDevice_AllocatorAttributes;

// Runnel reads none of these.
typedef struct TF_RendezvousArgsStruct {
  TF_DeviceContext* device_context;
  TFDevice_AllocatorAttributes alloc_attrs;
  TFE_CancellationManager* cancellation_manager;
} TF_RendezvousArgsStruct;

// "source device;its incarnation in hexadecimal;target device;name;frame:iteration"
typedef struct TF_RendezvousParsedKey {
  char* full_key;
  uint32_t full_key_size;
} TF_RendezvousParsedKey;

typedef struct TF_RendezvousSend_Params {
  const TF_RendezvousParsedKey* key;
  const TF_RendezvousArgsStruct* args;
  TF_Tensor* tensor;  // It is copied.
  bool is_dead;
  TF_Status* status;  // The library makes it, and the caller deletes it.
} TF_RendezvousSend_Params;

// Valid until the callback returns.
typedef struct TF_RendezvousDoneCallback_Params {
  void* context;
  const TF_Status* status;
  const TF_Tensor* tensor;  // NULL after an error, or if the value is dead.
  bool is_dead;
} TF_RendezvousDoneCallback_Params;

typedef void (*TF_RendezvousDoneCallback_Function)(void* context, TF_RendezvousDoneCallback_Params* params);

typedef struct TF_RendezvousDoneCallbackImpl {
  void* context;
  TF_RendezvousDoneCallback_Function callback;
} TF_RendezvousDoneCallbackImpl;

typedef struct TF_RendezvousAsyncRecv_Params {
  void* context;
  const TF_RendezvousParsedKey* key;
  const TF_RendezvousArgsStruct* args;
  TF_RendezvousDoneCallbackImpl on_done;
} TF_RendezvousAsyncRecv_Params;

typedef void (*TF_RendezvousSend_Function)(void* rendezvous, TF_RendezvousSend_Params* params);
typedef void (*TF_RendezvousAsyncRecv_Function)(void* rendezvous, TF_RendezvousAsyncRecv_Params* params);
typedef void (*TF_RendezvousStartAbort_Function)(void* rendezvous, const TF_Status* cause);

typedef struct TF_RendezvousThunk {
  void* rendezvous;  // The first argument of each function.
  TF_RendezvousSend_Function send_func;
  TF_RendezvousAsyncRecv_Function async_recv_func;
  TF_RendezvousStartAbort_Function start_abort_func;
} TF_RendezvousThunk;

#endif
