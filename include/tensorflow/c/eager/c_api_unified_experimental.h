// One way to apply ops, whether they run eagerly or are traced into a function.
#ifndef RUNNEL_TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_
#define RUNNEL_TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_

#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// An eager context, or a function being traced.
typedef struct TF_ExecutionContext TF_ExecutionContext;
// An eager handle, or a value of a trace. Whoever is given one deletes it.
typedef struct TF_AbstractTensor TF_AbstractTensor;
typedef struct TF_AbstractOp TF_AbstractOp;
typedef struct TF_AbstractFunction TF_AbstractFunction;
// A list that does not own its tensors.
typedef struct TF_OutputList TF_OutputList;

typedef struct TF_Shape {
  int num_dims;  // -1 if unknown.
  int64_t* dim_sizes;
} TF_Shape;

// ---- Eager contexts ----

TF_CAPI_EXPORT TF_ExecutionContext* TF_NewEagerExecutionContext(TFE_ContextOptions* options,
    TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteExecutionContext(TF_ExecutionContext* ctx);
// Lets the function run as an op of its name.
TF_CAPI_EXPORT void TF_ExecutionContextRegisterFunction(TF_ExecutionContext* ctx,
    TF_AbstractFunction* function, TF_Status* status);

// These give the same object by its other name, and add no reference. They fail for a trace.
TF_CAPI_EXPORT TFE_Context* TF_ExecutionContextGetTFEContext(TF_ExecutionContext* ctx, TF_Status* status);
TF_CAPI_EXPORT TF_AbstractTensor* TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle* handle,
    TF_Status* status);
TF_CAPI_EXPORT TFE_TensorHandle* TF_AbstractTensorGetEagerTensor(TF_AbstractTensor* tensor,
    TF_Status* status);

// ---- Traces ----

// The one tracer is "graphdef", which is also the default.
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char* name, TF_Status* status);
TF_CAPI_EXPORT TF_ExecutionContext* TF_CreateFunction(const char* fn_name, TF_Status* status);
TF_CAPI_EXPORT TF_AbstractTensor* TF_AddFunctionParameter(TF_ExecutionContext* func, TF_DataType dtype,
    TF_Shape shape, TF_Status* status);
// Deletes the context. The caller owns the function, and still owns the results.
TF_CAPI_EXPORT TF_AbstractFunction* TF_FinalizeFunction(TF_ExecutionContext* ctx, TF_OutputList* results,
    TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteAbstractFunction(TF_AbstractFunction* function);

// ---- Ops ----

// Give an op its type, then its name if it is traced, then its attributes.
TF_CAPI_EXPORT TF_AbstractOp* TF_NewAbstractOp(TF_ExecutionContext* ctx);
TF_CAPI_EXPORT void TF_DeleteAbstractOp(TF_AbstractOp* op);
TF_CAPI_EXPORT void TF_AbstractOpSetOpType(TF_AbstractOp* op, const char* op_type, TF_Status* status);
TF_CAPI_EXPORT void TF_AbstractOpSetOpName(TF_AbstractOp* op, const char* op_name, TF_Status* status);
TF_CAPI_EXPORT void TF_AbstractOpSetAttrType(TF_AbstractOp* op, const char* attr_name, TF_DataType value,
    TF_Status* status);
// The list must have been given room for the outputs.
TF_CAPI_EXPORT void TF_ExecuteOperation(TF_AbstractOp* op, int num_inputs, TF_AbstractTensor* const* inputs,
    TF_OutputList* outputs, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteAbstractTensor(TF_AbstractTensor* tensor);

TF_CAPI_EXPORT TF_OutputList* TF_NewOutputList(void);
TF_CAPI_EXPORT void TF_DeleteOutputList(TF_OutputList* list);
TF_CAPI_EXPORT void TF_OutputListSetNumOutputs(TF_OutputList* list, int num_outputs, TF_Status* status);
TF_CAPI_EXPORT int TF_OutputListNumOutputs(TF_OutputList* list);
TF_CAPI_EXPORT TF_AbstractTensor* TF_OutputListGet(TF_OutputList* list, int i);
TF_CAPI_EXPORT void TF_OutputListPushBack(TF_OutputList* list, TF_AbstractTensor* tensor, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
