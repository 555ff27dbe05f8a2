// The eager functions that need no Go.
#include "eager.h"

#include <stdatomic.h>
#include <string.h>

#include "tensorflow/c/logging.h"

uint64_t rn_thread(void) {
  static atomic_uint_least64_t count;
  static _Thread_local uint64_t number;
  if (!number) number = ++count;
  return number;
}

void rn_call_back(TFE_CancelCallback callback) { callback.callback(callback.context); }

TF_Tensor* rn_tensor_in_place(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size,
                              rn_deallocator deallocator, void* arg) {
  size_t element = TF_DataTypeSize(dtype);
  if (element == 0 || (uintptr_t)data % element != 0) return TF_NewTensor(dtype, dims, rank, data, size, deallocator, arg);
  // A type of no fixed size is never copied. The size is checked when the tensor is viewed.
  TF_Tensor* t = TF_NewTensor(TF_STRING, dims, rank, data, size, deallocator, arg);
  if (t) t->dtype = dtype;
  return t;
}

// ---- Settings that concern what Runnel has no use for ----

void TFE_ContextStartStep(TFE_Context* ctx) { (void)ctx; }

void TFE_ContextEndStep(TFE_Context* ctx) { (void)ctx; }

void TFE_ContextOptionsSetTfrt(TFE_ContextOptions* options, bool use_tfrt) { (void)options, (void)use_tfrt; }

void TFE_ContextSetRunEagerOpAsFunction(TFE_Context* ctx, unsigned char enable, TF_Status* status) {
  (void)ctx, (void)enable;
  TF_SetStatus(status, TF_OK, NULL);
}

void TFE_ContextSetJitCompileRewrite(TFE_Context* ctx, unsigned char enable, TF_Status* status) {
  (void)ctx, (void)enable;
  TF_SetStatus(status, TF_OK, NULL);
}

// ---- Other names for the same things ----

void TFE_ContextEnableGraphCollection(TFE_Context* ctx) { TFE_ContextEnableRunMetadata(ctx); }

void TFE_ContextDisableGraphCollection(TFE_Context* ctx) { TFE_ContextDisableRunMetadata(ctx); }

const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* h, TF_Status* status) {
  return TFE_TensorHandleDeviceName(h, status);
}

TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context* ctx, TF_Tensor* t, TF_Status* status) {
  (void)ctx;
  return TFE_NewTensorHandle(t, status);
}

const TFE_OpAttrs* TFE_OpGetAttrs(const TFE_Op* op) { return (const TFE_OpAttrs*)op; }

TFE_TensorHandle* TFE_NewTensorHandleFromScalar(TF_DataType dtype, void* data, size_t size, TF_Status* status) {
  if (!data || size == 0 || size != TF_DataTypeSize(dtype)) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, "the bytes are not one number of that type");
    return NULL;
  }
  TF_Tensor* t = TF_AllocateTensor(dtype, NULL, 0, size);
  if (t) memcpy(TF_TensorData(t), data, size);
  TFE_TensorHandle* h = TFE_NewTensorHandle(t, status);
  TF_DeleteTensor(t);
  return h;
}

// ---- Shapes ----

enum { MAX_SHAPES = 1 << 23 };  // More than any op has inputs or outputs.

static void set_shape(TF_ShapeAndType* item, const int64_t* dims, int rank) {
  free(item->dims);
  item->num_dims = rank < 0 || (rank && !dims) ? -1 : rank;
  item->dims = item->num_dims > 0 ? memcpy(rn_zeros(rank, sizeof *dims), dims, rank * sizeof *dims) : NULL;
}

TF_ShapeAndTypeList* TF_NewShapeAndTypeList(int count) {
  if (count > MAX_SHAPES) {
    TF_Log(TF_ERROR, "a list cannot have %d shapes", count);
    return NULL;
  }
  TF_ShapeAndTypeList* list = rn_zeros(1, sizeof *list);
  if (count > 0) *list = (TF_ShapeAndTypeList){count, rn_zeros(count, sizeof(TF_ShapeAndType))};
  return list;
}

static bool has_item(const TF_ShapeAndTypeList* list, int index) { return list && index >= 0 && index < list->num_items; }

void TF_ShapeAndTypeListSetShape(TF_ShapeAndTypeList* list, int index, const int64_t* dims, int rank) {
  if (has_item(list, index)) set_shape(&list->items[index], dims, rank);
}

void TF_ShapeAndTypeListSetUnknownShape(TF_ShapeAndTypeList* list, int index) {
  TF_ShapeAndTypeListSetShape(list, index, NULL, -1);
}

void TF_ShapeAndTypeListSetDtype(TF_ShapeAndTypeList* list, int index, TF_DataType dtype) {
  if (has_item(list, index)) list->items[index].dtype = dtype;
}

void TF_DeleteShapeAndTypeList(TF_ShapeAndTypeList* list) {
  if (!list) return;
  for (int i = 0; i < list->num_items; i++) free(list->items[i].dims);
  free(list->items);
  free(list);
}

void TF_DeleteShapeAndTypeListArray(TF_ShapeAndTypeList** lists, int count) {
  for (int i = 0; lists && i < count; i++) TF_DeleteShapeAndTypeList(lists[i]);
  free(lists);
}

struct TFE_TensorDebugInfo {
  int rank;
  int64_t dims[];
};

TFE_TensorDebugInfo* TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle* h, TF_Status* status) {
  int rank = TFE_TensorHandleNumDims(h, status);
  if (rank < 0) return NULL;
  TFE_TensorDebugInfo* info = rn_zeros(1, sizeof *info + rank * sizeof(int64_t));
  info->rank = rank;
  for (int i = 0; i < rank; i++) info->dims[i] = TFE_TensorHandleDim(h, i, status);
  return info;
}

void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo* info) { free(info); }

int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* info) { return info ? info->rank : -1; }

int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* info, int index) {
  return info && index >= 0 && index < info->rank ? info->dims[index] : -1;
}
