// DLPack: who owns the memory, and what cannot be shared.
#include "extending.h"
#include "parallel.h"
#include "tensorflow/c/eager/dlpack.h"

// DLManagedTensor, as DLPack nests it.
typedef struct managed {
  struct {
    void* data;
    struct { int32_t type, id; } device;
    int32_t ndim;
    struct { uint8_t code, bits; uint16_t lanes; } dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
  } t;
  void* context;
  void (*deleter)(struct managed*);
} managed;

static int deletions;
static float memory[8] = {0, 1, 2, 3, 4, 5, 6, 7};
static TFE_Context* ctx;

static void count_deletion(managed* m) { (void)m, deletions++; }

static managed floats_of(int64_t* shape, int rank) {
  return (managed){{memory, {1, 0}, rank, {2, 32, 1}, shape, NULL, 0}, NULL, count_deletion};
}

static void round_trip(void) {
  managed in = floats_of(DIMS(2, 1, 3)), *out;
  in.t.strides = (int64_t[]){3, 99, 1}, in.t.byte_offset = sizeof(float);
  TFE_TensorHandle* h;
  WORKS(h = TFE_HandleFromDLPack(&in, status, ctx));
  memory[1] = 10;
  CHECK(value_of(CALL(ctx, "Neg", h)) == -10);
  WORKS(out = TFE_HandleToDLPack(h, status));
  CHECK(out->t.data == memory + 1 && out->t.byte_offset == 0 && out->t.ndim == 3 && out->t.device.type == 1);
  CHECK(out->t.dtype.code == 2 && out->t.dtype.bits == 32 && out->t.dtype.lanes == 1);
  TFE_DeleteTensorHandle(h);
  CHECK(deletions == 0 && out->t.shape[2] == 3 && out->t.strides[0] == 3 && out->t.strides[1] == 3 && out->t.strides[2] == 1);
  TFE_CallDLManagedTensorDeleter(out);
  CHECK(deletions == 1);

  in = floats_of(DIMS(4, 0));
  in.t.data = NULL, in.t.strides = (int64_t[]){7, 7};
  WORKS(h = TFE_HandleFromDLPack(&in, status, ctx));
  WORKS(out = TFE_HandleToDLPack(h, status));
  TFE_CallDLManagedTensorDeleter(out);
  TFE_DeleteTensorHandle(h);
  CHECK(deletions == 2);
}

// Even a small result of an op is shared.
static void result(void) {
  TFE_TensorHandle* h = CALL(ctx, "Neg", handle_of(scalar(2)));
  managed* out;
  WORKS(out = TFE_HandleToDLPack(h, status));
  CHECK(out->t.data == TFE_TensorHandleDevicePointer(h, status) && *(float*)out->t.data == -2);
  *(float*)out->t.data = 5;
  CHECK(value_of(CALL(ctx, "Square", h)) == 25);
  TFE_DeleteTensorHandle(h);
  out->deleter(out);
}

#define REFUSED(change, words)                                                          \
  do {                                                                                  \
    managed m = floats_of(DIMS(2, 3));                                                  \
    m.t.change;                                                                         \
    GIVES(TF_INVALID_ARGUMENT, TFE_HandleFromDLPack(&m, status, ctx));                  \
    CHECK(strstr(TF_Message(status), words) && deletions == 0);                         \
  } while (0)

static void refusals(void) {
  deletions = 0;
  REFUSED(strides = ((int64_t[]){1, 2}), "strides");
  REFUSED(device.type = 2, "device");
  REFUSED(dtype.lanes = 4, "lanes");
  REFUSED(dtype.bits = 24, "24 bits");
  REFUSED(dtype.code = 200, "code 200");
  REFUSED(byte_offset = 1, "multiple of 4");
  REFUSED(data = NULL, "data");
  REFUSED(ndim = -1, "rank");
  REFUSED(shape = NULL, "NULL");
  REFUSED(shape[0] = -2, "shape");
  GIVES(TF_INVALID_ARGUMENT, TFE_HandleFromDLPack(NULL, status, ctx));
  managed huge = floats_of(DIMS(1LL << 32, 1LL << 32, 16));
  CHECK(!TFE_HandleFromDLPack(&huge, status, ctx) && deletions == 0);

  GIVES(TF_INVALID_ARGUMENT, TFE_HandleToDLPack(handle_of(TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString))), status));
  add_parallel(ctx, BOTH, TASK "CPU:0", TASK "CPU:0");
  GIVES(TF_INVALID_ARGUMENT, TFE_HandleToDLPack(pair(ctx, 1, 2), status));
  CHECK(strstr(TF_Message(status), BOTH));
}

int main(void) {
  status = TF_NewStatus();
  ctx = context_with(1, false);
  round_trip();
  result();
  refusals();
  TFE_DeleteContext(ctx);
}
