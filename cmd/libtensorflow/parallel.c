#include "tensorflow/c/eager/parallel_device/parallel_device.h"

#include "_cgo_export.h"

void AllocateParallelDevice(const char* name, const char* const* underlying, int count, TFE_CustomDevice* device,
                            void** info) {
  *device = (TFE_CustomDevice){
      .version = TFE_CUSTOM_DEVICE_VERSION,
      .copy_tensor_to_device = parallelCopyIn,
      .copy_tensor_from_device = parallelCopyOut,
      .execute = parallelExecute,
      .delete_device = parallelDelete,
      .pack = parallelPack,
  };
  *info = parallelNew(name, underlying, count);
}
