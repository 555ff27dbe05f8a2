#include "internal.h"

typedef struct {
  char *name, *type;
  int64_t memory;
  uint64_t incarnation;
} device;

struct TF_DeviceList {
  int count;
  device* devices;
};

TF_DeviceList* rn_new_device_list(void) { return rn_zeros(1, sizeof(TF_DeviceList)); }

void rn_add_device(TF_DeviceList* list, const char* name, const char* type, int64_t memory, uint64_t incarnation) {
  list->devices = realloc(list->devices, (list->count + 1) * sizeof(device));
  if (!list->devices) abort();
  list->devices[list->count++] = (device){rn_copy(name), rn_copy(type), memory, incarnation};
}

void TF_DeleteDeviceList(TF_DeviceList* list) {
  if (!list) return;
  for (int i = 0; i < list->count; i++) {
    free(list->devices[i].name);
    free(list->devices[i].type);
  }
  free(list->devices);
  free(list);
}

int TF_DeviceListCount(const TF_DeviceList* list) { return list ? list->count : 0; }

static const device* device_at(const TF_DeviceList* list, int index, TF_Status* status) {
  static const device none = {.memory = -1};
  bool valid = index >= 0 && index < TF_DeviceListCount(list);
  TF_SetStatus(status, valid ? TF_OK : TF_INVALID_ARGUMENT, "the list has no device at that index");
  return valid ? &list->devices[index] : &none;
}

const char* TF_DeviceListName(const TF_DeviceList* list, int index, TF_Status* status) {
  return device_at(list, index, status)->name;
}

const char* TF_DeviceListType(const TF_DeviceList* list, int index, TF_Status* status) {
  return device_at(list, index, status)->type;
}

int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index, TF_Status* status) {
  return device_at(list, index, status)->memory;
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index, TF_Status* status) {
  return device_at(list, index, status)->incarnation;
}
