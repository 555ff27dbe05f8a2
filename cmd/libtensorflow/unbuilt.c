// The functions that are exported, so that programs link, but not built. To build one, delete its line.
// Parameters matter here only for where the status is, so their types are reduced to their layout.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "tensorflow/c/logging.h"
#include "tensorflow/c/tf_status.h"

typedef void* ptr;
typedef struct { ptr words[2]; } pair;  // Passed in registers, like TF_Output.
typedef struct { ptr words[3]; } wide;  // Passed in memory, like TF_Buffer and anything larger.

static TF_Status* const status = NULL;  // For the functions that have no parameter of that name.

static void refuse(const char* function, TF_Status* out) {
  char message[128];
  snprintf(message, sizeof message, "Runnel does not implement %s", function);
  if (out) {
    TF_SetStatus(out, TF_UNIMPLEMENTED, message);
  } else {
    TF_Log(TF_ERROR, "%s", message);
  }
}

#define UNBUILT_VOID(name, parameters) void name parameters { refuse(#name, status); }
#define UNBUILT(type, name, parameters) type name parameters { refuse(#name, status); return (type){0}; }

// collective
UNBUILT_VOID(TFE_AbortCollectiveOps, (ptr a, TF_Status* status))
UNBUILT_VOID(TFE_CollectiveOpsCheckPeerHealth, (ptr a, ptr b, int64_t c, TF_Status* status))
UNBUILT_VOID(TFE_EnableCollectiveOps, (ptr a, ptr b, size_t c, TF_Status* status))

