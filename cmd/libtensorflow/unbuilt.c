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

// graph
// Its buffer holds a C++ object, which only TensorFlow's own classes can read.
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
UNBUILT_VOID(TF_DeleteVariableInfo, (ptr a))
UNBUILT(ptr, TF_GetDevice, (ptr a))
UNBUILT(ptr, TF_GetTensorFromVariableInfo, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_LockVariableInfos, (ptr a, int b, TF_Status* status))
UNBUILT_VOID(TF_LookupOrCreatePluginResource, (ptr a, ptr b, ptr c, ptr d, ptr e, ptr f, ptr g, TF_Status* status))

// xla
UNBUILT_VOID(TF_EnableXLACompilation, (ptr a, uint8_t b))
UNBUILT(uint8_t, TF_GetXlaAutoJitEnabled, (void))
UNBUILT(uint8_t, TF_GetXlaConstantFoldingDisabled, (void))
UNBUILT(uint8_t, TF_SetTfXlaCpuGlobalJit, (uint8_t a))
UNBUILT_VOID(TF_SetXlaAutoJitMode, (ptr a))
UNBUILT_VOID(TF_SetXlaConstantFoldingDisabled, (uint8_t a))
UNBUILT(uint8_t, TF_SetXlaEnableLazyCompilation, (uint8_t a))
UNBUILT_VOID(TF_SetXlaMinClusterSize, (int a))
