// The parts of eager execution that TensorFlow calls experimental. The rules of c_api.h apply.
#ifndef RUNNEL_TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define RUNNEL_TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Contexts ----

// Zero unless the context is part of a cluster.
TF_CAPI_EXPORT uint64_t TFE_GetContextId(TFE_Context* ctx);
// Fills an empty buffer with the job, replica and task of the host.
TF_CAPI_EXPORT void TFE_HostAddressSpace(TFE_Context* ctx, TF_Buffer* buf);
// Adds CPUs 1 to num_cpus - 1 to a task, such as "/job:worker/replica:0/task:1", or for "" the local one.
TF_CAPI_EXPORT void TFE_SetLogicalCpuDevices(TFE_Context* ctx, int num_cpus, const char* prefix,
    TF_Status* status);
// With soft placement, an op that asks for an absent device runs on a CPU.
TF_CAPI_EXPORT void TFE_ContextSetSoftDevicePlacement(TFE_Context* ctx, unsigned char enable,
    TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextSetLogDevicePlacement(TFE_Context* ctx, unsigned char enable,
    TF_Status* status);
// The same as TFE_ContextEnableRunMetadata and TFE_ContextDisableRunMetadata.
TF_CAPI_EXPORT void TFE_ContextEnableGraphCollection(TFE_Context* ctx);
TF_CAPI_EXPORT void TFE_ContextDisableGraphCollection(TFE_Context* ctx);

// These concern TensorFlow's other runtimes and compilers. They are accepted, and change nothing.
TF_CAPI_EXPORT void TFE_ContextOptionsSetTfrt(TFE_ContextOptions* options, bool use_tfrt);
TF_CAPI_EXPORT void TFE_ContextSetRunEagerOpAsFunction(TFE_Context* ctx, unsigned char enable,
    TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextSetJitCompileRewrite(TFE_Context* ctx, unsigned char enable,
    TF_Status* status);
TF_CAPI_EXPORT void TFE_GetExecutedOpNames(TFE_Context* ctx, TF_Buffer* buf, TF_Status* status);

// The caller owns the function. The others fill an empty buffer, with a FunctionDef and a GraphDebugInfo.
TF_CAPI_EXPORT TF_Function* TFE_ContextGetFunction(TFE_Context* ctx, const char* name, TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextGetFunctionDef(TFE_Context* ctx, const char* function_name, TF_Buffer* buf,
    TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextGetGraphDebugInfo(TFE_Context* ctx, const char* function_name,
    TF_Buffer* buf, TF_Status* status);

// ---- Other tasks ----

// TFE_ContextSetServerDef that gives up after a positive time-out, or after retries more of them. It can also
// close the contexts of other clients, and drop the variables that the tasks hold.
TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeout(TFE_Context* ctx, int keep_alive_secs,
    const void* proto, size_t proto_len, int64_t init_timeout_in_ms, TF_Status* status,
    bool clear_existing_contexts);
TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeoutAndRetries(TFE_Context* ctx, int keep_alive_secs,
    const void* proto, size_t proto_len, int64_t init_timeout_in_ms, int retries, TF_Status* status,
    bool clear_existing_contexts);
// TFE_ContextSetServerDef that starts the context's own task, and calls on no other.
TF_CAPI_EXPORT void TFE_InitializeLocalOnlyContext(TFE_Context* ctx, int keep_alive_secs, const void* proto,
    size_t proto_len, TF_Status* status);
// Adds, removes and replaces other tasks. Those that are still the same process keep their values.
// If one cannot be found, nothing changes. The id and the time to keep alive stay as they were set.
TF_CAPI_EXPORT void TFE_ContextUpdateServerDef(TFE_Context* ctx, int keep_alive_secs, const void* proto,
    size_t proto_len, TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextUpdateServerDefWithTimeout(TFE_Context* ctx, int keep_alive_secs,
    const void* proto, size_t proto_len, int64_t init_timeout_in_ms, TF_Status* status);
// Whether a task, such as "/job:worker/replica:0/task:1", answers. The status is bad only if there is no such task.
TF_CAPI_EXPORT bool TFE_ContextCheckAlive(TFE_Context* ctx, const char* worker_name, TF_Status* status);

// ---- Executors ----

// An asynchronous executor runs ops in order, later. After one fails, every op fails with its error
// until that is cleared. A positive limit makes TFE_Execute wait while so many ops are pending.
typedef struct TFE_Executor TFE_Executor;

TF_CAPI_EXPORT TFE_Executor* TFE_NewExecutor(bool is_async, bool enable_streaming_enqueue,
    int in_flight_nodes_limit);
TF_CAPI_EXPORT void TFE_DeleteExecutor(TFE_Executor* executor);
TF_CAPI_EXPORT bool TFE_ExecutorIsAsync(TFE_Executor* executor);
TF_CAPI_EXPORT void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor* executor, TF_Status* status);
TF_CAPI_EXPORT void TFE_ExecutorClearError(TFE_Executor* executor);
TF_CAPI_EXPORT void TFE_ContextSetExecutorForThread(TFE_Context* ctx, TFE_Executor* executor);
// The caller deletes the result, which leaves the executor in use.
TF_CAPI_EXPORT TFE_Executor* TFE_ContextGetExecutorForThread(TFE_Context* ctx);
// Waits for the executors of all threads, and reports and clears their errors.
TF_CAPI_EXPORT void TFE_ContextAsyncWait(TFE_Context* ctx, TF_Status* status);

// ---- Cancellation ----

typedef struct TFE_CancellationManager TFE_CancellationManager;
typedef int64_t TFE_CancellationToken;

typedef struct TFE_CancelCallback {
  void (*callback)(void* context);
  void* context;
} TFE_CancelCallback;

TF_CAPI_EXPORT TFE_CancellationManager* TFE_NewCancellationManager(void);
// Cancels first.
TF_CAPI_EXPORT void TFE_DeleteCancellationManager(TFE_CancellationManager* manager);
// Stops the manager's calls and waiting ops, and runs its callbacks on this thread. Meanwhile it is cancelling.
TF_CAPI_EXPORT void TFE_CancellationManagerStartCancel(TFE_CancellationManager* manager);
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager* manager);
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager* manager);
TF_CAPI_EXPORT TFE_CancellationToken TFE_CancellationManagerGetToken(TFE_CancellationManager* manager);
// These return false once cancelling has begun. Deregistering then waits for the callbacks, so a
// callback may only try it. The callback's struct is copied.
TF_CAPI_EXPORT bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager* manager,
    TFE_CancellationToken token, const TFE_CancelCallback* c_callback, const char* callback_name);
TF_CAPI_EXPORT bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager* manager,
    TFE_CancellationToken token);
