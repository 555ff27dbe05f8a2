// Eager execution.
#ifndef RUNNEL_TENSORFLOW_C_EAGER_C_API_H_
#define RUNNEL_TENSORFLOW_C_EAGER_C_API_H_

#include "tensorflow/c/c_api.h"

typedef struct TFE_Context TFE_Context;
typedef struct TFE_Op TFE_Op;
typedef struct TFE_TensorHandle TFE_TensorHandle;

#endif
