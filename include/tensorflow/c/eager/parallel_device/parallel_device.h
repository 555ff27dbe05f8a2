// A custom device that runs each op at once on several others.
#ifndef RUNNEL_TENSORFLOW_C_EAGER_PARALLEL_DEVICE_PARALLEL_DEVICE_H_
#define RUNNEL_TENSORFLOW_C_EAGER_PARALLEL_DEVICE_PARALLEL_DEVICE_H_

#include "tensorflow/c/eager/c_api_experimental.h"

#ifdef __cplusplus
extern "C" {
#endif

// Fills `device` and `device_info` for TFE_RegisterCustomDevice, which must be given the same name.
// The names are copied, and looked up when the device is first used.
//
// TPUReplicatedInput makes a tensor with a component on each underlying device, and
// TPUReplicatedOutput takes one apart. Other tensors are broadcast. None can be copied off the device.
TF_CAPI_EXPORT void AllocateParallelDevice(const char* device_name, const char* const* underlying_devices,
    int num_underlying_devices, TFE_CustomDevice* device, void** device_info);

#ifdef __cplusplus
}

namespace tensorflow {
namespace parallel_device {
using ::AllocateParallelDevice;
}
}
#endif

#endif