TF_CAPI_EXPORT bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager* manager,
    TFE_CancellationToken token);
TF_CAPI_EXPORT void TFE_OpSetCancellationManager(TFE_Op* op, TFE_CancellationManager* cancellation_manager,
    TF_Status* status);

// ---- Handles ----

// The caller owns the tensor.
TF_CAPI_EXPORT TF_Tensor* TFE_AllocateHostTensor(TFE_Context* ctx, TF_DataType dtype, const int64_t* dims,
    int num_dims, TF_Status* status);
TF_CAPI_EXPORT TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context* ctx, TF_Tensor* t,
    TF_Status* status);
// Shares the memory. The deallocator runs once, when nothing refers to it or if this fails.
TF_CAPI_EXPORT TFE_TensorHandle* TFE_NewTensorHandleFromDeviceMemory(TFE_Context* ctx,
    const char* device_name, TF_DataType dtype, const int64_t* dims, int num_dims, void* data, size_t len,
    void (*deallocator)(void* data, size_t len, void* arg), void* deallocator_arg, TF_Status* status);
TF_CAPI_EXPORT TFE_TensorHandle* TFE_CreatePackedTensorHandle(TFE_Context* ctx, TFE_TensorHandle** handles,
    int* num_handles, TF_Status* status);

// These wait for the value. The memory lasts as long as the handle, and is for reading.
TF_CAPI_EXPORT void* TFE_TensorHandleDevicePointer(TFE_TensorHandle* h, TF_Status* status);
TF_CAPI_EXPORT size_t TFE_TensorHandleDeviceMemorySize(TFE_TensorHandle* h, TF_Status* status);

// Only checks the handle. The error of a queued op comes with its value.
TF_CAPI_EXPORT void TFE_TensorHandleGetStatus(TFE_TensorHandle* h, TF_Status* status);
TF_CAPI_EXPORT const char* TFE_TensorHandleDeviceType(TFE_TensorHandle* h, TF_Status* status);
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(TFE_TensorHandle* h, TF_Status* status);

// ---- Ops ----

// Makes an op like new. The device may be NULL.
TF_CAPI_EXPORT void TFE_OpReset(TFE_Op* op_to_reset, const char* op_or_function_name,
    const char* raw_device_name, TF_Status* status);
// Takes an AttrValue message.
TF_CAPI_EXPORT void TFE_OpSetAttrValueProto(const TFE_Op* op, const char* attr_name, const void* proto,
    size_t proto_len, TF_Status* status);

// An op's attributes, which last as long as the op.
typedef struct TFE_OpAttrs TFE_OpAttrs;

TF_CAPI_EXPORT const TFE_OpAttrs* TFE_OpGetAttrs(const TFE_Op* op);
// Copies those that op does not have yet.
TF_CAPI_EXPORT void TFE_OpAddAttrs(TFE_Op* op, const TFE_OpAttrs* attrs);
// Fills an empty buffer with a NameAttrList message.
TF_CAPI_EXPORT void TFE_OpAttrsSerialize(const TFE_OpAttrs* attrs, TF_Buffer* buf, TF_Status* status);

// ---- Custom devices ----

#define TFE_CUSTOM_DEVICE_VERSION 4

#ifdef __cplusplus
#define RUNNEL_DEFAULT(value) = value
#else
#define RUNNEL_DEFAULT(value)
#endif

