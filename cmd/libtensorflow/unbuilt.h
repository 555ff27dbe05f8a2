// Macros for the functions that are exported, so that programs link, but not built.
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

static inline void refuse(const char* function, TF_Status* out) {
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
