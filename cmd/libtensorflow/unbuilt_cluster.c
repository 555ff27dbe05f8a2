// The functions that are not built. To build one, delete its line.
#include "unbuilt.h"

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

// server
UNBUILT(ptr, TFE_GetServerDef, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_DeleteServer, (ptr a))
UNBUILT(ptr, TF_NewServer, (ptr a, size_t b, TF_Status* status))
UNBUILT(int, TF_PickUnusedPortOrDie, (void))
UNBUILT_VOID(TF_ServerJoin, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ServerStart, (ptr a, TF_Status* status))
UNBUILT_VOID(TF_ServerStop, (ptr a, TF_Status* status))
UNBUILT(ptr, TF_ServerTarget, (ptr a))