// coordination
UNBUILT_VOID(TFE_DeleteConfigKeyValue, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TFE_GetConfigKeyValue, (ptr a, ptr b, int64_t c, ptr d, TF_Status* status))
UNBUILT_VOID(TFE_GetTaskStates, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TFE_InsertConfigKeyValue, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TFE_ReportErrorToCluster, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT_VOID(TFE_WaitAtBarrier, (ptr a, ptr b, int64_t c, TF_Status* status))
UNBUILT_VOID(TF_CoordinationServiceDeleteKeyValue, (ptr a, int64_t b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_CoordinationServiceGetKeyValue, (ptr a, int64_t b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_CoordinationServiceGetKeyValueWithTimeout, (ptr a, int64_t b, int64_t c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_CoordinationServiceInsertKeyValue, (ptr a, int64_t b, ptr c, int64_t d, ptr e, TF_Status* status))
UNBUILT(bool, TF_CoordinationServiceIsInitialized, (ptr a))
UNBUILT(ptr, TF_CoordinationServiceTryGetKeyValue, (ptr a, int64_t b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_GetCoordinationServiceAgent, (ptr a))

// custom_device
UNBUILT(bool, TFE_IsCustomDevice, (ptr a, ptr b))
UNBUILT(ptr, TFE_NewCustomDeviceTensorHandle, (ptr a, ptr b, int c, ptr d, wide e, TF_Status* status))
UNBUILT_VOID(TFE_RegisterCustomDevice, (ptr a, wide b, ptr c, ptr d, TF_Status* status))

// dlpack
UNBUILT_VOID(TFE_CallDLManagedTensorDeleter, (ptr a))
UNBUILT(ptr, TFE_HandleFromDLPack, (ptr a, TF_Status* status, ptr c))
UNBUILT(ptr, TFE_HandleToDLPack, (ptr a, TF_Status* status))

// eager
UNBUILT_VOID(TFE_ContextSetServerDef, (ptr a, int b, ptr c, size_t d, TF_Status* status))

// eager_experimental
UNBUILT(bool, TFE_ContextCheckAlive, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TFE_ContextSetServerDefWithTimeout, (ptr a, int b, ptr c, size_t d, int64_t e, TF_Status* status, bool g))
UNBUILT_VOID(TFE_ContextSetServerDefWithTimeoutAndRetries, (ptr a, int b, ptr c, size_t d, int64_t e, int f, TF_Status* status, bool h))
UNBUILT_VOID(TFE_ContextUpdateServerDef, (ptr a, int b, ptr c, size_t d, TF_Status* status))
UNBUILT_VOID(TFE_ContextUpdateServerDefWithTimeout, (ptr a, int b, ptr c, size_t d, int64_t e, TF_Status* status))
UNBUILT_VOID(TFE_InitializeLocalOnlyContext, (ptr a, int b, ptr c, size_t d, TF_Status* status))

// graph
UNBUILT(ptr, TF_GraphImportGraphDefWithResultsNoSerialization, (ptr a, ptr b, ptr c, TF_Status* status))

// grappler
UNBUILT_VOID(TF_DeleteFunctionLibraryDefinition, (ptr a))
UNBUILT_VOID(TF_DeleteGraphProperties, (ptr a))
UNBUILT_VOID(TF_GetFetchNodesList, (ptr a, ptr b, ptr c, int d, ptr e, size_t f, TF_Status* status))
UNBUILT_VOID(TF_GetFetchNodesListSize, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_GetInputPropertiesList, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT_VOID(TF_GetInputPropertiesListSize, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_GetNodesToPreserveList, (ptr a, ptr b, ptr c, int d, ptr e, size_t f, TF_Status* status))
UNBUILT_VOID(TF_GetNodesToPreserveListSize, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_GetOutputPropertiesList, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT_VOID(TF_GetOutputPropertiesListSize, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_InferStatically, (ptr a, uint8_t b, uint8_t c, uint8_t d, uint8_t e, TF_Status* status))
UNBUILT_VOID(TF_LookUpOpDef, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_NewFunctionLibraryDefinition, (ptr a, TF_Status* status))
UNBUILT(ptr, TF_NewGraphProperties, (ptr a))

// kernels
UNBUILT_VOID(TF_AddNVariant, (ptr a, ptr b, TF_Status* status))
UNBUILT(ptr, TF_AllocateOutput, (ptr a, int b, int c, ptr d, int e, size_t f, TF_Status* status))
UNBUILT(ptr, TF_AllocateTemp, (ptr a, int b, ptr c, int d, ptr e, TF_Status* status))
UNBUILT_VOID(TF_AssignRefVariable, (ptr a, int b, int c, int d, bool e, bool f, ptr g, TF_Status* status))
UNBUILT_VOID(TF_AssignUpdateVariable, (ptr a, int b, int c, int d, int e, ptr f, ptr g, TF_Status* status))
UNBUILT_VOID(TF_AssignVariable, (ptr a, int b, int c, bool d, ptr e, TF_Status* status))
UNBUILT_VOID(TF_DecNumDeferredOps, (ptr a))
UNBUILT_VOID(TF_DeleteKernelBuilder, (ptr a))
UNBUILT_VOID(TF_DestroyTemporaryVariable, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT(int, TF_ExpectedOutputDataType, (ptr a, int b))
UNBUILT(ptr, TF_ForwardInputOrAllocateOutput, (ptr a, ptr b, int c, int d, ptr e, int f, ptr g, TF_Status* status))
UNBUILT(int, TF_GetDeviceId, (ptr a))
UNBUILT(pair, TF_GetDeviceName, (ptr a))
UNBUILT(uint64_t, TF_GetFrameId, (ptr a))
UNBUILT(int, TF_GetGraphDefVersion, (ptr a))
UNBUILT_VOID(TF_GetInput, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_GetInputByName, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_GetInputTensorFromVariable, (ptr a, int b, bool c, bool d, bool e, ptr f, ptr g, TF_Status* status))
UNBUILT(int64_t, TF_GetIterId, (ptr a))
UNBUILT(ptr, TF_GetMutableOutput, (ptr a, int b, TF_Status* status))
UNBUILT(pair, TF_GetOpKernelName, (ptr a))
UNBUILT(pair, TF_GetOpKernelRequestedInput, (ptr a, size_t b))
UNBUILT(wide, TF_GetRendezvous, (ptr a))
UNBUILT(pair, TF_GetResourceMgrDefaultContainerName, (ptr a))
UNBUILT_VOID(TF_GetSerializedConfigProto, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TF_GetSerializedFunctionDefLibrary, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TF_GetSerializedResourceHandleProto, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT(int64_t, TF_GetStepId, (ptr a))
UNBUILT(ptr, TF_GetStream, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_IncNumDeferredOps, (ptr a))
UNBUILT(int, TF_InputDatatype, (ptr a, int b))
UNBUILT_VOID(TF_InputRange, (ptr a, ptr b, ptr c))
UNBUILT(bool, TF_IsHostMemoryInput, (ptr a, int b, TF_Status* status))
UNBUILT(bool, TF_IsHostMemoryOutput, (ptr a, int b, TF_Status* status))
UNBUILT(bool, TF_IsRefInput, (ptr a, int b, TF_Status* status))
UNBUILT_VOID(TF_KernelBuilder_HostMemory, (ptr a, ptr b))
UNBUILT_VOID(TF_KernelBuilder_Label, (ptr a, ptr b))
UNBUILT_VOID(TF_KernelBuilder_Priority, (ptr a, int32_t b))
UNBUILT_VOID(TF_KernelBuilder_TypeConstraint, (ptr a, ptr b, int c, TF_Status* status))
UNBUILT_VOID(TF_MaybeLockVariableInputMutexesInOrder, (ptr a, bool b, bool c, ptr d, size_t e, ptr f, ptr g, TF_Status* status))
UNBUILT(ptr, TF_NewAsyncKernelBuilder, (ptr a, ptr b, ptr c, ptr d, ptr e))
UNBUILT(ptr, TF_NewKernelBuilder, (ptr a, ptr b, ptr c, ptr d, ptr e))
UNBUILT(int, TF_NumInputs, (ptr a))
UNBUILT(int, TF_NumOutputs, (ptr a))
UNBUILT_VOID(TF_OpKernelConstruction_Failure, (ptr a, ptr b))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrBool, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrBoolList, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrFloat, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrFloatList, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT(ptr, TF_OpKernelConstruction_GetAttrFunction, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrInt32, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrInt32List, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrInt64, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrInt64List, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrSize, (ptr a, ptr b, ptr c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrString, (ptr a, ptr b, ptr c, size_t d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrStringList, (ptr a, ptr b, ptr c, ptr d, int e, ptr f, size_t g, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrTensor, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrTensorList, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrTensorShape, (ptr a, ptr b, ptr c, size_t d, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrType, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_OpKernelConstruction_GetAttrTypeList, (ptr a, ptr b, ptr c, int d, TF_Status* status))
UNBUILT(pair, TF_OpKernelConstruction_GetName, (ptr a))
UNBUILT(ptr, TF_OpKernelConstruction_GetNodeDef, (ptr a, TF_Status* status))
UNBUILT(bool, TF_OpKernelConstruction_HasAttr, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TF_OpKernelContext_Failure, (ptr a, ptr b))
UNBUILT_VOID(TF_OpKernelContext_ForwardRefInputToRefOutput, (ptr a, int32_t b, int32_t c))
UNBUILT_VOID(TF_RegisterKernelBuilder, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TF_RegisterKernelBuilderWithKernelDef, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_ReleaseVariableInputLockHolder, (ptr a))
UNBUILT_VOID(TF_RunAsyncOpKernelDoneCallback, (ptr a))
UNBUILT_VOID(TF_SetOutput, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT(int64_t, TF_StepId, (ptr a))
UNBUILT_VOID(TF_TemporaryVariable, (ptr a, int b, ptr c, int d, ptr e, ptr f, TF_Status* status))
UNBUILT_VOID(TF_ZerosLikeVariant, (ptr a, ptr b, TF_Status* status))

// library
UNBUILT_VOID(TF_DeleteLibraryHandle, (ptr a))
UNBUILT(wide, TF_GetOpList, (ptr a))
UNBUILT(ptr, TF_LoadLibrary, (ptr a, TF_Status* status))

// ops
UNBUILT_VOID(TF_DeleteDimensionHandle, (ptr a))
UNBUILT_VOID(TF_DeleteOpDefinitionBuilder, (ptr a))
UNBUILT_VOID(TF_DeleteShapeHandle, (ptr a))
UNBUILT(int64_t, TF_DimensionHandleValue, (ptr a))
UNBUILT(int, TF_DimensionHandleValueKnown, (ptr a))
UNBUILT(ptr, TF_NewDimensionHandle, (void))
UNBUILT(ptr, TF_NewOpDefinitionBuilder, (ptr a))
UNBUILT(ptr, TF_NewShapeHandle, (void))
UNBUILT_VOID(TF_OpDefinitionBuilderAddAttr, (ptr a, ptr b))
UNBUILT_VOID(TF_OpDefinitionBuilderAddInput, (ptr a, ptr b))
UNBUILT_VOID(TF_OpDefinitionBuilderAddOutput, (ptr a, ptr b))
UNBUILT_VOID(TF_OpDefinitionBuilderDeprecated, (ptr a, int b, ptr c))
UNBUILT_VOID(TF_OpDefinitionBuilderSetAllowsUninitializedInput, (ptr a, bool b))
UNBUILT_VOID(TF_OpDefinitionBuilderSetIsAggregate, (ptr a, bool b))
UNBUILT_VOID(TF_OpDefinitionBuilderSetIsCommutative, (ptr a, bool b))
UNBUILT_VOID(TF_OpDefinitionBuilderSetIsStateful, (ptr a, bool b))
UNBUILT_VOID(TF_OpDefinitionBuilderSetShapeInferenceFunction, (ptr a, ptr b))
UNBUILT_VOID(TF_RegisterOpDefinition, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContextConcatenateShapes, (ptr a, ptr b, ptr c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContextDim, (ptr a, ptr b, int64_t c, ptr d))
UNBUILT_VOID(TF_ShapeInferenceContextGetInput, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT(int64_t, TF_ShapeInferenceContextNumInputs, (ptr a))
UNBUILT(int64_t, TF_ShapeInferenceContextRank, (ptr a, ptr b))
UNBUILT(int, TF_ShapeInferenceContextRankKnown, (ptr a, ptr b))
UNBUILT(ptr, TF_ShapeInferenceContextScalar, (ptr a))
UNBUILT_VOID(TF_ShapeInferenceContextSetOutput, (ptr a, int b, ptr c, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContextSetUnknownShape, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContextSubshape, (ptr a, ptr b, int64_t c, int64_t d, ptr e, TF_Status* status))
UNBUILT(ptr, TF_ShapeInferenceContextVectorFromSize, (ptr a, size_t b))
UNBUILT_VOID(TF_ShapeInferenceContextWithRank, (ptr a, ptr b, int64_t c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContextWithRankAtLeast, (ptr a, ptr b, int64_t c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContextWithRankAtMost, (ptr a, ptr b, int64_t c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_ShapeInferenceContext_GetAttrType, (ptr a, ptr b, ptr c, TF_Status* status))

// other
UNBUILT_VOID(TF_AcquireFlexDelegate, (void))

// pjrt
UNBUILT_VOID(TF_CreateAndSetPjRtCApiClient, (ptr a, TF_Status* status, ptr c, int d))
UNBUILT_VOID(TF_CreatePjRtBuffer, (ptr a, ptr b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_GetPjRtCBuffer, (ptr a, TF_Status* status))
UNBUILT(ptr, TF_GetPjRtCClient, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ResetPjRtCClient, (ptr a, TF_Status* status))

// pluggable_device
UNBUILT_VOID(TF_AllocateTempForVariableInfo, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TF_CreatePluginResource, (ptr a, ptr b, ptr c, ptr d, ptr e, TF_Status* status))
UNBUILT(ptr, TF_CreateVariableInfoFromContext, (ptr a, int b, TF_Status* status))
UNBUILT_VOID(TF_DeletePluggableDeviceLibraryHandle, (ptr a))
UNBUILT_VOID(TF_DeleteVariableInfo, (ptr a))
UNBUILT(ptr, TF_GetDevice, (ptr a))
UNBUILT(ptr, TF_GetTensorFromVariableInfo, (ptr a, TF_Status* status))
UNBUILT(ptr, TF_LoadPluggableDeviceLibrary, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_LockVariableInfos, (ptr a, int b, TF_Status* status))
UNBUILT_VOID(TF_LookupOrCreatePluginResource, (ptr a, ptr b, ptr c, ptr d, ptr e, ptr f, ptr g, TF_Status* status))

// server
UNBUILT(ptr, TFE_GetServerDef, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_DeleteServer, (ptr a))
UNBUILT(ptr, TF_NewServer, (ptr a, size_t b, TF_Status* status))
UNBUILT(int, TF_PickUnusedPortOrDie, (void))
UNBUILT_VOID(TF_ServerJoin, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ServerStart, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ServerStop, (ptr a, TF_Status* status))
UNBUILT(ptr, TF_ServerTarget, (ptr a))

// xla
UNBUILT_VOID(TF_EnableXLACompilation, (ptr a, uint8_t b))
UNBUILT(uint8_t, TF_GetXlaAutoJitEnabled, (void))
UNBUILT(uint8_t, TF_GetXlaConstantFoldingDisabled, (void))
UNBUILT(uint8_t, TF_SetTfXlaCpuGlobalJit, (uint8_t a))
UNBUILT_VOID(TF_SetXlaAutoJitMode, (ptr a))
UNBUILT_VOID(TF_SetXlaConstantFoldingDisabled, (uint8_t a))
UNBUILT(uint8_t, TF_SetXlaEnableLazyCompilation, (uint8_t a))
UNBUILT_VOID(TF_SetXlaMinClusterSize, (int a))
