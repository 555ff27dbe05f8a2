// Messages to standard error, formatted as by printf.
#ifndef RUNNEL_TENSORFLOW_C_LOGGING_H_
#define RUNNEL_TENSORFLOW_C_LOGGING_H_

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_LogLevel {
  TF_INFO = 0,
  TF_WARNING = 1,
  TF_ERROR = 2,
  TF_FATAL = 3,
} TF_LogLevel;

// Levels below $TF_CPP_MIN_LOG_LEVEL are dropped. TF_FATAL aborts the process.
TF_CAPI_EXPORT void TF_Log(TF_LogLevel level, const char* fmt, ...);
// Levels above $TF_CPP_MAX_VLOG_LEVEL are dropped.
TF_CAPI_EXPORT void TF_VLog(int level, const char* fmt, ...);
// For debug builds of the library: this one prints nothing.
TF_CAPI_EXPORT void TF_DVLog(int level, const char* fmt, ...);

#ifdef __cplusplus
}
#endif

#endif
