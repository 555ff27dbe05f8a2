// The functions that are not built. To build one, delete its line.
#include "unbuilt.h"

// eager
UNBUILT_VOID(TFE_ContextSetServerDef, (ptr a, int b, ptr c, size_t d, TF_Status* status))

// eager_experimental
UNBUILT(bool, TFE_ContextCheckAlive, (ptr a, ptr b, TF_Status* status))
UNBUILT_VOID(TFE_ContextSetServerDefWithTimeout, (ptr a, int b, ptr c, size_t d, int64_t e, TF_Status* status, bool g))
UNBUILT_VOID(TFE_ContextSetServerDefWithTimeoutAndRetries, (ptr a, int b, ptr c, size_t d, int64_t e, int f, TF_Status* status, bool h))
UNBUILT_VOID(TFE_ContextUpdateServerDef, (ptr a, int b, ptr c, size_t d, TF_Status* status))
UNBUILT_VOID(TFE_ContextUpdateServerDefWithTimeout, (ptr a, int b, ptr c, size_t d, int64_t e, TF_Status* status))
UNBUILT_VOID(TFE_InitializeLocalOnlyContext, (ptr a, int b, ptr c, size_t d, TF_Status* status))
