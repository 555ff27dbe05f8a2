// The functions that are not built. To build one, delete its line.
#include "unbuilt.h"

// coordination
UNBUILT_VOID(TF_CoordinationServiceDeleteKeyValue, (ptr a, int64_t b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_CoordinationServiceGetKeyValue, (ptr a, int64_t b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_CoordinationServiceGetKeyValueWithTimeout, (ptr a, int64_t b, int64_t c, ptr d, TF_Status* status))
UNBUILT_VOID(TF_CoordinationServiceInsertKeyValue, (ptr a, int64_t b, ptr c, int64_t d, ptr e, TF_Status* status))
UNBUILT(bool, TF_CoordinationServiceIsInitialized, (ptr a))
UNBUILT(ptr, TF_CoordinationServiceTryGetKeyValue, (ptr a, int64_t b, ptr c, TF_Status* status))
UNBUILT(ptr, TF_GetCoordinationServiceAgent, (ptr a))
