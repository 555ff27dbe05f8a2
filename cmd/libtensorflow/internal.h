// What the library's C and Go halves share. Programs never see it.
#ifndef RUNNEL_INTERNAL_H_
#define RUNNEL_INTERNAL_H_

#include <stdlib.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/monitoring.h"

// Go has no const. To Go these are the plain types; in an exported signature they are const.
typedef const char const_char;
typedef const char* const const_string;
typedef const unsigned char const_uchar;
typedef const int const_int;
typedef const int64_t const_int64;
typedef const int64_t* const const_dims;
typedef const size_t const_size;
typedef const float const_float;
typedef const void* const_bytes;
typedef const const_bytes const_bytes_item;
typedef const TF_DataType const_TF_DataType;
typedef const TF_Buffer const_TF_Buffer;
typedef const TF_Output const_TF_Output;
typedef const TF_Tensor const_TF_Tensor;
typedef TF_Tensor* const const_tensor_item;
typedef const TF_Function const_TF_Function;
typedef const TF_FunctionOptions const_TF_FunctionOptions;
typedef const TF_Graph const_TF_Graph;
typedef const TF_ImportGraphDefOptions const_TF_ImportGraphDefOptions;
typedef const TF_Operation* const const_operation_item;
typedef const TF_SessionOptions const_TF_SessionOptions;
typedef const TF_WhileParams const_TF_WhileParams;

struct TSL_Status {
  TF_Code code;
  char* message;  // NULL for success.
  struct rn_payload* payloads;
};

// rn_memory is the bytes of one or more tensors.
typedef struct rn_memory {
  void* data;
  size_t size;
  void (*deallocator)(void* data, size_t size, void* arg);
  void* arg;
  bool movable;  // The library allocated it, and holds no other view of it.
} rn_memory;

// rn_value is a Go tensor that C holds.
typedef struct rn_value rn_value;

// Metrics and cells of every kind.
typedef struct rn_metric rn_metric;
typedef struct rn_cell rn_cell;

enum { RN_ALIGNMENT = 64, RN_INLINE_DIMS = 6 };

struct TF_Tensor {
  TF_DataType dtype;
  int rank;
  int64_t* dims;
  rn_memory* memory;
  rn_value* value;  // What memory stands for or lies in, if that is a Go tensor.
  int64_t inline_dims[RN_INLINE_DIMS];
};

// Like calloc and strdup, but they abort if memory has run out. For small sizes only.
void* rn_zeros(size_t count, size_t size);
char* rn_copy(const char* text);

// These return NULL if the shape is invalid or memory has run out.
// The result of rn_tensor_of_strings owns its elements, which are the pieces of `bytes` that end at `ends`.
TF_Tensor* rn_tensor_of_strings(const int64_t* dims, int rank, const char* bytes, const size_t* ends, size_t count);
// The result of rn_tensor_of_value lies in `data`, and releases `value` at the end of that memory.
TF_Tensor* rn_tensor_of_value(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size, rn_value* value);

// Returns another tensor with the type, shape and memory of t.
TF_Tensor* rn_tensor_share(const TF_Tensor* t);
// Gives `to` the type, shape and memory of `from`.
void rn_tensor_assign(TF_Tensor* to, const TF_Tensor* from);

// TF_Log without formatting.
void rn_log(int level, const char* message);
// Returns whether there are any.
bool rn_tell_listeners(const char* message);

// The device names and types are copied.
TF_DeviceList* rn_new_device_list(void);
void rn_add_device(TF_DeviceList* list, const char* name, const char* type, int64_t memory, uint64_t incarnation);

#endif