// A device that takes over the ops that are placed on it, or that have an input on it.
typedef struct TFE_CustomDevice {
  int version RUNNEL_DEFAULT(TFE_CUSTOM_DEVICE_VERSION);
  TFE_TensorHandle* (*copy_tensor_to_device)(TFE_Context* context, TFE_TensorHandle* tensor,
      TF_Status* status, void* device_info);
  TFE_TensorHandle* (*copy_tensor_from_device)(TFE_Context* context, TFE_TensorHandle* tensor,
      const char* target_device_name, TF_Status* status, void* device_info);
  void (*execute)(const TFE_Op* op, int* num_outputs, TFE_TensorHandle** outputs, TF_Status* status,
      void* device_info);
  void (*delete_device)(void* device_info);
  // These two may be NULL.
  TFE_TensorHandle* (*pack)(TFE_Context* context, TFE_TensorHandle** handles, int num_handles,
      TF_Status* status, void* device_info) RUNNEL_DEFAULT(nullptr);
  bool (*shall_pin_to_this_device)(const TFE_Op* op, TF_Status* status) RUNNEL_DEFAULT(nullptr);
} TFE_CustomDevice;

typedef struct TFE_CustomDeviceTensorHandleMethods {
  int version RUNNEL_DEFAULT(TFE_CUSTOM_DEVICE_VERSION);
  int (*num_dims)(void* data, TF_Status* status);
  int64_t (*dim)(void* data, int dim_index, TF_Status* status);
  void (*deallocator)(void* data);
  TF_Buffer* (*summarize)(void* data, TF_Status* status) RUNNEL_DEFAULT(nullptr);  // May be NULL.
} TFE_CustomDeviceTensorHandle;

#undef RUNNEL_DEFAULT

// The name is a full one. delete_device runs when the context is deleted, or at once if this fails.
TF_CAPI_EXPORT void TFE_RegisterCustomDevice(TFE_Context* ctx, TFE_CustomDevice device,
    const char* device_name, void* device_info, TF_Status* status);
TF_CAPI_EXPORT bool TFE_IsCustomDevice(TFE_Context* ctx, const char* device_name);
// TFE_TensorHandleDevicePointer gives the data back.
TF_CAPI_EXPORT TFE_TensorHandle* TFE_NewCustomDeviceTensorHandle(TFE_Context* ctx, const char* device_name,
    TF_DataType dtype, void* data, TFE_CustomDeviceTensorHandle methods, TF_Status* status);

// ---- Clusters ----

TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeout(TFE_Context* ctx, int keep_alive_secs,
    const void* proto, size_t proto_len, int64_t init_timeout_in_ms, TF_Status* status,
    bool clear_existing_contexts);
TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeoutAndRetries(TFE_Context* ctx, int keep_alive_secs,
    const void* proto, size_t proto_len, int64_t init_timeout_in_ms, int retries, TF_Status* status,
    bool clear_existing_contexts);
TF_CAPI_EXPORT void TFE_ContextUpdateServerDef(TFE_Context* ctx, int keep_alive_secs, const void* proto,
    size_t proto_len, TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextUpdateServerDefWithTimeout(TFE_Context* ctx, int keep_alive_secs,
    const void* proto, size_t proto_len, int64_t init_timeout_in_ms, TF_Status* status);
TF_CAPI_EXPORT void TFE_InitializeLocalOnlyContext(TFE_Context* ctx, int keep_alive_secs, const void* proto,
    size_t proto_len, TF_Status* status);
TF_CAPI_EXPORT bool TFE_ContextCheckAlive(TFE_Context* ctx, const char* worker_name, TF_Status* status);

// The coordination service's store, barriers and errors. They need a context for which
// TFE_EnableCollectiveOps has started that service. A key is set once, until it is deleted.
TF_CAPI_EXPORT void TFE_InsertConfigKeyValue(TFE_Context* ctx, const char* key, const char* value,
    TF_Status* status);
// Waits for the key. With a time-out of 0 it does so until this task or the leader stops.
TF_CAPI_EXPORT void TFE_GetConfigKeyValue(TFE_Context* ctx, const char* key, int64_t timeout_in_ms,
    TF_Buffer* value_buf, TF_Status* status);
// Deletes the keys below this one too.
TF_CAPI_EXPORT void TFE_DeleteConfigKeyValue(TFE_Context* ctx, const char* key, TF_Status* status);
TF_CAPI_EXPORT void TFE_WaitAtBarrier(TFE_Context* ctx, const char* barrier_id, int64_t barrier_timeout_in_ms,
    TF_Status* status);
TF_CAPI_EXPORT void TFE_ReportErrorToCluster(TFE_Context* ctx, int error_code, const char* error_message,
    TF_Status* status);
// tasks.data is an array of tasks.length names, such as "/job:worker/task:1". states is an array of as
// many TF_Status*, each of which is set to its task's error, or to OK. TensorFlow takes C++ objects here.
#ifdef __cplusplus
TF_CAPI_EXPORT void TFE_GetTaskStates(TFE_Context* ctx, const TF_Buffer& tasks, void* states,
    TF_Status* status);
#else
TF_CAPI_EXPORT void TFE_GetTaskStates(TFE_Context* ctx, const TF_Buffer* tasks, void* states,
    TF_Status* status);
#endif

#ifdef __cplusplus
}
#endif

#endif
