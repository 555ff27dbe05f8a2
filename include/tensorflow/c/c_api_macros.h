// Macros that the other headers share.
#ifndef RUNNEL_TENSORFLOW_C_C_API_MACROS_H_
#define RUNNEL_TENSORFLOW_C_C_API_MACROS_H_

#include <stddef.h>

#if defined(_WIN32) && defined(TF_COMPILE_LIBRARY)
#define TF_CAPI_EXPORT __declspec(dllexport)
#elif defined(_WIN32)
#define TF_CAPI_EXPORT __declspec(dllimport)
#elif defined(__GNUC__)
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#else
#define TF_CAPI_EXPORT
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

// The size of a struct up to and including a member, which versions the struct.
#ifndef TF_OFFSET_OF_END
#define TF_OFFSET_OF_END(type, member) (offsetof(type, member) + sizeof(((type*)0)->member))
#endif

#endif
