// Callers for the functions of a custom device, and the parallel device's own.
#ifndef RUNNEL_CUSTOM_DEVICE_H_
#define RUNNEL_CUSTOM_DEVICE_H_

#include "caller.h"
#include "eager.h"

CALLER(TFE_TensorHandle*, rn_device_copy_in, (TFE_Context* c, TFE_TensorHandle* h, TF_Status* s, void* info),
    (c, h, s, info))
CALLER(TFE_TensorHandle*, rn_device_copy_out,
    (TFE_Context* c, TFE_TensorHandle* h, const char* target, TF_Status* s, void* info), (c, h, target, s, info))
CALLER(void, rn_device_execute, (const TFE_Op* op, int* count, TFE_TensorHandle** outputs, TF_Status* s, void* info),
    (op, count, outputs, s, info))
CALLER(TFE_TensorHandle*, rn_device_pack, (TFE_Context* c, TFE_TensorHandle** parts, int count, TF_Status* s, void* info),
    (c, parts, count, s, info))
CALLER(bool, rn_device_pins, (const TFE_Op* op, TF_Status* s), (op, s))

CALLER(int, rn_value_rank, (void* data, TF_Status* s), (data, s))
CALLER(int64_t, rn_value_dim, (void* data, int index, TF_Status* s), (data, index, s))

// The device_info of a parallel device.
typedef struct rn_parallel rn_parallel;

#endif
