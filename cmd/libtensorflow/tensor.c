#include <stdatomic.h>
#include <string.h>

#include "_cgo_export.h"

enum { MAX_RANK = 254 };

// A block is memory with its count of tensors. Bytes that the library allocates follow it.
typedef struct {
  rn_memory memory;
  atomic_size_t references;
} block;

size_t TF_DataTypeSize(TF_DataType dtype) {
  switch (dtype) {
    case TF_BOOL: case TF_INT8: case TF_UINT8: case TF_QINT8: case TF_QUINT8: case TF_INT4: case TF_UINT4:
    case TF_FLOAT8_E5M2: case TF_FLOAT8_E4M3FN: case TF_FLOAT8_E4M3FNUZ: case TF_FLOAT8_E4M3B11FNUZ:
    case TF_FLOAT8_E5M2FNUZ:
      return 1;
    case TF_INT16: case TF_UINT16: case TF_QINT16: case TF_QUINT16: case TF_HALF: case TF_BFLOAT16:
      return 2;
    case TF_FLOAT: case TF_INT32: case TF_UINT32: case TF_QINT32:
      return 4;
    case TF_DOUBLE: case TF_INT64: case TF_UINT64: case TF_COMPLEX64:
      return 8;
    case TF_COMPLEX128:
      return 16;
    default:
      return 0;
  }
}

// Returns the elements of a shape, or -1 if it is invalid.
static int64_t count_elements(const int64_t* dims, int rank) {
  if (rank < 0 || rank > MAX_RANK || (rank && !dims)) return -1;
  int64_t count = 1;
  for (int i = 0; i < rank; i++) {
    if (dims[i] < 0 || (dims[i] && count > INT64_MAX / dims[i])) return -1;
    count *= dims[i];
  }
  return count;
}

static bool holds(size_t size, TF_DataType dtype, const int64_t* dims, int rank) {
  int64_t count = count_elements(dims, rank);
  size_t element = TF_DataTypeSize(dtype);
  return count >= 0 && (element == 0 || (uint64_t)count <= size / element);
}

static rn_memory* wrap(void* data, size_t size, void (*deallocator)(void*, size_t, void*), void* arg) {
  block* b = rn_zeros(1, sizeof *b);
  b->memory = (rn_memory){.data = data, .size = size, .deallocator = deallocator, .arg = arg};
  atomic_init(&b->references, 1);
  return &b->memory;
}

// Aligns by hand, since the aligned forms of malloc miss its per-thread cache.
static rn_memory* allocate(size_t size) {
  const size_t extra = sizeof(block) + RN_ALIGNMENT;
  block* b = size < SIZE_MAX / 2 ? malloc(size + extra) : NULL;
  if (!b) return NULL;
  char* end = (char*)b + extra;
  b->memory = (rn_memory){.data = end - (uintptr_t)end % RN_ALIGNMENT, .size = size, .movable = true};
  atomic_init(&b->references, 1);
  return &b->memory;
}

static void release(rn_memory* memory) {
  if (!memory || atomic_fetch_sub(&((block*)memory)->references, 1) > 1) return;
  if (memory->deallocator) memory->deallocator(memory->data, memory->size, memory->arg);
  free(memory);
}

static void set_dims(TF_Tensor* t, const int64_t* dims, int rank) {
  int64_t* old = t->dims;
  t->dims = rank > RN_INLINE_DIMS ? rn_zeros(rank, sizeof *dims) : t->inline_dims;
  t->rank = rank;
  if (rank) memmove(t->dims, dims, rank * sizeof *dims);
  if (old != t->inline_dims) free(old);
}

// Takes over the reference to memory.
static TF_Tensor* new_tensor(TF_DataType dtype, const int64_t* dims, int rank, rn_memory* memory) {
  TF_Tensor* t = memory ? malloc(sizeof *t) : NULL;
  if (!t) {
    release(memory);
    return NULL;
  }
  *t = (TF_Tensor){.dtype = dtype, .memory = memory};
  set_dims(t, dims, rank);
  return t;
}

TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank, size_t size) {
  if (!holds(size, dtype, dims, rank)) return NULL;
  rn_memory* memory = allocate(size);
  if (memory && TF_DataTypeSize(dtype) == 0) memset(memory->data, 0, size);
  return new_tensor(dtype, dims, rank, memory);
}

TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size,
                        void (*deallocator)(void*, size_t, void*), void* arg) {
  bool valid = holds(size, dtype, dims, rank) && (data || size == 0);
  if (valid && (TF_DataTypeSize(dtype) == 0 || (uintptr_t)data % RN_ALIGNMENT == 0)) {
    return new_tensor(dtype, dims, rank, wrap(data, size, deallocator, arg));
  }
  TF_Tensor* copy = valid ? TF_AllocateTensor(dtype, dims, rank, size) : NULL;
  if (copy) memcpy(copy->memory->data, data, size);
  if (deallocator) deallocator(data, size, arg);
  return copy;
}

static void free_strings(void* data, size_t size, void* arg) {
  (void)arg;
  for (size_t i = 0; i < size / sizeof(TF_TString); i++) TF_TString_Dealloc((TF_TString*)data + i);
}

TF_Tensor* rn_tensor_of_strings(const int64_t* dims, int rank, const char* bytes, const size_t* ends, size_t count) {
  TF_Tensor* t = TF_AllocateTensor(TF_STRING, dims, rank, count * sizeof(TF_TString));
  if (!t) return NULL;
  t->memory->deallocator = free_strings;
  for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
    if (ends[i] > start) TF_TString_Copy((TF_TString*)t->memory->data + i, bytes + start, ends[i] - start);
  }
  return t;
}

static void free_value(void* data, size_t size, void* value) {
  (void)data, (void)size;
  releaseValue(value);
}

TF_Tensor* rn_tensor_of_value(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size,
                              rn_value* value) {
  TF_Tensor* t = new_tensor(dtype, dims, rank, wrap(data, size, free_value, value));
  if (t) t->value = value;
  return t;
}

void rn_tensor_assign(TF_Tensor* to, const TF_Tensor* from) {
  rn_memory* old = to->memory;
  atomic_fetch_add(&((block*)from->memory)->references, 1);
  to->dtype = from->dtype;
  to->memory = from->memory;
  to->value = from->value;
  set_dims(to, from->dims, from->rank);
  release(old);
}

TF_Tensor* rn_tensor_share(const TF_Tensor* t) {
  TF_Tensor* other = rn_zeros(1, sizeof *other);
  rn_tensor_assign(other, t);
  return other;
}

void TF_DeleteTensor(TF_Tensor* t) {
  if (!t) return;
  release(t->memory);
  if (t->dims != t->inline_dims) free(t->dims);
  free(t);
}

// These take NULL, which is what a call that failed leaves in place of a tensor.

TF_DataType TF_TensorType(const TF_Tensor* t) { return t ? t->dtype : 0; }

int TF_NumDims(const TF_Tensor* t) { return t ? t->rank : -1; }

int64_t TF_Dim(const TF_Tensor* t, int index) { return index >= 0 && index < TF_NumDims(t) ? t->dims[index] : -1; }

int64_t TF_TensorElementCount(const TF_Tensor* t) { return t ? count_elements(t->dims, t->rank) : -1; }

size_t TF_TensorByteSize(const TF_Tensor* t) { return t ? t->memory->size : 0; }

void* TF_TensorData(const TF_Tensor* t) { return t ? t->memory->data : NULL; }

size_t TF_TensorDefaultAlignment(void) { return RN_ALIGNMENT; }

bool TF_TensorIsAligned(const TF_Tensor* t) { return t && (uintptr_t)t->memory->data % RN_ALIGNMENT == 0; }

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* t) {
  return t && t->memory->movable && atomic_load(&((block*)t->memory)->references) == 1 ? t : NULL;
}

// A shape that is too large for the memory is refused when the tensor is used.
void TF_SetShape(TF_Tensor* t, const int64_t* dims, int rank) {
  if (t && count_elements(dims, rank) >= 0) set_dims(t, dims, rank);
}

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to, const int64_t* dims, int rank,
                          TF_Status* status) {
  if (!from || !to || TF_DataTypeSize(from->dtype) == 0 || TF_DataTypeSize(dtype) == 0) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, "a bitcast needs two tensors, and types of fixed size");
    return;
  }
  size_t size = TF_TensorElementCount(from) * TF_DataTypeSize(from->dtype);
  if (!holds(size, dtype, dims, rank) || count_elements(dims, rank) * TF_DataTypeSize(dtype) != size) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, "a bitcast cannot change the size in bytes");
    return;
  }
  rn_tensor_assign(to, from);
  to->dtype = dtype;
  set_dims(to, dims, rank);
  TF_SetStatus(status, TF_OK, NULL);
}
