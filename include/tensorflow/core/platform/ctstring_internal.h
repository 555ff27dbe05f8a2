// Another name for ctstring.h, which some bindings include.
#ifndef RUNNEL_TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define RUNNEL_TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include "tensorflow/core/platform/ctstring.h"

#endif
